//! Gives each distinct feature a number, its id. Later stages work on ids alone.

mod block;
mod key;
mod sorting;
mod table;

pub(crate) use block::{BLOCK, Features, PADDING, Positions, Span, window};
pub(crate) use key::Key;
pub use table::MAX_FEATURES;
pub(crate) use table::{Members, Queries, UNKNOWN, Vocabulary};

#[cfg(test)]
mod tests;
