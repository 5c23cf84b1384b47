//! Tables: each column gathers its own counts and adds its own log-likelihood.
//!
//! This module has the loops over rows. The counts of a numeric column are small, so adding them
//! up and deriving a distribution from them are left to the caller.

mod categories;
mod column;
mod count;
mod histogram;
mod moments;
mod scorer;

pub use categories::categories;
pub use column::{Column, Value};
pub use count::{ColumnCounts, Kind, count_table};
pub use histogram::{Histogram, MAX_BINS};
pub use moments::Moments;
pub use scorer::{TableScorer, Term};
