//! Naive Bayes on raw text: tokenizing, counting and scoring on all cores.
//!
//! There is one way through:
//!
//! ```text
//! Document --Analyzer--> features --Counts::of--> Counts --Model::scorer--> Scorer
//! ```
//!
//! [`Counts`] are all that is learned. They add up exactly, so threads, batches and merged models
//! are one operation, [`Model::add`], and [`Model::subtract`] is its inverse. Smoothing, pruning and
//! class weights are a [`Recipe`], applied only when weights are derived. Classes are numbers here;
//! labels belong to the caller. The [`table`] module sums such scores over columns.
//!
//! ```
//! use std::sync::Arc;
//!
//! use nbfast_core::{Analyzer, Counts, Decider, Labels, Model, Output, TextOptions, Threads};
//!
//! let analyzer = Arc::new(Analyzer::new(TextOptions::default())?);
//! let documents = ["late parcel".into(), "refund invoice".into(), "refund charge".into()];
//! let labels = Labels { classes: &[1, 0, 0], class_count: 2, weights: None };
//! let threads = Threads::default();
//! let counts = Counts::of(&analyzer, &documents, labels, &Default::default(), threads)?;
//! let mut model = Model::from(counts);
//! let scorer = model.scorer(analyzer, Default::default(), Some(&[2.0, 1.0]), threads)?;
//!
//! let mut probabilities = [0.0; 2];
//! let asked = ["Parcel?".into()];
//! Decider::default().score(&scorer.on(&asked), Output::Probability, &mut probabilities, threads)?;
//! assert!((probabilities[1] - 0.5625).abs() < 1e-12);
//! # Ok::<(), nbfast_core::Error>(())
//! ```

mod arrays;
mod bag;
mod buffer;
mod cache;
mod corpus;
mod count;
mod counts;
mod decision;
mod document;
mod error;
mod features;
mod key;
mod labels;
mod left_out;
mod likelihood;
mod math;
pub mod matrix;
mod model;
#[cfg(target_os = "linux")]
mod pages;
mod pruning;
mod rows;
mod scorer;
mod scratch;
mod sorting;
pub mod table;
mod tally;
#[cfg(test)]
mod testing;
mod text;
mod threads;
mod variant;
mod vectorize;
mod vocabulary;
mod weighting;
mod weights;

pub use arrays::Arrays;
pub use corpus::Corpus;
pub use count::Count;
pub use counts::{ClassTotals, Counts};
pub use decision::{Batch, Calibration, Decider, Output};
pub use document::{Document, MAX_DOCUMENT_LENGTH};
pub use error::{Error, Result};
pub use labels::Labels;
pub use left_out::{Learned, LeftOut};
pub use likelihood::Recipe;
pub use model::Model;
#[cfg(target_os = "linux")]
pub use pages::HugePages;
pub use pruning::Pruning;
pub use scorer::Scorer;
pub use tally::{Counting, Idf};
pub use text::{Analyzer, Categories, StripAccents, TextOptions, Tokenizer, Unit, join_tokens};
pub use threads::Threads;
pub use variant::Variant;
pub use vectorize::{Bags, Csr, Lexicon, NO_COLUMN, Scaling};
pub use vocabulary::MAX_FEATURES;
pub use weighting::Weighting;
