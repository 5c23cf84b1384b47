//! Naive Bayes on a matrix of numbers, for callers that keep scikit-learn's dense parameters.
//!
//! This module has the loops over rows. Scores go to the same [`Decider`](crate::Decider) as those
//! of text. Where a value is out of the ordinary, a call gives [`Error::Irregular`](crate::Error).

mod count;
mod gaussian;
mod linear;
mod logs;
mod source;

pub use count::count;
pub use gaussian::{Gaussians, moments};
pub use linear::Linear;
pub use logs::{log_odds, log_table};
pub use source::{Dense, Matrix, Number, OneHot, Sparse};
