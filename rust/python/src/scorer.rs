//! The core's scorer of text as a Python class, and the results that any scorer gives.

use nbfast_core::{Batch, Calibration, Decider, Output};
use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;

use crate::call::{Jobs, LONG, core};
use crate::engine::choose;
use crate::input::{Documents, only_document};

pub type Matrix<'py> = Bound<'py, PyArray2<f64>>;

pub struct Results {
    decider: Decider,
    n_jobs: Jobs,
}

impl Results {
    pub fn new(n_jobs: Jobs) -> Self {
        Self { decider: Decider::default(), n_jobs }
    }

    pub fn calibrated(&self, temperature: [f64; 5], shift: Vec<f64>) -> Self {
        Self { decider: Decider(Some(Calibration { temperature, shift })), n_jobs: self.n_jobs }
    }

    pub fn predict<'py>(
        &self,
        py: Python<'py>,
        batch: &impl Batch,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let mut classes = vec![0; batch.shape().0];
        core(py, batch.work(), self.n_jobs, |threads| {
            self.decider.predict(batch, &mut classes, threads)
        })?;
        Ok(PyArray1::from_vec(py, classes))
    }

    pub fn score(&self, batch: &impl Batch, output: &str, out: &Matrix) -> PyResult<()> {
        let outputs = [
            ("joint", Output::Joint),
            ("log_probability", Output::LogProbability),
            ("probability", Output::Probability),
        ];
        let (output, mut scores) = (choose(output, &outputs)?, out.try_readwrite()?);
        let scores = scores.as_slice_mut()?;
        core(out.py(), batch.work(), self.n_jobs, |threads| {
            self.decider.score(batch, output, scores, threads)
        })
    }

    pub fn rank(&self, batch: &impl Batch, out: &Matrix) -> PyResult<()> {
        let (count, mut ranks) = (out.dims()[1] / 2, out.try_readwrite()?);
        let ranks = ranks.as_slice_mut()?;
        core(out.py(), batch.work(), self.n_jobs, |threads| {
            self.decider.rank(batch, count, ranks, threads)
        })
    }
}

#[pyclass(frozen, module = "nbfast._native")]
pub struct Scorer {
    pub inner: nbfast_core::Scorer,
    pub results: Results,
}

#[pymethods]
impl Scorer {
    fn calibrated(&self, temperature: [f64; 5], shift: Vec<f64>) -> Self {
        Self { inner: self.inner.clone(), results: self.results.calibrated(temperature, shift) }
    }

    fn predict_one(&self, py: Python, text: &Bound<PyAny>) -> PyResult<u32> {
        let (documents, mut class) = ([only_document(text)?], [0]);
        core(py, documents[0].len(), None, |threads| {
            self.results.decider.predict(&self.inner.on(&documents), &mut class, threads)
        })?;
        Ok(class[0])
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        documents: &Documents,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        self.results.predict(py, &self.inner.on(documents.get()))
    }

    fn score(&self, documents: &Documents, output: &str, out: &Matrix) -> PyResult<()> {
        self.results.score(&self.inner.on(documents.get()), output, out)
    }

    fn rank(&self, documents: &Documents, out: &Matrix) -> PyResult<()> {
        self.results.rank(&self.inner.on(documents.get()), out)
    }

    fn contributions(
        &self,
        py: Python,
        text: &Bound<PyAny>,
        first: usize,
        second: usize,
    ) -> PyResult<Vec<Option<f64>>> {
        let document = only_document(text)?;
        core(py, LONG, None, |threads| self.inner.contributions(document, [first, second], threads))
    }
}
