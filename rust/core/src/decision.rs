//! From the joint log-probabilities of a row to what the caller asked for.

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

/// The first class with the highest score.
#[inline(always)]
pub(crate) fn best(scores: &[f64]) -> usize {
    let (mut best, mut top) = (0, scores[0]);
    for (class, &score) in scores.iter().enumerate().skip(1) {
        (best, top) = std::hint::select_unpredictable(score > top, (class, score), (best, top));
    }
    best
}
