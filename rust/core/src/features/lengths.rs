//! From the features that a dictionary finds in a text to the text's vector.

use std::sync::LazyLock;

use super::dictionary::Found;
use super::{Bag, SparseVector, term_frequency};
use crate::runtime::{Buffer, prefetch_each};

/// A feature that comes `n` times has the value `(1 + ln n) × length`, and the text is then scaled
/// to length 1. An unknown feature has no value but, each time that it comes, it adds to the text's
/// length as one of the rarest would. So a new text is scaled as it would have been in training.
pub struct Lengths {
    /// By id.
    pub known: Vec<f32>,
    /// That of an unknown word or phrase, and that of an unknown subword.
    pub unknown: [f32; 2],
}

/// One thread's memory for [`Lengths::vector`].
#[derive(Default)]
pub(crate) struct VectorBuffers {
    bag: Bag,
    counts: Buffer<u32>,
    values: Buffer<f64>,
}

impl Lengths {
    #[inline]
    pub(crate) fn vector<'a>(
        &self,
        found: &Found,
        buffers: &'a mut VectorBuffers,
    ) -> SparseVector<'a> {
        static SMALL: LazyLock<[f64; 256]> =
            LazyLock::new(|| std::array::from_fn(|count| term_frequency(count as u32, true)));
        let (VectorBuffers { bag, counts, values }, small, lengths) =
            (buffers, &*SMALL, &self.known[..]);
        bag.add(found.ids, lengths.len());
        let ids = bag.drain(counts);
        prefetch_each(lengths, ids);
        let values = values.room(ids.len());
        let unknown = found.unknown.iter().zip(self.unknown);
        let mut squares: f64 =
            unknown.map(|(&count, length)| count as f64 * f64::from(length * length)).sum();
        for (value, (&id, &count)) in values.iter_mut().zip(ids.iter().zip(counts.iter())) {
            let frequency =
                small.get(count as usize).copied().unwrap_or_else(|| term_frequency(count, true));
            *value = frequency * f64::from(lengths[id as usize]);
            squares += *value * *value;
        }
        SparseVector {
            ids,
            counts,
            values,
            scale: if squares > 0.0 { 1.0 / squares.sqrt() } else { 0.0 },
        }
    }
}
