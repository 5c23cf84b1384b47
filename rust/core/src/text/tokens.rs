//! Turns the scan's runs of word bytes into tokens, where the two differ.

use super::normalize::Contents;
use super::rules::{Role, unicode_role};
use super::utf8::{character_at, encode};
use crate::runtime::Buffer;
use crate::text::Document;
use crate::vocabulary::{PADDING, Span, window};

/// Applies the minimum length, and the rules for marks, symbols and unspaced scripts, to `runs`.
/// The scan has already left out runs of one byte, if they are too short. `text` is padded.
#[inline]
pub(super) fn refine(
    text: &[u8],
    contents: Contents,
    min_length: usize,
    runs: &mut Buffer<Span>,
    spare: &mut Buffer<Span>,
) {
    if !contents.has_plain_words_only() {
        spare.clear();
        for &run in runs.iter() {
            split(text, run, contents.has_unspaced(), min_length, spare);
        }
        std::mem::swap(runs, spare);
    } else if min_length > if contents.is_ascii() { 2 } else { 1 } {
        runs.retain(|_, run| is_long_enough(text, run, min_length));
    }
}

#[inline(always)]
fn is_long_enough(text: &[u8], [start, end]: Span, min_length: usize) -> bool {
    let length = (end - start) as usize;
    let bytes = u128::from_le_bytes(*window(text, start));
    if min_length == 2 {
        // The width of the first character, by the top four bits of its first byte.
        return length as u64 > 0x4322_1111_1111_1111 >> (bytes as u8 >> 4 << 2) & 0xF;
    }
    if length > PADDING {
        let run = &text[start as usize..end as usize];
        return run.iter().filter(|&&byte| byte & 0xC0 != 0x80).nth(min_length - 1).is_some();
    }
    let continuations = bytes & !(bytes << 1) & u128::from_le_bytes([0x80; 16]);
    length - (continuations << (8 * (PADDING - length))).count_ones() as usize >= min_length
}

/// Splits one run, which has no separators, where its script changes and around each symbol.
#[inline]
fn split(
    text: &[u8],
    [start, end]: Span,
    may_be_unspaced: bool,
    min_length: usize,
    tokens: &mut Buffer<Span>,
) {
    let role_at = |at: u32| {
        let (code_point, width) = character_at(text, at as usize);
        (unicode_role(code_point), at + width as u32)
    };
    let mut at = start;
    while at < end {
        let first = at;
        let role;
        (role, at) = role_at(at);
        match role {
            Role::Mark | Role::Separator => {}
            Role::Symbol => tokens.push([first, at]),
            Role::Punctuation => return tokens.push([first, end]),
            Role::Word => {
                if !may_be_unspaced {
                    at = end;
                }
                while at < end
                    && let (Role::Word | Role::Mark, next) = role_at(at)
                {
                    at = next;
                }
                if is_long_enough(text, [first, at], min_length) {
                    tokens.push([first, at]);
                }
            }
            Role::Unspaced(size) => {
                // The starts of the last four characters, and how many the run has had.
                let (mut starts, mut count) = ([first; 4], 1_usize);
                let window_start =
                    |starts: [u32; 4], count: usize| starts[count.saturating_sub(size.into()) % 4];
                while at < end {
                    let (next_role, next) = role_at(at);
                    if next_role == role {
                        if count >= size.into() {
                            tokens.push([window_start(starts, count), at]);
                        }
                        starts[count % 4] = at;
                        count += 1;
                    } else if next_role != Role::Mark {
                        break;
                    }
                    at = next;
                }
                tokens.push([window_start(starts, count), at]);
            }
        }
    }
}

/// Calls `take` with the document that has these tokens, for the tokenizer `Given`.
pub fn join_tokens<T>(tokens: &[Document], take: impl FnOnce(&[u8]) -> T) -> T {
    let mut text = Buffer::default();
    text.room(tokens.iter().map(|token| token.bytes().len() + 1).sum());
    for &token in tokens {
        encode(token, &mut text);
        text.push(0xFF);
    }
    take(&text)
}

/// The tokens of a document for [`Tokenizer::Given`](super::Tokenizer::Given).
pub(super) fn given(text: &[u8], tokens: &mut Buffer<Span>) {
    tokens.clear();
    let mut start = 0;
    for (first, bytes) in (0..).step_by(64).zip(text.chunks(64)) {
        let mut ends = bytes.iter().rfold(0, |bits, &byte| bits << 1 | u64::from(byte == 0xFF));
        while ends != 0 {
            let end = first + ends.trailing_zeros();
            tokens.push([start, end]);
            (start, ends) = (end + 1, ends & (ends - 1));
        }
    }
}
