//! The vector instructions to use.

use fearless_simd::Level;

/// The widest instruction set of the running CPU. Every vector loop dispatches on this.
#[inline(always)]
pub(crate) fn simd_level() -> Level {
    Level::new()
}
