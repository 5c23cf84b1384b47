//! The formulas of the three variants of Naive Bayes.
//!
//! Each variant smooths a fraction, and takes its logarithm:
//!
//! ```text
//! ln P(f | c) = sign × ln((numerator + α) / (denominator + α × outcomes))
//! ```
//!
//! Scoring wants that as `weight[f][c] + per_token[c] + shared[f]`, with `weight[f][c] = 0` wherever
//! the count is zero. For the multinomial variant:
//!
//! ```text
//! weight[f][c] = ln(n[f][c] + α) − ln α
//! per_token[c] = ln α − ln(Σ n[·][c] + αV)
//! ```
//!
//! So the weights are as sparse as the counts. Except for Bernoulli, a feature's weights depend on
//! its own counts alone: learning one document changes only the weights of its words.

use std::ops::{Add, Mul, Sub};

/// The kind of Naive Bayes. `n[f][c]` is the count of feature `f` in class `c`, and `V` the number
/// of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Variant {
    /// `P(f | c) = (n[f][c] + α) / (Σ n[·][c] + αV)`.
    #[default]
    Multinomial,
    /// The inverse of the multinomial `P(f | not c)`.
    Complement,
    /// `P(f is present | c) = (n[f][c] + α) / (documents[c] + 2α)`, with absent features counting
    /// too. Takes binary weighting.
    Bernoulli,
}

/// The totals that a class's denominator is made of.
#[derive(Clone, Copy)]
pub(crate) struct ClassSize {
    /// `Σ n[·][c]`.
    pub in_class: f64,
    /// `Σ n[·][·]`.
    pub in_all: f64,
    /// The weight of the class's documents.
    pub documents: f64,
}

impl Variant {
    #[inline(always)]
    pub(crate) fn sign(self) -> f64 {
        if self == Self::Complement { -1.0 } else { 1.0 }
    }

    /// Of a feature's count in the class and its count in all the others, the one that is smoothed.
    #[inline(always)]
    pub(crate) fn numerator<T>(self, in_class: T, elsewhere: T) -> T {
        if self == Self::Complement { elsewhere } else { in_class }
    }

    /// The count that the numerator is a fraction of, and the number of outcomes that each get `α`.
    #[inline(always)]
    pub(crate) fn denominator(self, size: ClassSize, features: usize) -> (f64, f64) {
        // With no features no token is known, and any finite value will do.
        let features = features.max(1) as f64;
        match self {
            Self::Multinomial => (size.in_class, features),
            Self::Complement => (size.in_all - size.in_class, features),
            Self::Bernoulli => (size.documents, 2.0),
        }
    }
}

/// Additive smoothing by one `α`, or by a vector of them. The counts that it is given have already
/// been multiplied by their class's scale.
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

    /// What a feature with this `count` scores, over what it would with none. For the complement
    /// variant `whole` is its count in all classes, and for Bernoulli the documents of the class.
    /// `rest` is `whole − count`.
    #[inline(always)]
    fn weight(&mut self, variant: Variant, count: f64, rest: f64, whole: f64) -> Self::Real {
        let with_none =
            if variant == Variant::Complement { self.smoothed(whole) } else { self.log_alpha() };
        let weight = (self.smoothed(variant.numerator(count, rest)) - with_none) * variant.sign();
        // Being present, it is also not absent.
        if variant == Variant::Bernoulli { weight + self.absence(rest, whole) } else { weight }
    }

    /// For Bernoulli, `ln(documents + α) − ln(rest + α)`: how much less likely a feature is to be
    /// absent if `rest` of the class's `documents` lack it than if all do. Not negative.
    #[inline(always)]
    fn absence(&mut self, rest: f64, documents: f64) -> Self::Real {
        self.smoothed(documents) - self.smoothed(rest)
    }

    /// What a class scores for a feature that it has never had, apart from `shared[f]`.
    #[inline(always)]
    fn per_token(&mut self, variant: Variant, size: ClassSize, features: usize) -> Self::Real {
        let (count, outcomes) = variant.denominator(size, features);
        match variant {
            Variant::Multinomial => self.log_alpha() - self.ln(self.alpha() * outcomes + count),
            Variant::Complement => self.ln(self.alpha() * outcomes + count),
            // ln P(present) − ln P(absent), in which the denominators cancel.
            Variant::Bernoulli => self.log_alpha() - self.smoothed(count),
        }
    }
}

/// For Bernoulli, `features × ln((documents + α) / (documents + 2α))`: the log-probability that all
/// features are absent, if none of the class's `documents` had any. A class's constant is this less
/// the [`absence`](Smoothing::absence) of each feature that it has had.
pub(crate) fn all_absent(alpha: f64, documents: f64, features: usize) -> f64 {
    -(features as f64) * (alpha / (documents + alpha)).ln_1p()
}
