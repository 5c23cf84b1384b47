//! The core's loops over matrices of numbers.

use nbfast_core::matrix::{self, Dense, Gaussians, Linear, OneHot, Sparse};
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods as _};
use pyo3::prelude::*;

use crate::call::{LONG, core};
use crate::input::Targets;
use crate::scorer::{Matrix, Results};

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Indices<'py> = PyReadonlyArray1<'py, i32>;

/// The fields of a [`Sparse`] or of a [`OneHot`].
#[derive(FromPyObject)]
pub enum Source<'py> {
    Wholes(Indices<'py>, Indices<'py>, PyReadonlyArray1<'py, i64>, usize, Option<f64>),
    Floats(Indices<'py>, Indices<'py>, PyReadonlyArray1<'py, f64>, usize, Option<f64>),
    OneHot(PyReadonlyArray2<'py, i64>, Indices<'py>),
}

/// Evaluates `$body` with `$matrix` bound to the matrix of a [`Source`], whatever its type.
macro_rules! with_matrix {
    ($source:expr, $matrix:ident => $body:expr) => {
        match $source {
            Source::Wholes(starts, columns, values, width, threshold) => {
                let $matrix = &sparse(starts, columns, values.as_slice()?, *width, *threshold)?;
                $body
            }
            Source::Floats(starts, columns, values, width, threshold) => {
                let $matrix = &sparse(starts, columns, values.as_slice()?, *width, *threshold)?;
                $body
            }
            Source::OneHot(categories, starts) => {
                let $matrix =
                    &OneHot { categories: dense(categories)?, starts: starts.as_slice()? };
                $body
            }
        }
    };
}

fn sparse<'a, T>(
    starts: &'a Indices,
    columns: &'a Indices,
    values: &'a [T],
    width: usize,
    threshold: Option<f64>,
) -> PyResult<Sparse<'a, T>> {
    Ok(Sparse {
        starts: starts.as_slice()?,
        columns: columns.as_slice()?,
        values,
        width,
        threshold,
    })
}

fn dense<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<Dense<'a, T>> {
    let (shape, by_column) = ([array.shape()[0], array.shape()[1]], !array.is_c_contiguous());
    Ok(Dense { values: array.as_slice()?, shape, by_column })
}

/// The codes, the class of each code, the number of classes, and any weights.
type Labelled<'py> = (Bound<'py, PyArray1<u32>>, Vec<u32>, usize, Option<Floats<'py>>);

fn targets((codes, places, class_count, weights): &Labelled) -> PyResult<Targets> {
    Targets::new(codes, places, *class_count, weights.as_ref())
}

/// Gives the classes if there is no `output`, and else fills its matrix.
fn decide<'py>(
    py: Python<'py>,
    batch: &impl nbfast_core::Batch,
    output: Option<(String, Matrix)>,
) -> PyResult<Option<Bound<'py, PyArray1<u32>>>> {
    match output {
        None => Results::new(None).predict(py, batch).map(Some),
        Some((output, out)) => Results::new(None).score(batch, &output, &out).map(|()| None),
    }
}

#[pyfunction]
pub fn count_matrix<'py>(
    py: Python<'py>,
    source: Source,
    labels: Labelled,
) -> PyResult<Floats<'py>> {
    let targets = targets(&labels)?;
    let sums = with_matrix!(&source, rows => {
        core(py, LONG, None, |threads| matrix::count(rows, targets.labels(), threads))
    });
    Ok(PyArray1::from_vec(py, sums?))
}

#[pyfunction]
pub fn column_maxima(py: Python, categories: PyReadonlyArray2<i64>) -> PyResult<Vec<i64>> {
    let categories = dense(&categories)?;
    core(py, categories.values.len(), None, |threads| categories.maxima(threads))
}

#[pyfunction]
pub fn class_moments<'py>(
    values: PyReadonlyArray2<'py, f64>,
    labels: Labelled,
) -> PyResult<Floats<'py>> {
    let (py, values, targets) = (values.py(), dense(&values)?, targets(&labels)?);
    let sums = core(py, values.values.len(), None, |threads| {
        matrix::moments(values, targets.labels(), threads)
    });
    Ok(PyArray1::from_vec(py, sums?))
}

#[pyfunction]
pub fn log_table<'py>(
    counts: PyReadonlyArray1<'py, f64>,
    totals: Option<PyReadonlyArray1<f64>>,
    alpha: f64,
    logs: Vec<f64>,
) -> PyResult<Floats<'py>> {
    let (py, counts) = (counts.py(), counts.as_slice()?);
    let totals = totals.as_ref().map(|totals| totals.as_slice()).transpose()?;
    let table = core(py, counts.len(), None, |threads| {
        matrix::log_table(counts, totals, alpha, &logs, threads)
    });
    Ok(PyArray1::from_vec(py, table?))
}

#[pyfunction]
pub fn log_odds(logs: PyReadonlyArray1<f64>, classes: usize) -> PyResult<(Floats, Vec<f64>)> {
    let (py, logs) = (logs.py(), logs.as_slice()?);
    let (odds, sums) =
        core(py, logs.len(), None, |threads| matrix::log_odds(logs, classes, threads))?;
    Ok((PyArray1::from_vec(py, odds), sums))
}

#[pyfunction]
pub fn score_linear<'py>(
    source: Source,
    weights: PyReadonlyArray1<'py, f64>,
    offsets: PyReadonlyArray1<f64>,
    output: Option<(String, Matrix)>,
) -> PyResult<Option<Bound<'py, PyArray1<u32>>>> {
    let (py, weights, offsets) = (weights.py(), weights.as_slice()?, offsets.as_slice()?);
    with_matrix!(&source, matrix => decide(py, &Linear { matrix, weights, offsets }, output))
}

#[pyfunction]
pub fn score_gaussians<'py>(
    values: PyReadonlyArray2<'py, f64>,
    means: PyReadonlyArray1<f64>,
    variances: PyReadonlyArray1<f64>,
    offsets: PyReadonlyArray1<f64>,
    output: Option<(String, Matrix)>,
) -> PyResult<Option<Bound<'py, PyArray1<u32>>>> {
    let (means, variances, offsets) =
        (means.as_slice()?, variances.as_slice()?, offsets.as_slice()?);
    decide(values.py(), &Gaussians::new(dense(&values)?, means, variances, offsets), output)
}
