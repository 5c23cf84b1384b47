//! Turns the cells of a categorical column into features, one to a cell.

use std::io::Write;

use super::column::Value;
use crate::runtime::Buffer;
use crate::text::{Document, encode};
use crate::vocabulary::{BLOCK, Features, PADDING, Span};
use crate::{Error, Result};

/// Writes the categories of a block as UTF-8, which is the form that a vocabulary takes.
#[derive(Default)]
pub(crate) struct CategoryEncoder {
    text: Buffer<u8>,
    spans: Buffer<Span>,
    /// For each span, the position in the block of its cell. Missing cells have no span.
    positions: Buffer<u32>,
    /// Whether it has met text outside ASCII, whose bytes cannot simply be copied.
    decodes: bool,
}

impl CategoryEncoder {
    /// Returns the features, and the position among `values` of each.
    ///
    /// A string is itself, and a whole number its decimal digits. Any other number is a zero byte
    /// and its bits in hexadecimal, as languages do not agree on how to print it. Bytes that are not
    /// UTF-8 are a zero byte, `x` and their hexadecimal.
    pub fn encode(&mut self, values: &[Value]) -> Result<(Features<'_>, &[u32])> {
        // Checking the whole block for ASCII afterwards is much faster than checking each cell.
        self.fill(values);
        if !self.decodes && !self.text.is_ascii() {
            self.decodes = true;
            self.fill(values);
        }
        u32::try_from(self.text.len()).or(Err(Error::DocumentTooLong))?;
        Ok((Features { text: self.text.padded::<PADDING>(), spans: &self.spans }, &self.positions))
    }

    #[inline(always)]
    fn fill(&mut self, values: &[Value]) {
        let Self { text, spans, positions, decodes } = self;
        text.clear();
        spans.clear();
        positions.clear();
        let (span_room, position_room) = (spans.room(BLOCK), positions.room(BLOCK));
        let mut count = 0;
        for (position, value) in (0..).zip(values) {
            let start = text.len();
            match *value {
                Value::Text(Document::Utf8(bytes) | Document::Latin1(bytes)) if !*decodes => {
                    text.extend(bytes)
                }
                Value::Text(document) => encode_text(document, text),
                Value::Integer(number) => {
                    text.extend(itoa::Buffer::new().format(number).as_bytes())
                }
                Value::Float(number) if number.is_finite() => encode_float(number, text),
                Value::Float(_) | Value::Missing => continue,
            }
            (span_room[count], position_room[count]) =
                ([start as u32, text.len() as u32], position);
            count += 1;
        }
        spans.advance(count);
        positions.advance(count);
    }
}

#[inline(never)]
fn encode_text(document: Document, text: &mut Buffer<u8>) {
    match document {
        Document::Utf8(bytes) if str::from_utf8(bytes).is_err() => {
            text.extend(b"\0x");
            let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xF]);
            digits.for_each(|digit| text.push(b"0123456789abcdef"[usize::from(digit)]));
        }
        _ => encode(document, text),
    }
}

#[inline(never)]
fn encode_float(number: f64, text: &mut Buffer<u8>) {
    if number.fract() == 0.0 && number.abs() < 2_f64.powi(127) {
        text.extend(itoa::Buffer::new().format(number as i128).as_bytes());
    } else {
        write!(text.room(17), "\0{:016x}", number.to_bits()).expect("it has this length");
        text.advance(17);
    }
}
