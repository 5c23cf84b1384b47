//! Each thread's working memory, kept from call to call so that a small call allocates nothing.

use std::cell::Cell;

use crate::bag::Bag;
use crate::buffer::Buffer;
use crate::{Result, text, weights};

/// Memory that grew for a text longer than this is given back after the call.
const KEPT_TEXT: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Scratch {
    pub text: text::Scratch,
    pub sink: SinkScratch,
}

/// The part for whatever takes the features.
#[derive(Default)]
pub(crate) struct SinkScratch {
    pub weights: weights::Scratch,
    /// Empty between uses.
    pub bag: Bag,
    pub counts: Buffer<u32>,
    pub values: Buffer<f64>,
    pub scores: Buffer<f64>,
    pub carried: Buffer<f64>,
}

thread_local! {
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

/// Lends this thread's scratch to `work`. It is dropped if `work` fails, which may leave it dirty.
#[inline]
pub(crate) fn with<T>(work: impl FnOnce(&mut Scratch) -> Result<T>) -> Result<T> {
    let mut scratch = SCRATCH.take().unwrap_or_default();
    let result = work(&mut scratch)?;
    if scratch.text.size() <= KEPT_TEXT {
        SCRATCH.set(Some(scratch));
    }
    Ok(result)
}
