//! From the ids of a document's features to the values that are counted or scored.

mod bag;
mod corpus;
mod dictionary;
mod encoding;
mod fingerprint;
mod lengths;
mod phrases;
mod sparse;
mod weighting;

pub(crate) use bag::Bag;
pub use corpus::Corpus;
pub use dictionary::Dictionary;
pub(crate) use dictionary::ReadBuffers;
pub use encoding::{DictionaryOptions, Encoding};
pub use fingerprint::fingerprint_texts;
pub use lengths::Lengths;
pub(crate) use lengths::VectorBuffers;
pub use phrases::EDGE;
pub use sparse::{Item, SparseRows};
pub use weighting::Weighting;
pub(crate) use weighting::{Bagged, SparseVector, euclidean_norm, idf, term_frequency};

#[cfg(test)]
mod tests;
