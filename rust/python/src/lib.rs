//! The Python binding: convert, release the GIL, map errors. `_native.pyi` documents the interface.

mod arrow;
mod arrow_values;
mod call;
mod cells;
mod engine;
mod input;
mod scorer;
mod table;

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
        input::{Documents, factorize},
        scorer::Scorer,
        table::{TableScorer, count_table},
    };
}
