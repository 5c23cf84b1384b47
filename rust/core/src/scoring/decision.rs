//! From the scores of rows to what the caller asked for: classes or probabilities.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::{dispatch, f64x8, prelude::*};

use crate::Result;
use crate::runtime::{CancelCheck, Threads, math, simd_level};
use crate::scoring::Calibration;

/// A form of scores, with one value per class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// The scores themselves. For Naive Bayes, `ln P(class) + ln P(row | class)`.
    Joint,
    /// `ln P(class | row)`.
    LogProbability,
    /// `P(class | row)`.
    Probability,
}

/// How much of a row the model knows.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// The number of its known features and cells.
    pub(crate) known: f64,
    /// Their share.
    pub(crate) coverage: f64,
}

/// The parts of a row's scores that cost time, and are not always needed.
#[derive(Clone, Copy)]
pub struct Needs {
    /// The part that is the same for all classes, which changes no probability.
    pub(crate) shared: bool,
    pub(crate) evidence: bool,
}

/// Some rows, and a model to score them with.
pub trait Scorable: Sync {
    /// The number of rows and of classes.
    fn shape(&self) -> (usize, usize);

    /// Roughly the nanoseconds that the rows take.
    fn work(&self) -> usize;

    /// Calls `each` with the scores of each of `rows`.
    #[doc(hidden)]
    fn score(
        &self,
        rows: Range<usize>,
        needs: Needs,
        cancel: &mut CancelCheck,
        each: impl FnMut(&mut [f64], Evidence),
    ) -> Result<()>;
}

/// Gives the results for a [`Scorable`]. Ties go to the first class. The default is not calibrated.
#[derive(Clone, Debug, Default)]
pub struct Decision(pub Option<Calibration>);

impl Decision {
    /// Puts the likeliest class of each row in `classes`.
    ///
    /// # Errors
    /// If a text is too long, or on an interruption.
    #[inline]
    pub fn predict(
        &self,
        rows: &impl Scorable,
        classes: &mut [u32],
        threads: Threads,
    ) -> Result<()> {
        // A temperature alone changes no order.
        let calibration = self.0.as_ref().filter(|calibration| !calibration.shift.is_empty());
        let needs = Needs { shared: false, evidence: false };
        fill(rows, calibration, needs, classes, 1, threads, |scores, _, class| {
            class[0] = best(scores) as u32
        })
    }

    /// Fills `scores` with a row for each of `rows` and a column per class.
    ///
    /// # Errors
    /// If a text is too long, or on an interruption.
    pub fn score(
        &self,
        rows: &impl Scorable,
        output: Output,
        scores: &mut [f64],
        threads: Threads,
    ) -> Result<()> {
        let needs = Needs { shared: output == Output::Joint, evidence: false };
        fill(rows, self.0.as_ref(), needs, scores, rows.shape().1, threads, |joint, _, row| {
            if output == Output::Joint {
                return row.copy_from_slice(joint);
            }
            let top = joint[best(joint)];
            let total = odds(joint, top, row);
            if output == Output::Probability {
                row.iter_mut().for_each(|odds| *odds /= total);
            } else {
                let log_total = total.ln();
                row.iter_mut().zip(joint).for_each(|(out, score)| *out = *score - top - log_total);
            }
        })
    }

    /// The `count` likeliest classes of each row. There are at least `count` classes.
    ///
    /// # Errors
    /// If a text is too long, or on an interruption.
    pub fn classify(
        &self,
        rows: &impl Scorable,
        count: usize,
        threads: Threads,
    ) -> Result<Classified> {
        let needs = Needs { shared: false, evidence: true };
        let parts = threads.map_rows(rows.shape().0, rows.work(), |range, cancel| {
            let mut part = Classified::default();
            rows.score(range, needs, cancel, |scores, evidence| {
                self.0.as_ref().inspect(|calibration| calibration.apply(scores, evidence.known));
                part.push(scores, evidence.coverage, count);
            })?;
            Ok(part)
        })?;
        Ok(parts.into_iter().reduce(Classified::followed_by).unwrap_or_default())
    }

    /// What calibration multiplies the scores of the first row by.
    ///
    /// # Errors
    /// If a text is too long, or on an interruption.
    pub fn inverse_temperature(&self, rows: &impl Scorable, threads: Threads) -> Result<f64> {
        let (mut factor, needs) = (1.0, Needs { shared: false, evidence: true });
        if let Some(calibration) = &self.0 {
            rows.score(0..1, needs, &mut threads.cancel_check(), |scores, evidence| {
                factor = calibration.inverse_temperature(scores, evidence.known);
            })?;
        }
        Ok(factor)
    }
}

/// The likeliest classes of some rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Classified {
    /// By row: the share of its features that the model knows.
    pub coverage: Vec<f64>,
    /// By row and rank.
    pub classes: Vec<u32>,
    /// By row and rank.
    pub probabilities: Vec<f64>,
}

impl Classified {
    #[inline]
    fn push(&mut self, scores: &mut [f64], coverage: f64, count: usize) {
        let top = scores[best(scores)];
        let total = odds(scores, top, &mut []);
        // An impossible class must still rank above one that has been taken.
        scores.iter_mut().for_each(|score| *score = score.max(f64::MIN));
        self.coverage.push(coverage);
        for _ in 0..count {
            let class = best(scores);
            let score = std::mem::replace(&mut scores[class], f64::NEG_INFINITY);
            self.classes.push(class as u32);
            self.probabilities.push((score - top).exp() / total);
        }
    }

    fn followed_by(mut self, other: Self) -> Self {
        self.coverage.extend(other.coverage);
        self.classes.extend(other.classes);
        self.probabilities.extend(other.probabilities);
        self
    }
}

/// Fills `out`, which has rows of `width`, with what `write` makes of each row's scores.
#[inline]
fn fill<T: Send>(
    rows: &impl Scorable,
    calibration: Option<&Calibration>,
    needs: Needs,
    out: &mut [T],
    width: usize,
    threads: Threads,
    write: impl Fn(&mut [f64], Evidence, &mut [T]) + Sync,
) -> Result<()> {
    assert_eq!(out.len(), rows.shape().0 * width, "a row of output for each row");
    let needs = Needs { evidence: needs.evidence || calibration.is_some(), ..needs };
    let task = |range: Range<usize>, out: &mut [T], cancel: &mut CancelCheck| {
        let mut out = out.chunks_exact_mut(width);
        rows.score(range, needs, cancel, |joint, evidence| {
            calibration.inspect(|calibration| calibration.apply(joint, evidence.known));
            write(joint, evidence, out.next().expect("a row for each"));
        })
    };
    threads.fill_rows(out, width, || rows.work(), task).map(drop)
}

/// The sum of `exp(score − top)`. Its terms go to `out`, as far as there is room.
#[inline]
fn odds(scores: &[f64], top: f64, out: &mut [f64]) -> f64 {
    let (vectors, rest) = scores.as_chunks::<8>();
    let mut total = 0.0;
    if !vectors.is_empty() {
        total = dispatch!(simd_level(), simd => {
            let (mut sum, mut out) = (f64x8::splat(simd, 0.0), out.as_chunks_mut().0.iter_mut());
            for scores in vectors {
                let terms = math::exp(f64x8::from_slice(simd, scores) - top);
                sum += terms;
                out.next().into_iter().for_each(|out| *out = terms.into());
            }
            sum.as_slice().iter().sum()
        });
    }
    for (class, score) in (8 * vectors.len()..).zip(rest) {
        let term = (score - top).exp();
        total += term;
        out.get_mut(class).into_iter().for_each(|out| *out = term);
    }
    total
}

/// The first class with the highest score.
#[inline(always)]
pub(super) fn best(scores: &[f64]) -> usize {
    if scores.len() < 16 {
        let (mut best, mut top) = (0, scores[0]);
        for (class, &score) in scores.iter().enumerate().skip(1) {
            (best, top) = select_unpredictable(score > top, (class, score), (best, top));
        }
        return best;
    }
    dispatch!(simd_level(), simd => best_of_many(simd, scores))
}

#[inline(always)]
fn best_of_many<S: Simd>(simd: S, scores: &[f64]) -> usize {
    // The last vector overlaps the one before it, in place of a loop over the rest.
    let starts = (0..scores.len()).step_by(8).map(|start| start.min(scores.len() - 8));
    let load = |start: usize| f64x8::from_slice(simd, &scores[start..start + 8]);
    let top = starts.clone().fold(load(0), |top, start| top.max(load(start))).reduce_max();
    starts.rev().fold(0, |best, start| {
        let equal = load(start).simd_eq(top).to_bitmask();
        select_unpredictable(equal == 0, best, start + equal.trailing_zeros() as usize)
    })
}
