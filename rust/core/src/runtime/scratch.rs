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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    /// Stands for buffers of this capacity.
    #[derive(Default)]
    struct Capacity(usize);

    impl Scratch for Capacity {
        fn slot() -> &'static LocalKey<Slot<Self>> {
            thread_local!(static SLOT: Slot<Capacity> = const { Slot::new(None) });
            &SLOT
        }

        fn capacity(&self) -> usize {
            self.0
        }
    }

    /// Leaves buffers of this capacity behind, and returns that of the ones that it found.
    fn exchange(capacity: usize) -> usize {
        Capacity::with(|buffers| Ok(std::mem::replace(&mut buffers.0, capacity))).unwrap()
    }

    #[test]
    fn buffers_are_kept_unless_they_grew_huge() {
        assert_eq!([KEPT_ITEMS, KEPT_ITEMS + 1, 0].map(exchange), [0, KEPT_ITEMS, 0]);
    }

    #[test]
    fn buffers_are_dropped_after_a_failure() {
        exchange(5);
        assert_eq!(Capacity::with::<()>(|_| Err(Error::Overflow)), Err(Error::Overflow));
        assert_eq!(exchange(0), 0);
    }

    #[test]
    fn a_nested_call_gets_buffers_of_its_own() {
        exchange(5);
        assert_eq!(Capacity::with(|outer| Ok([exchange(7), outer.0])), Ok([0, 5]));
    }
}
