//! Working memory that a thread keeps from call to call, so that a small call allocates nothing.

use std::cell::Cell;
use std::thread::LocalKey;

use crate::Result;

/// Memory that grew past this many items, for one huge document, is given back after the call.
const KEPT_ITEMS: usize = 1 << 20;

/// Where a thread keeps its buffers between calls.
pub(crate) type Slot<T> = Cell<Option<Box<T>>>;

/// Some buffers, of which each thread has a set.
pub(crate) trait Scratch: Default + 'static {
    /// This thread's set.
    fn slot() -> &'static LocalKey<Slot<Self>>;

    /// The capacity of the buffer that grows with the length of a document.
    fn capacity(&self) -> usize;

    /// Lends this thread's set to `work`. It is dropped if `work` fails, which may leave it dirty.
    #[inline]
    fn with<T>(work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut buffers = Self::slot().take().unwrap_or_default();
        let result = work(&mut buffers)?;
        if buffers.capacity() <= KEPT_ITEMS {
            Self::slot().set(Some(buffers));
        }
        Ok(result)
    }
}
