//! What is known of training rows besides their cells.

use crate::rows::Rows;
use crate::{Count, Counts, Result};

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
    /// The class and weight of a row, once [`totals`](Self::totals) has checked the weights.
    #[inline(always)]
    pub(crate) fn get(self, row: usize) -> (u32, Count) {
        let weight = |weights: &[f64]| Count::from_f64(weights[row]).unwrap_or_default();
        (self.classes[row], self.weights.map_or(Count::ONE, weight))
    }

    /// The rows of each class.
    pub(crate) fn by_class(self) -> Result<Rows<u32>> {
        let rows = u32::try_from(self.classes.len()).expect("a batch has fewer than 2^32 rows");
        Rows::group(self.class_count, self.classes.iter().copied().zip(0..rows))
    }

    /// The rows and weight of each class, as counts with no features.
    pub(crate) fn totals(self) -> Result<Counts> {
        let mut counts = Counts::empty(self.class_count, false);
        for (row, &class) in self.classes.iter().enumerate() {
            let weight =
                self.weights.map_or(Ok(Count::ONE), |weights| Count::from_f64(weights[row]))?;
            let totals = &mut counts.classes[class as usize];
            (totals.documents, totals.weight) = (totals.documents + 1, totals.weight.plus(weight)?);
        }
        Ok(counts)
    }
}
