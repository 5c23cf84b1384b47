//! From the joint log-probabilities of rows, of text or of a table, to what the caller asked for.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::threads::Pulse;
use crate::{Result, Threads, math};

/// A form of scores, with one value per class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// `ln P(class) + ln P(document | class)`.
    Joint,
    /// `ln P(class | document)`.
    LogProbability,
    /// `P(class | document)`.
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
    /// The term that all classes share.
    pub(crate) shared: bool,
    pub(crate) evidence: bool,
}

/// Some rows, and a model to score them with.
pub trait Batch: Sync {
    /// The number of rows and of classes.
    fn shape(&self) -> (usize, usize);

    /// Roughly the nanoseconds that the rows take.
    fn work(&self) -> usize;

    /// Calls `each` with the joint log-probabilities of each of `rows`.
    #[doc(hidden)]
    fn joints(
        &self,
        rows: Range<usize>,
        needs: Needs,
        pulse: &mut Pulse,
        each: impl FnMut(&mut [f64], Evidence),
    ) -> Result<()>;
}

/// A lead past this many nats counts as this many.
const MAX_MARGIN: f64 = 1e6;

/// Turns the joint scores of a row into `joint / temperature + shift`.
///
/// The temperature is `scale × known^known_power × (1 + margin / knee)^margin_power`, where
/// `margin` is the lead of the best class over the next. It is `blank` if nothing is known.
#[derive(Clone, Debug)]
pub struct Calibration {
    /// `scale`, `known_power`, `margin_power`, `knee` and `blank`.
    pub temperature: [f64; 5],
    /// By class, or empty for none.
    pub shift: Vec<f64>,
}

impl Calibration {
    #[inline]
    fn apply(&self, joint: &mut [f64], known: f64) {
        let [scale, known_power, margin_power, knee, blank] = self.temperature;
        let mut factor = 1.0 / blank;
        if known > 0.0 && joint.len() > 1 {
            let first = best(joint);
            let top = std::mem::replace(&mut joint[first], f64::NEG_INFINITY);
            let margin = (top - joint[best(joint)]).min(MAX_MARGIN);
            joint[first] = top;
            let log = known_power * known.ln() + margin_power * (1.0 + margin / knee).ln();
            factor = (-log).exp() / scale;
        }
        joint.iter_mut().for_each(|score| *score *= factor);
        joint.iter_mut().zip(&self.shift).for_each(|(score, shift)| *score += shift);
    }
}

/// Gives the results for a [`Batch`]. Ties go to the first class. The default is not calibrated.
#[derive(Clone, Debug, Default)]
pub struct Decider(pub Option<Calibration>);

impl Decider {
    /// Puts the likeliest class of each row in `classes`.
    ///
    /// # Errors
    /// If a text is too long, or on an interruption.
    #[inline]
    pub fn predict(&self, batch: &impl Batch, classes: &mut [u32], threads: Threads) -> Result<()> {
        // A temperature alone changes no order.
        let calibration = self.0.as_ref().filter(|calibration| !calibration.shift.is_empty());
        let needs = Needs { shared: false, evidence: false };
        fill(batch, calibration, needs, classes, 1, threads, |scores, _, class| {
            class[0] = best(scores) as u32
        })
    }

    /// Fills `scores` with a row per row of the batch and a column per class.
    ///
    /// # Errors
    /// If a text is too long, or on an interruption.
    pub fn score(
        &self,
        batch: &impl Batch,
        output: Output,
        scores: &mut [f64],
        threads: Threads,
    ) -> Result<()> {
        let needs = Needs { shared: output == Output::Joint, evidence: false };
        fill(batch, self.0.as_ref(), needs, scores, batch.shape().1, threads, |joint, _, row| {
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

    /// Fills `ranks` with `1 + 2 × count` numbers per row: its coverage, then each of its `count`
    /// likeliest classes and that class's probability. There are at least `count` classes.
    ///
    /// # Errors
    /// If a text is too long, or on an interruption.
    pub fn rank(
        &self,
        batch: &impl Batch,
        count: usize,
        ranks: &mut [f64],
        threads: Threads,
    ) -> Result<()> {
        let (needs, width) = (Needs { shared: false, evidence: true }, 1 + 2 * count);
        fill(batch, self.0.as_ref(), needs, ranks, width, threads, |joint, evidence, row| {
            let top = joint[best(joint)];
            let total = odds(joint, top, &mut []);
            // An impossible class must still rank above one that has been taken.
            joint.iter_mut().for_each(|score| *score = score.max(f64::MIN));
            row[0] = evidence.coverage;
            for rank in row[1..].as_chunks_mut().0 {
                let class = best(joint);
                let score = std::mem::replace(&mut joint[class], f64::NEG_INFINITY);
                *rank = [class as f64, (score - top).exp() / total];
            }
        })
    }
}

/// Fills `out`, which has rows of `width`, with what `write` makes of each row's scores.
#[inline]
fn fill<T: Send>(
    batch: &impl Batch,
    calibration: Option<&Calibration>,
    needs: Needs,
    out: &mut [T],
    width: usize,
    threads: Threads,
    write: impl Fn(&mut [f64], Evidence, &mut [T]) + Sync,
) -> Result<()> {
    assert_eq!(out.len(), batch.shape().0 * width, "a row of output for each row");
    let needs = Needs { evidence: needs.evidence || calibration.is_some(), ..needs };
    let task = |rows: Range<usize>, out: &mut [T], pulse: &mut Pulse| {
        let mut out = out.chunks_exact_mut(width);
        batch.joints(rows, needs, pulse, |joint, evidence| {
            calibration.inspect(|calibration| calibration.apply(joint, evidence.known));
            write(joint, evidence, out.next().expect("a row for each"));
        })
    };
    threads.fill_rows(out, width, || batch.work(), task)
}

/// The sum of `exp(score − top)`. Its terms go to `out`, as far as there is room.
#[inline]
fn odds(scores: &[f64], top: f64, out: &mut [f64]) -> f64 {
    let (vectors, rest) = scores.as_chunks::<8>();
    let mut total = 0.0;
    if !vectors.is_empty() {
        total = dispatch!(Level::new(), simd => {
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

/// The log priors, from numbers in proportion to the priors.
pub(crate) fn log_priors(priors: &[f64]) -> impl Iterator<Item = f64> {
    let total: f64 = priors.iter().sum();
    priors.iter().map(move |prior| (prior / total).ln())
}

/// The first class with the highest score.
#[inline(always)]
pub(crate) fn best(scores: &[f64]) -> usize {
    if scores.len() < 16 {
        let (mut best, mut top) = (0, scores[0]);
        for (class, &score) in scores.iter().enumerate().skip(1) {
            (best, top) = select_unpredictable(score > top, (class, score), (best, top));
        }
        return best;
    }
    dispatch!(Level::new(), simd => best_of_many(simd, scores))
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
