//! The value of a feature in a document: its count, its presence, or its TF-IDF.

use std::sync::LazyLock;
use std::thread::LocalKey;

use crate::features::Bag;
use crate::runtime::{Buffer, Scratch, Slot};

/// The value of a feature that a document has `n` times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weighting {
    /// `n`.
    #[default]
    Count,
    /// 1.
    Binary,
    /// scikit-learn's TF-IDF: `n × idf`, each document scaled to length 1.
    TfIdf {
        /// Use `1 + ln n` in place of `n`.
        sublinear: bool,
    },
}

impl Weighting {
    /// What to multiply a document's `values` by: for TF-IDF, one over their length.
    #[inline(always)]
    pub(crate) fn scale(self, values: impl Iterator<Item = f64>) -> f64 {
        match self {
            Self::TfIdf { .. } => {
                let norm = euclidean_norm(values);
                if norm > 0.0 { 1.0 / norm } else { 0.0 }
            }
            Self::Count | Self::Binary => 1.0,
        }
    }
}

/// The inverse document frequency of a feature that `frequency` of the `documents` have:
/// `1 + ln((1 + documents) / (1 + frequency))`, as if one more document had every feature.
pub(crate) fn idf(documents: f64, frequency: f64) -> f64 {
    ((1.0 + documents) / (1.0 + frequency)).ln() + 1.0
}

/// `count` or, if `sublinear`, `1 + ln count`.
#[inline(always)]
pub(crate) fn term_frequency(count: u32, sublinear: bool) -> f64 {
    static SMALL: LazyLock<[f64; 64]> =
        LazyLock::new(|| std::array::from_fn(|n| 1.0 + (n as f64).ln()));
    if !sublinear {
        return count.into();
    }
    SMALL.get(count as usize).copied().unwrap_or_else(|| 1.0 + f64::from(count).ln())
}

/// `√Σ x²`.
#[inline(always)]
pub(crate) fn euclidean_norm(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, |sum, value| sum + value * value).sqrt()
}

/// The distinct features of a document. Feature `ids[i]` has the value `values[i] × scale`.
pub(crate) struct SparseVector<'a> {
    pub ids: &'a [u32],
    /// How often each came.
    pub counts: &'a [u32],
    pub values: &'a [f64],
    pub scale: f64,
}

/// A bag, with room for the vector that it is emptied into.
#[derive(Default)]
pub(crate) struct Bagged {
    /// Empty between documents.
    pub bag: Bag,
    counts: Buffer<u32>,
    values: Buffer<f64>,
}

impl Scratch for Bagged {
    #[inline]
    fn slot() -> &'static LocalKey<Slot<Self>> {
        thread_local!(static BAGGED: Slot<Bagged> = const { Slot::new(None) });
        &BAGGED
    }

    fn capacity(&self) -> usize {
        self.counts.capacity()
    }
}

impl Bagged {
    /// Empties the bag into its distinct ids, and how often each came.
    #[inline(always)]
    pub fn counts(&mut self) -> (&[u32], &[u32]) {
        (self.bag.drain(&mut self.counts), &self.counts)
    }

    /// Empties the bag into a vector. `idf` is by id, and is read only for TF-IDF.
    #[inline(always)]
    pub fn vector(&mut self, weighting: Weighting, idf: &[f64]) -> SparseVector<'_> {
        let (ids, counts) = (self.bag.drain(&mut self.counts), &self.counts[..]);
        let values = self.values.room(ids.len());
        let slots = values.iter_mut().zip(ids.iter().zip(counts));
        match weighting {
            Weighting::Count => slots.for_each(|(value, (_, &count))| *value = count.into()),
            Weighting::Binary => slots.for_each(|(value, _)| *value = 1.0),
            Weighting::TfIdf { sublinear } => slots.for_each(|(value, (&id, &count))| {
                *value = term_frequency(count, sublinear) * idf[id as usize];
            }),
        }
        SparseVector { ids, counts, values, scale: weighting.scale(values.iter().copied()) }
    }
}
