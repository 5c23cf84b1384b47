//! The core's counting and scoring of tables.

use nbfast_core::table::{self, Column, ColumnCounts, Kind, Term};
use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::call::{Jobs, LONG, core, guarded};
use crate::cells::Cells;
use crate::engine::{Analyzer, Counts, Idf, Scorer, choose, to_output};
use crate::input::Targets;

/// How to count a column: the name of its kind or, for text, its analyzer and IDF.
#[derive(FromPyObject)]
pub enum Plan<'py> {
    Named(String),
    Text(PyRef<'py, Analyzer>, Option<PyRef<'py, Idf>>),
}

fn to_python(py: Python<'_>, counts: ColumnCounts) -> PyResult<Bound<'_, PyAny>> {
    match counts {
        ColumnCounts::Features(counts) => Counts::from(*counts).into_bound_py_any(py),
        ColumnCounts::Moments(classes) => {
            let values = classes.iter().flat_map(|class| [class.weight, class.mean, class.squares]);
            Ok(PyArray1::from_iter(py, values).reshape([classes.len(), 3])?.into_any())
        }
        ColumnCounts::Histogram(histogram) => {
            let values = histogram.cells.iter().flat_map(|&((bin, class), count)| {
                let (whole, fraction) = count.parts();
                [bin, class.into(), whole, fraction]
            });
            let cells = PyArray1::from_iter(py, values).reshape([histogram.cells.len(), 4])?;
            (histogram.shift, cells).into_bound_py_any(py)
        }
    }
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "it mirrors Analyzer.count")]
pub fn count_table<'py>(
    py: Python<'py>,
    cells: Vec<PyRef<Cells>>,
    plans: Vec<Plan>,
    codes: &Bound<PyArray1<u32>>,
    places: Vec<u32>,
    class_count: usize,
    weights: Option<&Bound<PyArray1<f64>>>,
    n_jobs: Jobs,
) -> PyResult<(Counts, Vec<Bound<'py, PyAny>>)> {
    let mut columns = Vec::new();
    for (cells, plan) in cells.iter().zip(&plans) {
        let kind = match plan {
            Plan::Text(analyzer, idf) => {
                Kind::Text(&analyzer.inner, analyzer.counting(idf.as_deref()))
            }
            Plan::Named(name) => choose::<fn() -> Kind<'static>>(
                name,
                &[
                    ("gaussian", || Kind::Gaussian),
                    ("density", || Kind::Density),
                    ("categorical", || Kind::Categorical),
                ],
            )?(),
        };
        columns.push((&*cells.column as &dyn Column, kind));
    }
    let targets = Targets::new(codes, &places, class_count, weights)?;
    let (totals, counts) =
        core(py, LONG, n_jobs, |threads| table::count_table(&columns, targets.labels(), threads))?;
    Ok((
        totals.into(),
        counts.into_iter().map(|counts| to_python(py, counts)).collect::<PyResult<_>>()?,
    ))
}

/// The name of a column's kind, and what its term is made of.
#[derive(FromPyObject)]
enum Parts<'py> {
    Counted(String, PyRef<'py, Scorer>),
    Numeric(String, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>),
}

#[pyclass(frozen, module = "nbfast._native")]
pub struct TableScorer {
    inner: table::TableScorer,
    n_jobs: Jobs,
}

fn columns<'a>(cells: &'a [PyRef<Cells>]) -> Vec<&'a dyn Column> {
    cells.iter().map(|cells| &*cells.column as &dyn Column).collect()
}

#[pymethods]
impl TableScorer {
    #[new]
    fn new(terms: Vec<Parts>, priors: Vec<f64>, n_jobs: Jobs) -> PyResult<Self> {
        let term = |parts: &Parts| match parts {
            Parts::Counted(kind, scorer) => {
                let make = choose::<fn(_) -> _>(
                    kind,
                    &[("categorical", Term::categorical), ("text", Term::text)],
                )?;
                Ok(make(scorer.inner.clone()))
            }
            Parts::Numeric(kind, first, second) => {
                let make = choose::<fn(&[f64], &[f64]) -> _>(
                    kind,
                    &[("gaussian", Term::gaussian), ("density", Term::density)],
                )?;
                Ok(make(&first.to_vec()?, &second.to_vec()?))
            }
        };
        let terms = guarded(|| terms.iter().map(term).collect())?;
        Ok(Self { inner: table::TableScorer::new(terms, &priors), n_jobs })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        cells: Vec<PyRef<Cells>>,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let (columns, mut classes) =
            (columns(&cells), vec![0; cells.first().map_or(0, |cells| cells.__len__())]);
        core(py, self.inner.work(classes.len()), self.n_jobs, |threads| {
            self.inner.predict(&columns, &mut classes, threads)
        })?;
        Ok(PyArray1::from_vec(py, classes))
    }

    fn score(
        &self,
        py: Python,
        cells: Vec<PyRef<Cells>>,
        output: &str,
        out: &Bound<PyArray2<f64>>,
    ) -> PyResult<()> {
        let (columns, output, work) =
            (columns(&cells), to_output(output)?, self.inner.work(out.dims()[0]));
        let mut out = out.try_readwrite()?;
        let out = out.as_slice_mut()?;
        core(py, work, self.n_jobs, |threads| self.inner.score(&columns, output, out, threads))
    }
}
