//! Scores rows with a dense table of weights that the caller owns, and may change between calls.

use std::ops::Range;

use fearless_simd::dispatch;

use super::matrix::{Matrix, RowBuffer};
use crate::runtime::{CACHED, CancelCheck, prefetch_at, simd_level};
use crate::scoring::{Evidence, Needs, Scorable};
use crate::{Error, Result};

/// `matrix × weights + offsets`.
pub struct Product<'a, M> {
    /// The rows to score.
    pub matrix: &'a M,
    /// A row per column of the matrix, with the classes side by side.
    pub weights: &'a [f64],
    /// By class.
    pub offsets: &'a [f64],
}

impl<M: Matrix> Scorable for Product<'_, M> {
    fn shape(&self) -> (usize, usize) {
        (self.matrix.size()[0], self.offsets.len())
    }

    fn work(&self) -> usize {
        let [rows, _, entries] = self.matrix.size();
        (entries + 8 * rows) * (1 + self.offsets.len() / 8)
    }

    fn score(
        &self,
        rows: Range<usize>,
        _: Needs,
        cancel: &mut CancelCheck,
        mut each: impl FnMut(&mut [f64], Evidence),
    ) -> Result<()> {
        let (mut buffer, mut scores) = (RowBuffer::default(), self.offsets.to_vec());
        dispatch!(simd_level(), _ => {
            for row in rows {
                let (columns, values) = self.matrix.row(row, &mut buffer)?;
                match scores.len() {
                    1 => self.sum::<1>(columns, values, &mut scores),
                    2..4 => self.sum::<2>(columns, values, &mut scores),
                    4..8 => self.sum::<4>(columns, values, &mut scores),
                    8..16 => self.sum::<8>(columns, values, &mut scores),
                    16..32 => self.sum::<16>(columns, values, &mut scores),
                    _ => self.sum::<32>(columns, values, &mut scores),
                }
                each(regular(&mut scores)?, Evidence::default());
                cancel.poll(columns.len() * scores.len())?;
            }
            Ok(())
        })
    }
}

impl<M> Product<'_, M> {
    /// Sums `N` classes at a time in registers. The last `N` overlap those before them.
    #[inline(always)]
    fn sum<const N: usize>(&self, columns: &[i32], values: &[f64], scores: &mut [f64]) {
        let classes = scores.len();
        if N >= 8 && size_of_val(self.weights) > CACHED {
            for &column in columns {
                let start = column as usize * classes;
                [0, classes / 2, classes - 1]
                    .iter()
                    .for_each(|at| prefetch_at(self.weights, start + at));
            }
        }
        for first in (0..classes).step_by(N).map(|first| first.min(classes - N)) {
            let mut sums = [0.0; N];
            for (&column, value) in columns.iter().zip(values) {
                let weights = &self.weights[column as usize * classes + first..][..N];
                sums = std::array::from_fn(|lane| sums[lane] + value * weights[lane]);
            }
            let offsets = &self.offsets[first..][..N];
            let sums: [f64; N] = std::array::from_fn(|lane| sums[lane] + offsets[lane]);
            scores[first..][..N].copy_from_slice(&sums);
        }
    }
}

/// The scores, if they give probabilities: some score is above −∞, and none is NaN or +∞.
#[inline(always)]
pub(super) fn regular(scores: &mut [f64]) -> Result<&mut [f64]> {
    // Bit 0 is the first condition, and bit 1 a breach of the second, so the loop has no branch.
    let flags = scores.iter().fold(0, |flags, &score| {
        flags
            | u8::from(score > f64::NEG_INFINITY)
            | u8::from(score.is_nan() | (score == f64::INFINITY)) << 1
    });
    if flags == 1 { Ok(scores) } else { Err(Error::Irregular) }
}
