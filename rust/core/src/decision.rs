//! From the joint log-probabilities of a row to what the caller asked for.

use std::hint::select_unpredictable;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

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

impl Output {
    /// Turns joint scores, known up to a term that all classes share unless this is
    /// [`Joint`](Self::Joint), into this form.
    #[inline]
    pub(crate) fn write(self, joint: &[f64], out: &mut [f64]) {
        if self == Self::Joint {
            return out.copy_from_slice(joint);
        }
        let top = joint[best(joint)];
        let mut total = 0.0;
        for (out, score) in out.iter_mut().zip(joint) {
            *out = (score - top).exp();
            total += *out;
        }
        if self == Self::Probability {
            out.iter_mut().for_each(|out| *out /= total);
        } else {
            let log_total = total.ln();
            out.iter_mut().zip(joint).for_each(|(out, score)| *out = score - top - log_total);
        }
    }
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
