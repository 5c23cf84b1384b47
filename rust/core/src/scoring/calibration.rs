//! Calibration: rescales scores so that their softmax matches how often the model is right.

use super::decision::best;

/// A margin past this many nats counts as this many, as that over an impossible class is infinite.
const MAX_MARGIN: f64 = 1e6;

/// Turns the scores of a row into `scores / T + shift`.
///
/// The temperature `T` depends on the row:
///
/// ```text
/// T = scale × known^known_power × (1 + margin / knee)^margin_power
/// ```
///
/// `known` is the number of its known features, and `margin` the lead of its best class over the
/// next. With nothing known, `T` is `blank`.
#[derive(Clone, Debug)]
pub struct Calibration {
    /// `scale`, `known_power`, `margin_power`, `knee` and `blank`.
    pub temperature: [f64; 5],
    /// By class, or empty for none.
    pub shift: Vec<f64>,
}

/// What `ln T` is linear in: it is the dot product of these with `ln scale` and the two powers.
#[inline]
pub fn temperature_terms(known: f64, margin: f64, knee: f64) -> [f64; 3] {
    [1.0, known.max(1.0).ln(), (1.0 + margin.min(MAX_MARGIN) / knee).ln()]
}

impl Calibration {
    /// `1 / T`. The scores are left as they were.
    #[inline]
    pub(super) fn inverse_temperature(&self, scores: &mut [f64], known: f64) -> f64 {
        let [scale, known_power, margin_power, knee, blank] = self.temperature;
        if known == 0.0 || scores.len() == 1 {
            return 1.0 / blank;
        }
        let first = best(scores);
        let top = std::mem::replace(&mut scores[first], f64::NEG_INFINITY);
        let [_, log_known, log_margin] = temperature_terms(known, top - scores[best(scores)], knee);
        scores[first] = top;
        (-(known_power * log_known + margin_power * log_margin)).exp() / scale
    }

    #[inline]
    pub(super) fn apply(&self, scores: &mut [f64], known: f64) {
        let factor = self.inverse_temperature(scores, known);
        scores.iter_mut().for_each(|score| *score *= factor);
        scores.iter_mut().zip(&self.shift).for_each(|(score, shift)| *score += shift);
    }
}
