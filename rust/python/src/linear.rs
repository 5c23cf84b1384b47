//! The core's linear learner, as a Python class.

use std::sync::atomic::{AtomicUsize, Ordering};

use nbfast_core::linear::{self, Candidate, Problem, TermRows, Vectors};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::call::{Jobs, LONG, core, core_watched};
use crate::dictionary::{Sparse, SparseRows, sparse_rows};

#[derive(FromPyObject)]
enum GivenVectors<'py> {
    Rows(PyRef<'py, SparseRows>, usize),
    Ids(PyReadonlyArray1<'py, u32>),
}

/// The fields of a [`Problem`], as the attributes of one object.
#[derive(FromPyObject)]
struct GivenProblem<'py> {
    classes: PyReadonlyArray1<'py, u32>,
    class_starts: PyReadonlyArray1<'py, u32>,
    class_count: usize,
    weights: PyReadonlyArray1<'py, f32>,
    folds: PyReadonlyArray1<'py, u8>,
    fold_count: usize,
    scored: PyReadonlyArray1<'py, u32>,
    candidates: Vec<[f32; 2]>,
    wants_weights: bool,
    visits: PyReadonlyArray1<'py, u32>,
    last_step: f32,
    bias_scale: f32,
    negligible: f32,
    most_weights: usize,
}

#[pyclass(frozen, module = "nbfast._native")]
pub struct Design(linear::Design);

#[pymethods]
impl Design {
    #[new]
    fn new(
        py: Python,
        terms: Vec<(GivenVectors, Sparse)>,
        rows: usize,
        width: usize,
        n_jobs: Jobs,
    ) -> PyResult<Self> {
        let terms = terms.iter().map(|(vectors, expansion)| {
            let vectors = match vectors {
                GivenVectors::Rows(all, first) => Vectors::Rows(all.0.clone(), *first),
                GivenVectors::Ids(ids) => Vectors::Ids(ids.as_slice()?),
            };
            Ok(TermRows { vectors, expansion: sparse_rows(expansion)? })
        });
        let terms = terms.collect::<PyResult<_>>()?;
        core(py, LONG, n_jobs, |threads| linear::Design::new(terms, rows, width, threads)).map(Self)
    }

    #[staticmethod]
    fn plain(rows: &SparseRows, width: usize) -> Self {
        Self(linear::Design::plain(rows.0.clone(), width))
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn solve<'py>(
        &self,
        py: Python<'py>,
        problem: GivenProblem,
        show: Py<PyAny>,
        n_jobs: Jobs,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (given, visited) = (&problem, AtomicUsize::new(0));
        let candidates =
            Vec::from_iter(given.candidates.iter().map(|&[c, scaling]| Candidate { c, scaling }));
        let problem = Problem {
            design: &self.0,
            classes: given.classes.as_slice()?,
            class_starts: given.class_starts.as_slice()?,
            class_count: given.class_count,
            weights: given.weights.as_slice()?,
            folds: given.folds.as_slice()?,
            fold_count: given.fold_count,
            scored: given.scored.as_slice()?,
            candidates: &candidates,
            wants_weights: given.wants_weights,
            visits: given.visits.as_slice()?,
            last_step: given.last_step,
            bias_scale: given.bias_scale,
            negligible: given.negligible,
            most_weights: given.most_weights,
            visited: &visited,
        };
        let done = || visited.load(Ordering::Relaxed) as f64 / problem.visit_count().max(1) as f64;
        let watch = |py: Python| show.call1(py, (done(),)).map(drop);
        let found =
            core_watched(py, LONG, n_jobs, watch, |threads| linear::solve(&problem, threads))?;

        let shape = [candidates.len(), problem.scored.len(), problem.class_count];
        let weights = found.weights.into_iter().map(|each| {
            let (counts, classes) =
                (PyArray1::from_vec(py, each.counts), PyArray1::from_vec(py, each.classes));
            (
                PyArray1::from_vec(py, each.bias),
                (counts, classes, PyArray1::from_vec(py, each.values)),
            )
        });
        (PyArray1::from_vec(py, found.scores).reshape(shape)?, Vec::from_iter(weights))
            .into_pyobject(py)
    }
}
