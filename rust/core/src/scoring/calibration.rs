//! Calibration: rescales scores so that their softmax matches how often each class is right.

use super::decision::best;

/// A margin past this many nats counts as this many, as that over an impossible class is infinite.
const MAX_MARGIN: f64 = 1e6;

/// Turns the scores of a row into `scores / T + shift`.
///
/// The temperature `T` depends on the row:
///
/// ```text
/// T = scale[best] × known^known_power × (1 + margin / knee)^margin_power
/// ```
///
/// `best` is its class of highest score, `margin` the lead of that over the next, and `known` the
/// number of its known features.
#[derive(Clone, Debug)]
pub struct Calibration {
    /// By class.
    pub scale: Vec<f64>,
    /// The power of the number of known features.
    pub known_power: f64,
    /// The power of the margin.
    pub margin_power: f64,
    /// The margin at which its power starts to tell.
    pub knee: f64,
    /// By class. It may be −∞.
    pub shift: Vec<f64>,
    /// `1 / T` for a blank row, which has no known feature. It may be zero.
    pub blank_factor: f64,
    /// The shift for a blank row.
    pub blank_shift: Vec<f64>,
    /// The chance that a row's label is arbitrary, however sure its scores are. It is
    /// spread evenly over the possible classes, which lowers confidence and changes no order.
    pub noise: f64,
}

/// What `ln T` is linear in: it is the dot product of these with `ln scale` and the two powers.
#[inline]
pub fn temperature_inputs(known: f64, margin: f64, knee: f64) -> [f64; 3] {
    [1.0, known.max(1.0).ln(), (1.0 + margin.min(MAX_MARGIN) / knee).ln()]
}

/// The best class, and its lead over the next. The scores are left as they were.
#[inline(always)]
fn lead(scores: &mut [f64]) -> (usize, f64) {
    let first = best(scores);
    let top = std::mem::replace(&mut scores[first], f64::NEG_INFINITY);
    let margin = top - scores[best(scores)];
    scores[first] = top;
    (first, margin)
}

impl Calibration {
    /// `1 / T`. The scores are left as they were.
    #[inline]
    pub(super) fn inverse_temperature(&self, scores: &mut [f64], known: f64) -> f64 {
        if known == 0.0 || scores.len() == 1 {
            return self.blank_factor;
        }
        let (first, margin) = lead(scores);
        let [_, log_known, log_margin] = temperature_inputs(known, margin, self.knee);
        (-(self.known_power * log_known + self.margin_power * log_margin)).exp() / self.scale[first]
    }

    #[inline]
    pub(super) fn apply(&self, scores: &mut [f64], known: f64) {
        let factor = self.inverse_temperature(scores, known);
        let shift = if known == 0.0 { &self.blank_shift } else { &self.shift };
        if factor == 0.0 {
            return scores.copy_from_slice(shift); // 0 × −∞ is not a number
        }
        scores.iter_mut().zip(shift).for_each(|(score, shift)| *score = *score * factor + shift);
    }

    /// The best class, if it is sure to stay so when no other gains more than `gain[best]` on it.
    /// That settles most rows with no logarithm or exponential.
    #[inline]
    pub(super) fn clear_winner(
        &self,
        scores: &mut [f64],
        known: f64,
        gain: &[f64],
    ) -> Option<usize> {
        let (first, margin) = lead(scores);
        let margin = margin.min(MAX_MARGIN);
        // It stays the best if margin > gain × T. Each rough logarithm is under by less than 0.09.
        let log_temperature = self.known_power * rough_log2(known)
            + self.margin_power * rough_log2(1.0 + margin / self.knee);
        let error = 0.09 * (1.0 + self.known_power.abs() + self.margin_power.abs());
        let needed = rough_log2(gain[first] * self.scale[first]) + log_temperature + error;
        (known > 0.0 && margin > 0.0 && rough_log2(margin) > needed).then_some(first)
    }
}

/// `log₂ x` of a positive number, joined by straight lines between the powers of two.
#[inline(always)]
fn rough_log2(x: f64) -> f64 {
    x.to_bits().cast_signed() as f64 / (1_u64 << 52) as f64 - 1023.0
}
