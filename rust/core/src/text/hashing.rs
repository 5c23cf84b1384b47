//! The hashing mode: each feature is replaced by the name of its bucket.
//!
//! A bucket's name is its number in eight hexadecimal digits. To the rest of the crate that is a
//! word like any other, so only occupied buckets take memory and an empty one is an unknown word.

use std::num::NonZero;

use fearless_simd::dispatch;

use crate::runtime::{Buffer, simd_level};
use crate::vocabulary::{BLOCK, Features, PADDING, Positions, Span, window};

static NAMES: [Span; BLOCK] = {
    let mut spans = [[0; 2]; BLOCK];
    let mut index = 0;
    while index < BLOCK {
        spans[index] = [8 * index as u32, 8 * index as u32 + 8];
        index += 1;
    }
    spans
};

/// For each feature, twice the bucket that scikit-learn's `HashingVectorizer` picks, plus one if
/// it gives the feature a minus sign.
pub(crate) fn bucket(features: Features, buckets: NonZero<u32>, keys: &mut [u32]) {
    // All of a short feature's steps are taken, and those past its end ignored. With no branch,
    // many are hashed at once.
    dispatch!(simd_level(), _ => {
        for (features, keys) in features.blocks().zip(keys.chunks_mut(BLOCK)) {
            let (mut words, mut lengths) = ([[0; BLOCK]; 4], [0; BLOCK]);
            let mut long = Positions::default();
            for (at, &[start, end]) in (0..BLOCK).zip(features.spans) {
                let window = window(features.text, start).as_chunks().0;
                (0..4).for_each(|word| words[word][at] = u32::from_le_bytes(window[word]));
                lengths[at] = end - start;
                long.push_if(at, end - start > 16);
            }
            for (at, key) in (0..BLOCK).zip(&mut *keys) {
                *key = short_murmur([0, 1, 2, 3].map(|word| words[word][at]), lengths[at]);
            }
            long.iter().for_each(|at| keys[at] = murmur3::murmur3_32_of_slice(features.get(at), 0));
            let place = |hash: u32, bucket: u32| bucket << 1 | hash >> 31;
            let size = |hash: u32| hash.cast_signed().unsigned_abs();
            if buckets.is_power_of_two() {
                keys.iter_mut().for_each(|key| *key = place(*key, size(*key) & (buckets.get() - 1)));
            } else {
                keys.iter_mut().for_each(|key| *key = place(*key, size(*key) % buckets));
            }
        }
    })
}

/// MurmurHash3 of the first `length` bytes, up to 16, of `words`.
#[inline(always)]
fn short_murmur(words: [u32; 4], length: u32) -> u32 {
    let mut state = 0_u32;
    for (start, word) in [0, 4, 8, 12].into_iter().zip(words) {
        let bytes = length.saturating_sub(start).min(4);
        let word = if bytes == 4 { word } else { word & ((1 << (8 * (bytes & 3))) - 1) };
        state ^= word.wrapping_mul(0xCC9E_2D51).rotate_left(15).wrapping_mul(0x1B87_3593);
        let mixed = state.rotate_left(13).wrapping_mul(5).wrapping_add(0xE654_6B64);
        state = if bytes == 4 { mixed } else { state };
    }
    state ^= length;
    state = (state ^ state >> 16).wrapping_mul(0x85EB_CA6B);
    state = (state ^ state >> 13).wrapping_mul(0xC2B2_AE35);
    state ^ state >> 16
}

/// The names of the buckets of a block of features.
pub(super) fn to_buckets<'a>(
    features: Features,
    buckets: NonZero<u32>,
    names: &'a mut Buffer<u8>,
) -> Features<'a> {
    let keys = &mut [0; BLOCK][..features.spans.len()];
    bucket(features, buckets, keys);
    names.clear();
    let room = names.room(8 * keys.len()).as_chunks_mut().0;
    room.iter_mut().zip(&*keys).for_each(|(name, key)| *name = hexadecimal(key >> 1));
    names.advance(8 * keys.len());
    Features { text: names.padded::<PADDING>(), spans: &NAMES[..keys.len()] }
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
    fn a_short_feature_has_the_hash_that_the_library_gives() {
        let bytes = *b"na\xC3\xAFve bayes \xFF\0z";
        let words = std::array::from_fn(|at| u32::from_le_bytes(bytes.as_chunks().0[at]));
        for length in 0..=16 {
            let expected = murmur3::murmur3_32_of_slice(&bytes[..length], 0);
            assert_eq!(super::short_murmur(words, length as u32), expected);
        }
    }

    #[test]
    fn a_bucket_is_named_by_its_number() {
        for number in [0, 9, 10, 0x0123_4567, 0x89AB_CDEF, u32::MAX] {
            assert_eq!(super::hexadecimal(number), format!("{number:08x}").as_bytes());
        }
    }
}
