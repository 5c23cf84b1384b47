//! A learner: a linear support vector machine for each class against the rest.
//!
//! A term gives each row a vector over its ids, and these are what a scorer weighs. But an id may
//! stand for several features: a word for its subwords, or a narrow bin for the wider ones around
//! it. A [`Design`] expands the ids, [`solve`] learns a weight for each feature, and those are then
//! folded back into one weight for each id:
//!
//! ```text
//! score = (row × expansion) × feature weights = row × (expansion × feature weights)
//! ```

mod block;
mod design;
mod scaling;
mod solve;

pub use design::{Design, TermRows, Vectors};
pub use solve::{Candidate, Problem, Solution, Weights, solve};

#[cfg(test)]
mod tests;
