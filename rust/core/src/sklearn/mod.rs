//! The loops behind `nbfast.sklearn`, whose classes keep scikit-learn's matrices and dense arrays.
//!
//! The formulas are those of [`bayes`](crate::bayes) and [`features`](crate::features), and scores
//! go to the same [`Decision`](crate::scoring::Decision). Where a value is out of the ordinary, a
//! call gives [`Error::Irregular`](crate::Error::Irregular).

mod count;
mod gaussian;
mod logs;
mod matrix;
mod product;
mod vectorize;

pub use count::count;
pub use gaussian::{GaussianRows, moments};
pub use logs::{log_odds, log_table};
pub use matrix::{Dense, Matrix, Number, OneHot, Sparse};
pub use product::Product;
pub use vectorize::{Bags, Csr, Lexicon, NO_COLUMN, Scaling};

#[cfg(test)]
mod tests;
