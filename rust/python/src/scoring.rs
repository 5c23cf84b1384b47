//! The core's terms and scorer, as Python classes.

use nbfast_core::scoring::{self, Calibration, Decision, Input, Output, Scorable};
use nbfast_core::table::Column;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::call::{Jobs, LONG, choose, core, guarded};
use crate::cells::Cells;
use crate::input::{Documents, only_document, string};

pub type Matrix<'py> = Bound<'py, PyArray2<f64>>;
pub type Classes<'py> = Bound<'py, PyArray1<u32>>;
/// The fields of a [`scoring::Classified`].
type Classified<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray2<u32>>, Matrix<'py>);
type Contributions<'py> = Vec<(Bound<'py, PyString>, f64)>;

pub fn predict<'py>(
    py: Python<'py>,
    decision: &Decision,
    rows: &impl Scorable,
    n_jobs: Jobs,
) -> PyResult<Classes<'py>> {
    let mut classes = vec![0; rows.shape().0];
    core(py, rows.work(), n_jobs, |threads| decision.predict(rows, &mut classes, threads))?;
    Ok(PyArray1::from_vec(py, classes))
}

pub fn score(
    decision: &Decision,
    rows: &impl Scorable,
    output: &str,
    out: &Matrix,
    n_jobs: Jobs,
) -> PyResult<()> {
    let outputs = [
        ("joint", Output::Joint),
        ("log_probability", Output::LogProbability),
        ("probability", Output::Probability),
    ];
    let (output, mut scores) = (choose(output, &outputs)?, out.try_readwrite()?);
    let scores = scores.as_slice_mut()?;
    core(out.py(), rows.work(), n_jobs, |threads| decision.score(rows, output, scores, threads))
}

/// Calls `call` with a batch: `Documents`, or a list of `Cells` with an item for each term.
fn with_input<T>(batch: &Bound<PyAny>, call: impl FnOnce(Input) -> PyResult<T>) -> PyResult<T> {
    if let Ok(documents) = batch.cast::<Documents>() {
        return guarded(|| call(Input::Texts(documents.get().get())));
    }
    let cells: Vec<PyRef<Cells>> = batch.extract()?;
    let columns: Vec<_> = cells.iter().map(|cells| &*cells.column as &dyn Column).collect();
    guarded(|| call(Input::Table(&columns, cells.first().map_or(0, |cells| cells.__len__()))))
}

#[pyfunction]
pub fn temperature_terms<'py>(
    known: PyReadonlyArray1<'py, f64>,
    margins: PyReadonlyArray1<f64>,
    knee: f64,
) -> PyResult<Matrix<'py>> {
    let rows = known.as_slice()?.iter().zip(margins.as_slice()?);
    let shape = [rows.len(), 3];
    let terms = rows.flat_map(|(&known, &margin)| scoring::temperature_terms(known, margin, knee));
    PyArray1::from_iter(known.py(), terms).reshape(shape)
}

#[pyclass(frozen, module = "nbfast._native")]
pub struct FrozenTerm(pub scoring::FrozenTerm);

#[pymethods]
impl FrozenTerm {
    #[staticmethod]
    fn gaussian(means: Bound<PyArray1<f64>>, deviations: Bound<PyArray1<f64>>) -> PyResult<Self> {
        Ok(Self(scoring::FrozenTerm::gaussian(&means.to_vec()?, &deviations.to_vec()?)))
    }

    #[staticmethod]
    fn steps(edges: PyReadonlyArray1<f64>, weights: PyReadonlyArray2<f64>) -> PyResult<Self> {
        guarded(|| Ok(Self(scoring::FrozenTerm::steps(edges.as_slice()?, weights.as_slice()?))))
    }
}

#[pyclass(frozen, module = "nbfast._native")]
pub struct Scorer {
    inner: scoring::Scorer,
    decision: Decision,
}

#[pymethods]
impl Scorer {
    #[new]
    fn new(
        terms: &Bound<PyList>,
        bias: &Bound<PyArray1<f64>>,
        calibration: Option<([f64; 5], Vec<f64>)>,
    ) -> PyResult<Self> {
        let calibration =
            calibration.map(|(temperature, shift)| Calibration { temperature, shift });
        let terms = terms.iter().map(|term| Ok(term.cast::<FrozenTerm>()?.get().0.clone()));
        let inner = scoring::Scorer::new(terms.collect::<PyResult<_>>()?, bias.to_vec()?);
        Ok(Self { inner, decision: Decision(calibration) })
    }

    fn predict_one(&self, py: Python, text: &Bound<PyAny>) -> PyResult<u32> {
        let (documents, mut class) = ([only_document(text)?], [0]);
        core(py, documents[0].len(), None, |threads| {
            self.decision.predict(&self.inner.on(Input::Texts(&documents)), &mut class, threads)
        })?;
        Ok(class[0])
    }

    fn predict<'py>(&self, batch: &Bound<'py, PyAny>, n_jobs: Jobs) -> PyResult<Classes<'py>> {
        with_input(batch, |input| {
            predict(batch.py(), &self.decision, &self.inner.on(input), n_jobs)
        })
    }

    fn score(
        &self,
        batch: &Bound<PyAny>,
        output: &str,
        out: &Matrix,
        n_jobs: Jobs,
    ) -> PyResult<()> {
        with_input(batch, |input| score(&self.decision, &self.inner.on(input), output, out, n_jobs))
    }

    fn classify<'py>(
        &self,
        batch: &Bound<'py, PyAny>,
        count: usize,
        n_jobs: Jobs,
    ) -> PyResult<Classified<'py>> {
        let py = batch.py();
        let found = with_input(batch, |input| {
            let rows = self.inner.on(input);
            core(py, rows.work(), n_jobs, |threads| self.decision.classify(&rows, count, threads))
        })?;
        let shape = [found.coverage.len(), count];
        Ok((
            PyArray1::from_vec(py, found.coverage),
            PyArray1::from_vec(py, found.classes).reshape(shape)?,
            PyArray1::from_vec(py, found.probabilities).reshape(shape)?,
        ))
    }

    fn contributions<'py>(
        &self,
        batch: &Bound<'py, PyAny>,
        classes: [usize; 2],
    ) -> PyResult<Vec<Contributions<'py>>> {
        let py = batch.py();
        let (factor, by_term) = with_input(batch, |input| {
            core(py, LONG, None, |threads| {
                let factor = self.decision.inverse_temperature(&self.inner.on(input), threads)?;
                Ok((factor, self.inner.contributions(input, classes, threads)?))
            })
        })?;
        let convert = |(feature, odds): &(Vec<u8>, f64)| Ok((string(py, feature)?, odds * factor));
        by_term.iter().map(|found| found.iter().map(convert).collect()).collect()
    }
}
