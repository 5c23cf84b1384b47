//! The hashing mode: each feature is replaced by the name of its bucket.
//!
//! A bucket's name is its number in eight hexadecimal digits. To the rest of the crate that is a
//! word like any other, so only occupied buckets take memory and an empty one is an unknown word.

use std::num::NonZero;

use crate::buffer::Buffer;
use crate::features::{BLOCK, Features, PADDING, Span};

static NAMES: [Span; BLOCK] = {
    let mut spans = [[0; 2]; BLOCK];
    let mut index = 0;
    while index < BLOCK {
        spans[index] = [8 * index as u32, 8 * index as u32 + 8];
        index += 1;
    }
    spans
};

/// The buckets that scikit-learn's `HashingVectorizer` picks for a block of features.
pub(super) fn to_buckets<'a>(
    features: Features,
    buckets: NonZero<u32>,
    names: &'a mut Buffer<u8>,
) -> Features<'a> {
    names.clear();
    for feature in features.iter() {
        let hash = murmur3::murmur3_32_of_slice(feature, 0);
        names.extend(&hexadecimal(hash.cast_signed().unsigned_abs() % buckets));
    }
    Features { text: names.padded::<PADDING>(), spans: &NAMES[..features.spans.len()] }
}

#[inline(always)]
fn hexadecimal(number: u32) -> [u8; 8] {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let mut digits = u64::from(number);
    digits = (digits | digits << 16) & 0x0000_FFFF_0000_FFFF;
    digits = (digits | digits << 8) & 0x00FF_00FF_00FF_00FF;
    digits = (digits | digits << 4) & (0xF * ONES);
    let letters = (digits + 6 * ONES) >> 4 & ONES;
    (digits + u64::from(b'0') * ONES + letters * u64::from(b'a' - b'0' - 10)).to_be_bytes()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bucket_is_named_by_its_number() {
        for number in [0, 9, 10, 0x0123_4567, 0x89AB_CDEF, u32::MAX] {
            assert_eq!(super::hexadecimal(number), format!("{number:08x}").as_bytes());
        }
    }
}
