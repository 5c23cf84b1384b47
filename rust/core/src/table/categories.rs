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
    has_met_non_ascii: bool,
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
        if !self.has_met_non_ascii && !self.text.is_ascii() {
            self.has_met_non_ascii = true;
            self.fill(values);
        }
        u32::try_from(self.text.len()).or(Err(Error::DocumentTooLong))?;
        Ok((Features { text: self.text.padded::<PADDING>(), spans: &self.spans }, &self.positions))
    }

    #[inline(always)]
    fn fill(&mut self, values: &[Value]) {
        let Self { text, spans, positions, has_met_non_ascii } = self;
        text.clear();
        spans.clear();
        positions.clear();
        let (span_room, position_room) = (spans.room(BLOCK), positions.room(BLOCK));
        let mut count = 0;
        for (position, value) in (0..).zip(values) {
            let start = text.len();
            match *value {
                Value::Text(Document::Utf8(bytes) | Document::Latin1(bytes))
                    if !*has_met_non_ascii =>
                {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Document::{Latin1, Ucs2, Ucs4, Utf8};

    fn encoded(encoder: &mut CategoryEncoder, values: &[Value]) -> (Vec<String>, Vec<u32>) {
        let (features, positions) = encoder.encode(values).unwrap();
        let names = features.iter().map(|name| str::from_utf8(name).unwrap().to_owned());
        (names.collect(), positions.to_vec())
    }

    fn names(values: &[Value]) -> Vec<String> {
        encoded(&mut CategoryEncoder::default(), values).0
    }

    #[test]
    fn a_whole_number_is_its_digits_whatever_its_type() {
        let values = [Value::Integer(-12), Value::Float(-12.0), Value::Text("-12".into())];
        assert_eq!(names(&values), ["-12"; 3]);
        assert_eq!(names(&[-0.0, 1e20].map(Value::Float)), ["0", "100000000000000000000"]);
    }

    #[test]
    fn other_numbers_and_invalid_text_are_spelled_in_hexadecimal() {
        let values =
            [Value::Float(0.5), Value::Float(2_f64.powi(127)), Value::Text(Utf8(b"a\xFF"))];
        assert_eq!(names(&values), ["\x003fe0000000000000", "\x0047e0000000000000", "\0x61ff"]);
    }

    #[test]
    fn a_string_is_the_same_category_in_every_encoding() {
        let forms = [Utf8("é".as_bytes()), Latin1(b"\xE9"), Ucs2(&[0xE9]), Ucs4(&[0xE9])];
        assert_eq!(names(&forms.map(Value::Text)), ["é"; 4]);
    }

    #[test]
    fn missing_cells_are_skipped_and_a_block_leaves_nothing_to_the_next() {
        let encoder = &mut CategoryEncoder::default();
        encoded(encoder, &[Value::Text(Latin1(b"\xE9")); BLOCK]);
        let [nan, infinity] = [f64::NAN, f64::INFINITY].map(Value::Float);
        let values = [Value::Missing, Value::Text("".into()), nan, infinity, Value::Integer(1)];
        assert_eq!(encoded(encoder, &values), (vec!["".into(), "1".into()], vec![1, 4]));
    }
}
