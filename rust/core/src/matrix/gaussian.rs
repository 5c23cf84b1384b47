//! Normal distributions over the columns of a dense matrix, a row at a time.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::linear::regular;
use super::source::Dense;
use crate::decision::{Evidence, Needs};
use crate::threads::Pulse;
use crate::{Batch, Labels, Result, Threads};

/// The rows are counted in at most this many parts, whatever the number of threads.
const PARTS: usize = 32;

/// For each part of the rows and each class: the weight of its rows, then the mean of each column,
/// then each one's weighted squares about the mean. Values that are not finite make those so.
///
/// # Errors
/// On an interruption.
pub fn moments(matrix: Dense<f64>, labels: Labels, threads: Threads) -> Result<Vec<f64>> {
    let [rows, width] = matrix.shape;
    let step = rows.div_ceil(PARTS).max(4096).max(8 * labels.class_count);
    let count = threads.for_work(matrix.values.len());
    let parts = threads.run(count, (0..rows).step_by(step), |first, pulse| {
        let mut sums = vec![0.0; labels.class_count * (1 + 2 * width)];
        // Sums about a class's first row keep their digits, however far the mean is from zero.
        let (mut anchors, mut room) = (vec![0.0; labels.class_count * width], Vec::new());
        dispatch!(Level::new(), _ => {
            for row in first..rows.min(first + step) {
                let (class, values) = (labels.classes[row] as usize, matrix.row(row, &mut room));
                let weight = labels.weights.map_or(1.0, |weights| weights[row]);
                let anchors = &mut anchors[class * width..][..width];
                let (total, sums) = sums[class * (1 + 2 * width)..].split_at_mut(1);
                if total[0] == 0.0 {
                    anchors.copy_from_slice(values);
                }
                total[0] += weight;
                let (firsts, seconds) = sums.split_at_mut(width);
                let terms = firsts.iter_mut().zip(seconds).zip(values.iter().zip(&*anchors));
                for ((first, second), (value, anchor)) in terms {
                    *first += weight * (value - anchor);
                    *second += weight * (value - anchor) * (value - anchor);
                }
            }
        });
        for (sums, anchors) in sums.chunks_mut(1 + 2 * width).zip(anchors.chunks(width)) {
            let (total, sums) = sums.split_at_mut(1);
            let (firsts, seconds) = sums.split_at_mut(width);
            for ((first, second), anchor) in firsts.iter_mut().zip(seconds).zip(anchors) {
                let offset = *first / total[0].max(f64::MIN_POSITIVE);
                (*first, *second) = (anchor + offset, *second - offset * *first);
            }
        }
        pulse.beat(step * width).map(|()| sums)
    })?;
    Ok(parts.concat())
}

/// `offsets[c] − Σ (x − mean)² / 2 variance`, for each row.
pub struct Gaussians<'a> {
    matrix: Dense<'a, f64>,
    /// For each eight classes and each column: their means, and `−1 / 2 variance`.
    terms: Vec<[[f64; 8]; 2]>,
    offsets: &'a [f64],
}

impl<'a> Gaussians<'a> {
    /// `means` and `variances` have a row per class.
    pub fn new(
        matrix: Dense<'a, f64>,
        means: &[f64],
        variances: &[f64],
        offsets: &'a [f64],
    ) -> Self {
        let width = matrix.shape[1];
        let mut terms = vec![[[0.0; 8]; 2]; offsets.len().div_ceil(8) * width];
        for (class, (means, variances)) in
            means.chunks(width).zip(variances.chunks(width)).enumerate()
        {
            for (term, (&mean, variance)) in
                terms[class / 8 * width..].iter_mut().zip(means.iter().zip(variances))
            {
                (term[0][class % 8], term[1][class % 8]) = (mean, -0.5 / variance);
            }
        }
        Self { matrix, terms, offsets }
    }
}

impl Batch for Gaussians<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.matrix.shape[0], self.offsets.len())
    }

    fn work(&self) -> usize {
        self.matrix.shape[0] * (self.terms.len() + 4 * self.offsets.len())
    }

    fn joints(
        &self,
        rows: Range<usize>,
        _: Needs,
        pulse: &mut Pulse,
        mut each: impl FnMut(&mut [f64], Evidence),
    ) -> Result<()> {
        let (classes, mut room) = (self.offsets.len(), Vec::new());
        let mut scores = vec![[0.0; 8]; classes.div_ceil(8)];
        dispatch!(Level::new(), simd => {
            for row in rows {
                let values = self.matrix.row(row, &mut room);
                for (scores, terms) in scores.iter_mut().zip(self.terms.chunks_exact(values.len())) {
                    let mut sum = f64x8::splat(simd, 0.0);
                    for ([means, factors], &value) in terms.iter().zip(values) {
                        let distance = f64x8::from_slice(simd, means) - value;
                        sum += distance * distance * f64x8::from_slice(simd, factors);
                    }
                    *scores = sum.into();
                }
                let scores = &mut scores.as_flattened_mut()[..classes];
                scores.iter_mut().zip(self.offsets).for_each(|(score, offset)| *score += offset);
                each(regular(scores)?, Evidence::default());
                pulse.beat(self.terms.len())?;
            }
            Ok(())
        })
    }
}
