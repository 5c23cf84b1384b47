//! The Python binding: convert, release the GIL, map errors. `_native.pyi` documents the interface.

mod arrow;
mod call;
mod engine;
mod input;

use pyo3::prelude::*;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: nbfast_core::HugePages = nbfast_core::HugePages;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        arrow::ArrowReader,
        engine::{Analyzer, Counts, Idf, Scorer},
        input::{Documents, factorize},
    };
}
