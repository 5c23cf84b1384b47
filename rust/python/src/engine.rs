//! The core's analyzer and counts as Python classes.

use std::num::NonZero;
use std::sync::Arc;

use nbfast_core::{
    Arrays, Categories, Count, Counting, Learned, LeftOut, Model, Pruning, Recipe, StripAccents,
    TextOptions, Tokenizer, Unit, Variant, Weighting,
};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};

use crate::call::{Jobs, LONG, core};
use crate::input::{Documents, Targets, only_document};
use crate::scorer::{Results, Scorer};

/// The value that `name` stands for. Python has checked it already, with a better message.
pub fn choose<T: Copy>(name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let found = choices.iter().find(|(choice, _)| *choice == name);
    found
        .map(|&(_, value)| value)
        .ok_or_else(|| PyValueError::new_err(format!("unknown option {name:?}")))
}

/// The general categories in the running Python's Unicode database.
fn categories(py: Python) -> PyResult<Categories> {
    static CATEGORIES: PyOnceLock<Categories> = PyOnceLock::new();
    let categories = CATEGORIES.get_or_try_init(py, || {
        let category = py.import("unicodedata")?.getattr("category")?;
        // Past plane 3 there are no letters, and the core's own data covers the rest.
        let mut table = vec![*b"Cs"; 0x40000];
        for c in '\0'..'\u{40000}' {
            table[c as usize].copy_from_slice(category.call1((c,))?.extract::<&str>()?.as_bytes());
        }
        PyResult::Ok(Arc::new(move |c: char| *table.get(c as usize).unwrap_or(b"Co")) as Categories)
    });
    categories.cloned()
}

pub fn strings<'py, 'a>(
    py: Python<'py>,
    features: impl IntoIterator<Item = &'a [u8]>,
) -> PyResult<Bound<'py, PyList>> {
    let strings = PyList::empty(py);
    for feature in features {
        strings.append(match str::from_utf8(feature) {
            Ok(text) => PyString::new(py, text),
            Err(_) => PyString::from_encoded_object(
                &PyBytes::new(py, feature),
                Some(c"utf-8"),
                Some(c"surrogatepass"),
            )?,
        })?;
    }
    Ok(strings)
}

/// `None`, or the fields of a [`Pruning`].
type PruningTuple = Option<(Option<(u64, u64)>, Option<usize>, bool)>;

/// The variant, alpha, pruning and class scales.
type RecipeTuple = (PyBackedStr, f64, PruningTuple, Option<Vec<f64>>);

/// An array for each field of [`Learned`].
type LearnedArrays<'py> = (Wholes<'py>, Wholes<'py>, Wholes<'py>, PyReadonlyArray1<'py, f64>);
type Wholes<'py> = PyReadonlyArray1<'py, i64>;

fn to_pruning(fields: PruningTuple) -> Pruning {
    let (frequency, max_features, rank_by_frequency) = fields.unwrap_or_default();
    Pruning { frequency, max_features, rank_by_frequency }
}

#[pyclass(frozen, module = "nbfast._native")]
pub struct Analyzer {
    pub inner: Arc<nbfast_core::Analyzer>,
    weighting: Weighting,
    frequencies: bool,
}

#[pymethods]
impl Analyzer {
    #[new]
    fn new(py: Python, options: &Bound<PyAny>) -> PyResult<Self> {
        let name = |field| options.getattr(field)?.extract::<String>();
        let (least, most) = options.getattr("ngram_range")?.extract()?;
        let strip_accents: Option<String> = options.getattr("strip_accents")?.extract()?;
        let strippers = [("ascii", StripAccents::Ascii), ("unicode", StripAccents::Unicode)];
        let text = TextOptions {
            tokenizer: match &*name("tokenizer")? {
                "unicode" => Tokenizer::Unicode,
                "sklearn" => Tokenizer::Sklearn(categories(py)?),
                _ => Tokenizer::Given,
            },
            unit: choose(
                &name("analyzer")?,
                &[("word", Unit::Word), ("char", Unit::Char), ("char_wb", Unit::CharInWord)],
            )?,
            ngram_range: least..=most,
            lowercase: options.getattr("lowercase")?.extract()?,
            strip_accents: strip_accents.map(|name| choose(&name, &strippers)).transpose()?,
            min_token_length: options.getattr("min_token_length")?.extract()?,
            stop_words: options.getattr("stop_words")?.extract()?,
            buckets: options.getattr("n_features")?.extract::<Option<NonZero<u32>>>()?,
        };
        let sublinear = options.getattr("sublinear_tf")?.extract()?;
        let weightings = [
            ("count", Weighting::Count),
            ("binary", Weighting::Binary),
            ("tfidf", Weighting::TfIdf { sublinear }),
        ];
        Ok(Self {
            inner: Arc::new(core(py, 0, None, |_| nbfast_core::Analyzer::new(text))?),
            weighting: choose(&name("weighting")?, &weightings)?,
            frequencies: options.getattr("frequencies")?.extract()?,
        })
    }

    fn features<'py>(&self, py: Python<'py>, text: &Bound<PyAny>) -> PyResult<Bound<'py, PyList>> {
        let document = only_document(text)?;
        let features = core(py, document.len(), None, |_| self.inner.features(document))?;
        strings(py, features.iter().map(Vec::as_slice))
    }

    fn corpus(&self, py: Python, documents: &Documents, n_jobs: Jobs) -> PyResult<Corpus> {
        core(py, self.inner.work(documents.get()), n_jobs, |threads| {
            nbfast_core::Corpus::of(&self.inner, documents.get(), threads).map(Corpus)
        })
    }

    #[expect(
        clippy::too_many_arguments,
        reason = "a one-row call has no time to build an object of them"
    )]
    fn count(
        &self,
        py: Python,
        documents: &Bound<PyAny>,
        codes: &Bound<PyArray1<u32>>,
        places: Vec<u32>,
        class_count: usize,
        weights: Option<&Bound<PyArray1<f64>>>,
        idf: Option<&Idf>,
        n_jobs: Jobs,
    ) -> PyResult<Counts> {
        let targets = Targets::new(codes, &places, class_count, weights)?;
        let (labels, counting) = (targets.labels(), self.counting(idf));
        let counts = if let Ok(documents) = documents.cast::<Documents>() {
            let documents = documents.get().get();
            core(py, self.inner.work(documents), n_jobs, |threads| {
                nbfast_core::Counts::of(&self.inner, documents, labels, &counting, threads)
            })
        } else {
            let corpus = &documents.cast::<Corpus>()?.get().0;
            core(py, LONG, n_jobs, |threads| {
                nbfast_core::Counts::of_corpus(corpus, labels, &counting, threads)
            })
        };
        counts.map(Counts::from)
    }
}

impl Analyzer {
    pub fn counting(&self, idf: Option<&Idf>) -> Counting {
        let Self { weighting, frequencies, .. } = *self;
        Counting { weighting, frequencies, idf: idf.map(|idf| idf.0.clone()) }
    }

    fn recipe(&self, (variant, alpha, pruning, class_scales): RecipeTuple) -> PyResult<Recipe> {
        let variants = [
            ("multinomial", Variant::Multinomial),
            ("complement", Variant::Complement),
            ("bernoulli", Variant::Bernoulli),
        ];
        let (variant, pruning) = (choose(&variant, &variants)?, to_pruning(pruning));
        Ok(Recipe { variant, alpha, weighting: self.weighting, pruning, class_scales })
    }
}

#[pyclass(frozen, module = "nbfast._native")]
pub struct Corpus(nbfast_core::Corpus);

#[pymethods]
impl Corpus {
    fn fingerprints<'py>(
        &self,
        py: Python<'py>,
        n_jobs: Jobs,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        Ok(PyArray1::from_vec(py, core(py, LONG, n_jobs, |threads| self.0.fingerprints(threads))?))
    }

    fn unigrams(&self) -> Self {
        Self(self.0.unigrams())
    }
}

#[pyclass(frozen, module = "nbfast._native")]
pub struct Idf(nbfast_core::Idf);

/// Python lets one thread at a time use each of these.
#[pyclass(module = "nbfast._native")]
pub struct Counts(Model);

impl From<nbfast_core::Counts> for Counts {
    fn from(counts: nbfast_core::Counts) -> Self {
        Self(counts.into())
    }
}

impl Counts {
    /// Roughly the nanoseconds that it takes to visit each feature.
    fn work(&self) -> usize {
        32 * self.0.counts().feature_count()
    }
}

#[pymethods]
impl Counts {
    fn copy(&self) -> Self {
        Self(self.0.clone())
    }

    fn add(&mut self, py: Python, other: &Self) -> PyResult<()> {
        core(py, other.work(), None, |threads| self.0.add(other.0.counts(), threads))
    }

    fn subtract(&mut self, py: Python, other: &Self) -> PyResult<()> {
        core(py, other.work(), None, |_| self.0.subtract(other.0.counts()))
    }

    fn shrink_to_fit(&mut self, py: Python) -> PyResult<()> {
        core(py, self.work(), None, |_| {
            self.0.shrink_to_fit();
            Ok(())
        })
    }

    fn with_classes(
        &self,
        py: Python,
        places: Vec<Option<u32>>,
        class_count: usize,
    ) -> PyResult<Self> {
        core(py, self.work(), None, |_| {
            Ok(Self(self.0.counts().with_classes(&places, class_count).into()))
        })
    }

    fn class_documents(&self) -> Vec<u64> {
        self.0.counts().classes().iter().map(|class| class.documents).collect()
    }

    fn class_weights(&self) -> Vec<f64> {
        self.0.counts().classes().iter().map(|class| class.weight.to_f64()).collect()
    }

    fn feature_count(&self, py: Python, pruning: PruningTuple) -> PyResult<usize> {
        core(py, pruning.map_or(0, |_| self.work()), None, |_| {
            Ok(self.0.counts().kept_count(to_pruning(pruning)))
        })
    }

    fn features<'py>(
        &self,
        py: Python<'py>,
        pruning: PruningTuple,
    ) -> PyResult<Bound<'py, PyList>> {
        let features: Vec<_> =
            core(py, LONG, None, |_| Ok(self.0.counts().features(to_pruning(pruning)).collect()))?;
        strings(py, features)
    }

    fn idf(&self, py: Python, pruning: PruningTuple) -> PyResult<Idf> {
        core(py, self.work(), None, |_| {
            Ok(Idf(nbfast_core::Idf::new(self.0.counts().clone(), to_pruning(pruning))))
        })
    }

    fn scorer(
        &mut self,
        py: Python,
        analyzer: &Analyzer,
        recipe: RecipeTuple,
        priors: Option<Vec<f64>>,
        n_jobs: Jobs,
    ) -> PyResult<Scorer> {
        let recipe = analyzer.recipe(recipe)?;
        let inner = core(py, 32 * self.0.rows_to_derive(&recipe), n_jobs, |threads| {
            self.0.scorer(analyzer.inner.clone(), recipe, priors.as_deref(), threads)
        })?;
        Ok(Scorer { inner, results: Results::new(n_jobs) })
    }

    fn left_out<'py>(
        &self,
        analyzer: &Analyzer,
        recipe: RecipeTuple,
        alphas: Vec<f64>,
        corpus: &Bound<'py, Corpus>,
        learned: LearnedArrays,
        n_jobs: Jobs,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (py, corpus, recipe) = (corpus.py(), &corpus.get().0, analyzer.recipe(recipe)?);
        let (rows, classes, copies, weights) = &learned;
        let (rows, classes, copies, weights) =
            (rows.as_slice()?, classes.as_slice()?, copies.as_slice()?, weights.as_slice()?);
        let (counts, documents) = (self.0.counts(), rows.chunk_by(i64::eq).count());
        let width = 1 + alphas.len() * counts.classes().len();
        let out = core(py, LONG, n_jobs, |threads| {
            let entry = |at: usize| Learned {
                row: rows[at] as usize,
                class: classes[at] as u32,
                copies: copies[at] as u64,
                weight: weights[at],
            };
            let learned: Vec<_> = (0..rows.len()).map(entry).collect();
            let mut out = vec![0.0; documents * width];
            LeftOut::new(counts, corpus, &recipe, &alphas).score(&learned, &mut out, threads)?;
            Ok(out)
        })?;
        PyArray1::from_vec(py, out).reshape([documents, width])
    }

    fn to_arrays<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let arrays = core(py, LONG, None, |_| Ok(Arrays::from(&**self.0.counts())))?;
        let out = PyDict::new(py);
        out.set_item("feature_bytes", PyArray1::from_vec(py, arrays.feature_bytes))?;
        let put = |name: &str, values: Vec<u64>| out.set_item(name, PyArray1::from_vec(py, values));
        put("feature_lengths", arrays.feature_lengths)?;
        put("occurrences", arrays.occurrences)?;
        put("frequencies", arrays.frequencies.unwrap_or_default())?;
        put("row_lengths", arrays.row_lengths)?;
        put("cell_classes", arrays.cell_classes)?;
        put("class_documents", arrays.class_documents)?;
        for (name, counts) in [("cell", arrays.cell_counts), ("class", arrays.class_weights)] {
            let (wholes, fractions) = counts.into_iter().map(Count::parts).unzip();
            put(&format!("{name}_wholes"), wholes)?;
            put(&format!("{name}_fractions"), fractions)?;
        }
        Ok(out)
    }

    #[staticmethod]
    fn from_arrays(py: Python, arrays: &Bound<PyAny>, frequencies: bool) -> PyResult<Self> {
        let get = |name: &str| {
            PyResult::Ok(arrays.get_item(name)?.extract::<PyReadonlyArray1<u64>>()?.to_vec()?)
        };
        let counts = |name: &str| {
            let parts =
                get(&format!("{name}_wholes"))?.into_iter().zip(get(&format!("{name}_fractions"))?);
            PyResult::Ok(
                parts.map(|(whole, fraction)| Count::from_parts(whole, fraction)).collect(),
            )
        };
        let arrays = Arrays {
            feature_bytes: arrays
                .get_item("feature_bytes")?
                .extract::<PyReadonlyArray1<u8>>()?
                .to_vec()?,
            feature_lengths: get("feature_lengths")?,
            occurrences: get("occurrences")?,
            frequencies: frequencies.then(|| get("frequencies")).transpose()?,
            row_lengths: get("row_lengths")?,
            cell_classes: get("cell_classes")?,
            cell_counts: counts("cell")?,
            class_documents: get("class_documents")?,
            class_weights: counts("class")?,
        };
        core(py, LONG, None, |_| Ok(Self(nbfast_core::Counts::try_from(arrays)?.into())))
    }
}
