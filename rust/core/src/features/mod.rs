//! From the ids of a document's features to the values that are counted or scored.

mod bag;
mod corpus;
mod fingerprint;
mod weighting;

pub(crate) use bag::Bag;
pub use corpus::Corpus;
pub use fingerprint::fingerprint_texts;
pub use weighting::Weighting;
pub(crate) use weighting::{Bagged, SparseVector, euclidean_norm, idf, term_frequency};

#[cfg(test)]
mod tests;
