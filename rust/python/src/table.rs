//! The core's counting and scoring of tables.

use std::sync::Arc;

use nbfast_core::table::{self, Column, ColumnCounts, Kind, Term};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::call::{Jobs, LONG, core, guarded};
use crate::cells::Cells;
use crate::engine::{Analyzer, Counts, Idf, choose};
use crate::input::Targets;
use crate::scorer::{Matrix, Results, Scorer};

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
    inner: Arc<table::TableScorer>,
    results: Results,
}

/// The columns of a batch, and its number of rows.
fn columns<'a>(cells: &'a [PyRef<Cells>]) -> (Vec<&'a dyn Column>, usize) {
    let columns = cells.iter().map(|cells| &*cells.column as &dyn Column).collect();
    (columns, cells.first().map_or(0, |cells| cells.__len__()))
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
        let inner = Arc::new(table::TableScorer::new(terms, &priors));
        Ok(Self { inner, results: Results::new(n_jobs) })
    }

    fn calibrated(&self, temperature: [f64; 5], shift: Vec<f64>) -> Self {
        Self { inner: self.inner.clone(), results: self.results.calibrated(temperature, shift) }
    }

    fn contributions(
        &self,
        py: Python,
        cells: Vec<PyRef<Cells>>,
        first: usize,
        second: usize,
    ) -> PyResult<Vec<Vec<Option<f64>>>> {
        let (columns, _) = columns(&cells);
        core(py, LONG, None, |threads| self.inner.contributions(&columns, [first, second], threads))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        cells: Vec<PyRef<Cells>>,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let (columns, rows) = columns(&cells);
        self.results.predict(py, &self.inner.on(&columns, rows))
    }

    fn score(&self, cells: Vec<PyRef<Cells>>, output: &str, out: &Matrix) -> PyResult<()> {
        let (columns, rows) = columns(&cells);
        self.results.score(&self.inner.on(&columns, rows), output, out)
    }

    fn rank(&self, cells: Vec<PyRef<Cells>>, out: &Matrix) -> PyResult<()> {
        let (columns, rows) = columns(&cells);
        self.results.rank(&self.inner.on(&columns, rows), out)
    }
}
