//! The formulas of the three variants of Naive Bayes.
//!
//! Each variant's log-likelihood of a document with feature values `x` is written as
//!
//! ```text
//! constant[c] + per_token[c] Σ x[f] + Σ x[f] weight[f][c] + Σ x[f] shared[f]
//! ```
//!
//! with `weight[f][c] = 0` wherever the count is zero. So the weights are as sparse as the counts,
//! and for the multinomial and complement variants a row depends on its own feature's counts alone:
//! learning one document changes only the rows of its words.

use std::ops::{Add, Mul, Sub};

/// The kind of Naive Bayes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Variant {
    /// `P(f | c) = (n[f][c] + α) / (Σ n[·][c] + αV)`.
    #[default]
    Multinomial,
    /// The inverse of the multinomial `P(f | not c)`.
    Complement,
    /// `P(f is present | c) = (n[f][c] + α) / (documents[c] + 2α)`, with absent features counting
    /// too. Takes [`Weighting::Binary`](crate::Weighting::Binary).
    Bernoulli,
}

/// Additive smoothing by one `α`, or by a vector of them. Counts are scaled by class already.
pub(crate) trait Smoothing {
    type Real: Copy
        + Add<Output = Self::Real>
        + Sub<Output = Self::Real>
        + Add<f64, Output = Self::Real>
        + Mul<f64, Output = Self::Real>;

    fn alpha(&self) -> Self::Real;
    fn log_alpha(&self) -> Self::Real;
    fn ln(&mut self, value: Self::Real) -> Self::Real;

    /// `ln(count + α)`.
    #[inline(always)]
    fn smoothed(&mut self, count: f64) -> Self::Real {
        self.ln(self.alpha() + count)
    }

    /// The weight of a cell. For the complement variant `whole` is the feature's count in all
    /// classes, and for Bernoulli the documents of the class. `rest` is that less `count`.
    #[inline(always)]
    fn weight(&mut self, variant: Variant, count: f64, rest: f64, whole: f64) -> Self::Real {
        match variant {
            Variant::Multinomial => self.smoothed(count) - self.log_alpha(),
            Variant::Complement => self.smoothed(whole) - self.smoothed(rest),
            Variant::Bernoulli => {
                self.smoothed(count) - self.log_alpha() + self.absence(rest, whole)
            }
        }
    }

    /// For Bernoulli, what a class loses when a document lacks a feature that `rest` of its
    /// `documents` lack, beside one that they all lack. Not negative.
    #[inline(always)]
    fn absence(&mut self, rest: f64, documents: f64) -> Self::Real {
        self.smoothed(documents) - self.smoothed(rest)
    }

    /// The `per_token` of a class, from its `mass`, that of `all` classes and its `documents`.
    #[inline(always)]
    fn per_token(
        &mut self,
        variant: Variant,
        [mass, all, documents]: [f64; 3],
        features: usize,
    ) -> Self::Real {
        // With no features no token is known, and any finite value will do.
        let smoothing = self.alpha() * features.max(1) as f64;
        match variant {
            Variant::Multinomial => self.log_alpha() - self.ln(smoothing + mass),
            Variant::Complement => self.ln(smoothing + (all - mass)),
            Variant::Bernoulli => self.log_alpha() - self.smoothed(documents),
        }
    }
}

/// For Bernoulli, `ln P(absent)` of `features` that none of a class's `documents` has. The
/// `constant` is this less the [`absence`](Smoothing::absence) of each of the class's cells.
pub(crate) fn never_seen(alpha: f64, documents: f64, features: usize) -> f64 {
    -(features as f64) * (alpha / (documents + alpha)).ln_1p()
}
