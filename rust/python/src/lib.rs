//! The Python binding: convert, release the GIL, map errors. `_native.pyi` documents the interface.

mod arrow;
mod arrow_values;
mod call;
mod cells;
mod engine;
mod input;
mod matrix;
mod scorer;
mod table;
mod vectorize;

use pyo3::prelude::*;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: nbfast_core::HugePages = nbfast_core::HugePages;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        arrow::ArrowReader,
        cells::Cells,
        engine::{Analyzer, Corpus, Counts, Idf},
        input::{Documents, factorize, join_tokens},
        matrix::{
            class_moments, column_maxima, count_matrix, log_odds, log_table, score_gaussians,
            score_linear,
        },
        scorer::Scorer,
        table::{TableScorer, count_table},
        vectorize::{Bags, Lexicon},
    };
}
