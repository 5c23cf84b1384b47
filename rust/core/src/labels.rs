//! The classes and sample weights of training rows.

use crate::Result;
use crate::runtime::Ragged;

/// The labels of some rows.
#[derive(Clone, Copy)]
pub struct Labels<'a> {
    /// The class of each row, below `class_count`.
    pub classes: &'a [u32],
    /// The number of classes.
    pub class_count: usize,
    /// The weight of each row, not negative. `None` is 1 for all.
    pub weights: Option<&'a [f64]>,
}

impl Labels<'_> {
    /// The sample weight of a row.
    #[inline(always)]
    pub(crate) fn weight(self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// The rows of each class.
    pub(crate) fn by_class(self) -> Result<Ragged<u32>> {
        let rows = u32::try_from(self.classes.len()).expect("a batch has fewer than 2^32 rows");
        Ragged::group(self.class_count, self.classes.iter().copied().zip(0..rows))
    }
}
