//! What a feature is worth in one document.

use crate::bag::Bag;
use crate::buffer::Buffer;

/// What a feature that a document has `n` times is worth.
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
    /// Empties `bag` into its ids, their `counts` and their `values`, and returns the ids with the
    /// factor that the values are yet to be scaled by.
    #[inline(always)]
    pub(crate) fn values<'a>(
        self,
        bag: &'a mut Bag,
        idf: &[f64],
        counts: &mut Buffer<u32>,
        values: &mut Buffer<f64>,
    ) -> (&'a [u32], f64) {
        counts.clear();
        if let Self::TfIdf { sublinear } = self {
            return tf_idf(bag, idf, sublinear, values, |_, count| counts.push(count));
        }
        let value = |_, count| {
            counts.push(count);
            if self == Self::Binary { 1.0 } else { count.into() }
        };
        (bag.drain(values, value), 1.0)
    }
}

/// The smooth inverse document frequency, `1 + ln((1 + documents) / (1 + frequency))`.
fn idf(documents: f64, frequency: u64) -> f64 {
    ((1.0 + documents) / (1.0 + frequency as f64)).ln() + 1.0
}

/// Empties `bag` into its ids and their TF-IDF `values`, and returns the ids with the factor that
/// scales the values to length 1. `seen` is told each id and its count.
#[inline(always)]
pub(crate) fn tf_idf<'a>(
    bag: &'a mut Bag,
    idf: &[f64],
    sublinear: bool,
    values: &mut Buffer<f64>,
    mut seen: impl FnMut(u32, u32),
) -> (&'a [u32], f64) {
    let mut squares = 0.0;
    let ids = bag.drain(values, |id, count| {
        seen(id, count);
        let value = if sublinear { sublinear_tf(count) } else { count.into() } * idf[id as usize];
        squares += value * value;
        value
    });
    (ids, if squares > 0.0 { 1.0 / squares.sqrt() } else { 0.0 })
}

#[inline(always)]
pub(crate) fn sublinear_tf(count: u32) -> f64 {
    static SMALL: std::sync::LazyLock<[f64; 64]> =
        std::sync::LazyLock::new(|| std::array::from_fn(|n| 1.0 + (n as f64).ln()));
    SMALL.get(count as usize).copied().unwrap_or_else(|| 1.0 + f64::from(count).ln())
}

impl crate::Counts {
    /// By id: the IDF of the `kept` features, and zero for the others.
    pub(crate) fn idf(&self, kept: &[u32]) -> Vec<f64> {
        let frequencies = self.frequencies.as_ref().expect("document frequencies were counted");
        let documents: f64 = self.classes.iter().map(|class| class.documents as f64).sum();
        let rare: [f64; 64] = std::array::from_fn(|frequency| idf(documents, frequency as u64));
        let mut values = vec![0.0; frequencies.len()];
        for &id in kept {
            let frequency = frequencies[id as usize];
            values[id as usize] =
                rare.get(frequency as usize).copied().unwrap_or_else(|| idf(documents, frequency));
        }
        values
    }
}
