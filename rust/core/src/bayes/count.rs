//! The number type of counts.

use crate::{Error, Result};

/// A count in fixed point, with 64 bits on each side.
///
/// Sample weights and TF-IDF make counts fractional. In fixed point their sums are still exact, so
/// a model does not depend on how its rows were ordered, batched or shared among threads, and
/// subtracting rows leaves nothing behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, bytemuck::Zeroable)]
#[repr(C, packed(4))]
pub struct Count(u128);

impl Count {
    /// Nothing.
    pub const ZERO: Self = Self(0);
    /// One whole.
    pub const ONE: Self = Self(1 << 64);

    /// `whole + fraction / 2^64`.
    pub fn from_parts(whole: u64, fraction: u64) -> Self {
        Self(u128::from(whole) << 64 | u128::from(fraction))
    }

    /// The inverse of [`from_parts`](Self::from_parts).
    pub fn parts(self) -> (u64, u64) {
        ((self.0 >> 64) as u64, self.0 as u64)
    }

    /// `value`, which is not negative, rounded down to a multiple of 2^-64.
    ///
    /// # Errors
    /// If it is 2^64 or more, or NaN.
    #[inline]
    pub fn from_f64(value: f64) -> Result<Self> {
        let bits = value.abs().to_bits();
        // The mantissa, with its leading one, at the top: the value if the exponent were 63.
        let top = u128::from(bits << 11 | 1 << 63) << 64;
        let shift = (1023 + 63_u32).checked_sub((bits >> 52) as u32).ok_or(Error::Overflow)?;
        Ok(Self(top.unbounded_shr(shift)))
    }

    /// The nearest float, give or take a rounding.
    #[inline]
    pub fn to_f64(self) -> f64 {
        let (whole, fraction) = self.parts();
        whole as f64 + fraction as f64 * 2_f64.powi(-64)
    }

    #[inline]
    pub(crate) fn plus(self, other: Self) -> Result<Self> {
        self.0.checked_add(other.0).map(Self).ok_or(Error::Overflow)
    }

    #[inline]
    pub(crate) fn minus(self, other: Self) -> Result<Self> {
        self.0.checked_sub(other.0).map(Self).ok_or(Error::NotCounted)
    }

    #[inline]
    pub(crate) fn times(self, factor: u32) -> Result<Self> {
        self.0.checked_mul(factor.into()).map(Self).ok_or(Error::Overflow)
    }

    /// The sum, where both are parts of a total that has been checked.
    #[inline]
    pub(crate) fn plus_within_total(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_round_down_to_the_grid() {
        for value in [0.0, -0.0, 5e-324, 1e-30, 1e-19, 1e-9, 0.1, 1.0, 2.5, 1e15 + 0.5, 1.8e19] {
            assert_eq!(Count::from_f64(value), Ok(Count((value * 2_f64.powi(64)) as u128)));
        }
        for value in [2_f64.powi(64), f64::INFINITY, f64::NAN] {
            assert_eq!(Count::from_f64(value), Err(Error::Overflow));
        }
    }
}
