//! An allocator that puts large blocks on huge pages.
//!
//! Touching fresh memory costs about 400 µs a megabyte in 4 KiB pages and 25 µs in huge ones, and
//! training touches tens of megabytes once. Large blocks also go straight back to the system when
//! freed, so a model costs the process what it holds and not what its training needed.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

const HUGE_PAGE: usize = 2 << 20;
/// From here up, one huge page is cheaper than the small pages that the block would touch.
const LARGE: usize = 256 << 10;
/// A multiple of every size of small page.
const PAGE: usize = 64 << 10;

/// The system allocator, but for large blocks. Install it with `#[global_allocator]`.
pub struct HugePages;

fn is_large(size: usize, align: usize) -> bool {
    size >= LARGE && align <= 4096
}

fn mapped_size(size: usize) -> usize {
    size.next_multiple_of(HUGE_PAGE)
}

/// Maps zeroed memory for a block. Linux aligns a mapping of whole huge pages to them.
fn map(size: usize) -> *mut u8 {
    let (protection, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping overlaps nothing, and advice does not change its contents.
    unsafe {
        let block = libc::mmap(null_mut(), mapped_size(size), protection, flags, -1, 0);
        if block == libc::MAP_FAILED {
            return null_mut();
        }
        libc::madvise(block, mapped_size(size), libc::MADV_HUGEPAGE);
        block.cast()
    }
}

// SAFETY: a block's layout alone says who owns it. A large one is a page-aligned mapping of
// `mapped_size` bytes, and all others are the system allocator's.
unsafe impl GlobalAlloc for HugePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_large(layout.size(), layout.align()) {
            map(layout.size())
        } else {
            // SAFETY: the caller's promises are passed on.
            unsafe { System.alloc(layout) }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_large(layout.size(), layout.align()) {
            map(layout.size())
        } else {
            // SAFETY: the caller's promises are passed on.
            unsafe { System.alloc_zeroed(layout) }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from this allocator with this layout.
        unsafe {
            if is_large(layout.size(), layout.align()) {
                libc::munmap(block.cast(), mapped_size(layout.size()));
            } else {
                System.dealloc(block, layout);
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let (old, align) = (layout.size(), layout.align());
        // SAFETY: the block came from this allocator with this layout, and `size` is valid with its
        // alignment. The pages given back lie past the block's new end and within its mapping.
        unsafe {
            match (is_large(old, align), is_large(size, align)) {
                (false, false) => System.realloc(block, layout, size),
                (true, true) => {
                    let moved = libc::mremap(
                        block.cast(),
                        mapped_size(old),
                        mapped_size(size),
                        libc::MREMAP_MAYMOVE,
                    );
                    if moved == libc::MAP_FAILED {
                        return null_mut();
                    }
                    if size < old {
                        let used = size.next_multiple_of(PAGE);
                        libc::madvise(
                            moved.byte_add(used),
                            mapped_size(size) - used,
                            libc::MADV_DONTNEED,
                        );
                    }
                    moved.cast()
                }
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, align));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, old.min(size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[global_allocator]
    static ALLOCATOR: super::HugePages = super::HugePages;

    #[test]
    fn contents_survive_growing_and_shrinking_across_the_threshold() {
        let mut numbers: Vec<u32> = (0..10).collect();
        for length in [100_000, 3_000_000, 700_001, 65_536, 5, 600_000] {
            numbers.truncate(length);
            numbers.extend(numbers.len() as u32..length as u32);
            numbers.shrink_to_fit();
            assert!(numbers.iter().copied().eq(0..length as u32));
        }
    }
}
