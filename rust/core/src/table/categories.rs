//! Categorical columns. A cell is a document of one feature, so its counts and weights are those of
//! multinomial text: `P(v | c) = (n[v][c] + α) / (Σ n[·][c] + αV)`.

use std::collections::HashMap;
use std::io::Write;

use super::column::{Column, Value, for_each_block};
use crate::Labels;
use crate::buffer::Buffer;
use crate::counts::Cell;
use crate::features::{BLOCK, Features, PADDING, Span};
use crate::rows::Rows;
use crate::text::encode;
use crate::threads::Pulse;
use crate::vocabulary::{UNKNOWN, Vocabulary};
use crate::{ClassTotals, Count, Counts, Document, Error, Result};

/// Spells the categories of a block as features.
#[derive(Default)]
pub(super) struct Speller {
    text: Buffer<u8>,
    spans: Buffer<Span>,
    /// For each span, the position in the block of its cell. Missing cells have no span.
    positions: Buffer<u32>,
    /// Whether it has met text outside ASCII, whose bytes cannot simply be copied.
    decodes: bool,
}

impl Speller {
    /// A string is itself, and a whole number its decimal digits. Any other number is a zero byte
    /// and its bits in hexadecimal, as languages do not agree on how to print it. Bytes that are not
    /// UTF-8 are a zero byte, `x` and their hexadecimal.
    pub fn spell(&mut self, values: &[Value]) -> Result<(Features<'_>, &[u32])> {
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
                Value::Text(document) => spell_text(document, text),
                Value::Integer(number) => {
                    text.extend(itoa::Buffer::new().format(number).as_bytes())
                }
                Value::Float(number) if number.is_finite() => spell_float(number, text),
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

/// The feature that each cell is counted as, or `None` where it is missing.
///
/// # Errors
/// If a cell is too long.
pub fn categories(column: &dyn Column, rows: usize) -> Result<Vec<Option<Vec<u8>>>> {
    let (mut speller, mut all) = (Speller::default(), vec![None; rows]);
    for_each_block(column, rows, &mut Pulse::uninterrupted(), |start, values| {
        let (features, positions) = speller.spell(values)?;
        for (feature, &position) in features.iter().zip(positions) {
            all[start + position as usize] = Some(feature.to_vec());
        }
        Ok(())
    })?;
    Ok(all)
}

#[inline(never)]
fn spell_text(document: Document, text: &mut Buffer<u8>) {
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
fn spell_float(number: f64, text: &mut Buffer<u8>) {
    if number.fract() == 0.0 && number.abs() < 2_f64.powi(127) {
        text.extend(itoa::Buffer::new().format(number as i128).as_bytes());
    } else {
        write!(text.room(17), "\0{:016x}", number.to_bits()).expect("it has this length");
        text.advance(17);
    }
}

/// Counts the cells that are not missing.
pub(super) fn count(column: &dyn Column, labels: Labels, pulse: &mut Pulse) -> Result<Counts> {
    let (mut vocabulary, mut speller) = (Vocabulary::default(), Speller::default());
    // By feature id and class: the rows, and the sum of their weights.
    let mut pairs = HashMap::<u64, (u64, Count), foldhash::fast::RandomState>::default();
    let mut ids = [UNKNOWN; BLOCK];
    for_each_block(column, labels.classes.len(), pulse, |start, values| {
        let (features, positions) = speller.spell(values)?;
        vocabulary.intern_all(features, &mut ids[..positions.len()])?;
        for (&id, &position) in ids.iter().zip(positions) {
            let (class, weight) = labels.get(start + position as usize);
            let (rows, count) = pairs.entry(u64::from(id) << 32 | u64::from(class)).or_default();
            (*rows, *count) = (*rows + 1, count.plus_within_total(weight));
        }
        Ok(())
    })?;

    let mut pairs: Vec<_> = pairs.into_iter().collect();
    pairs.sort_unstable_by_key(|&(pair, _)| pair);
    let mut occurrences = vec![0; vocabulary.id_limit()];
    let mut classes = vec![ClassTotals::default(); labels.class_count];
    let mut cells = Vec::with_capacity(pairs.len());
    for (pair, (rows, count)) in pairs {
        let (id, class) = ((pair >> 32) as u32, pair as u32);
        occurrences[id as usize] += rows;
        let totals = &mut classes[class as usize];
        *totals = totals.plus(ClassTotals { documents: rows, weight: count, mass: count })?;
        cells.extend((count != Count::ZERO).then_some((id, Cell { class, count })));
    }
    Ok(Counts {
        cells: Rows::group(occurrences.len(), cells.iter().copied())?,
        tokens: occurrences.iter().sum(),
        vocabulary,
        occurrences,
        frequencies: None,
        classes,
        forgotten: 0,
    })
}
