//! Feeds the features of many documents to whatever counts or scores them.
//!
//! A short document spends most of its time entering and leaving loops. So short ones are tokenized
//! and looked up together, as one text, and only their ids are handed on separately.

use super::{Analyzer, Scratch, Tokenizer, Unit, hashing};
use crate::features::{BLOCK, Features, PADDING};
use crate::threads::Pulse;
use crate::{Document, Result};

/// The code units in a group of short documents, at most. It makes about two blocks.
const GROUP_LENGTH: usize = 3072;
/// The code units that a document counts for beside its own.
pub(crate) const DOCUMENT_LENGTH: usize = 32;

/// Takes the features of one document after another.
pub(crate) trait Sink {
    /// Fills `ids`. The features may be those of several documents to come.
    fn look_up(&mut self, features: Features, ids: &mut [u32]) -> Result<()>;
    /// Takes the next block of the current document. Where blocks end depends on that one alone.
    fn add(&mut self, ids: &[u32]) -> Result<()>;
    fn end_document(&mut self) -> Result<()>;
}

impl Analyzer {
    /// Feeds `sink` the documents numbered below `count`.
    #[inline]
    pub(crate) fn feed<'a>(
        &self,
        count: usize,
        document: impl Fn(usize) -> Document<'a>,
        scratch: &mut Scratch,
        pulse: &mut Pulse,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let options = &self.options;
        // Stripping accents can leave capitals, which the scan of a group would lower-case.
        let can_group = options.unit == Unit::Word
            && *options.ngram_range.end() == 1
            && !matches!(options.tokenizer, Tokenizer::Given)
            && options.strip_accents.is_none()
            && options.buckets.is_none();
        let length = |at: usize| document(at).len() + DOCUMENT_LENGTH;
        let (mut start, mut prefetched) = (0, 1);
        while start < count {
            let (mut end, mut total) = (start + 1, length(start));
            while can_group && end < count && total + length(end) <= GROUP_LENGTH {
                (end, total) = (end + 1, total + length(end));
            }
            let ahead = count.min(2 * end - start + 1);
            (prefetched.max(end)..ahead).for_each(|at| document(at).prefetch());
            prefetched = prefetched.max(ahead);

            pulse.beat(total)?;
            if end == start + 1 {
                self.feed_one(document(start), scratch, pulse, sink)?;
            } else {
                self.feed_group((start..end).map(&document), scratch, sink)?;
            }
            start = end;
        }
        Ok(())
    }

    #[inline]
    fn feed_one(
        &self,
        document: Document,
        scratch: &mut Scratch,
        pulse: &mut Pulse,
        sink: &mut impl Sink,
    ) -> Result<()> {
        self.unhashed(document, &mut scratch.stages, |features| {
            let features = match self.options.buckets {
                None => features,
                Some(buckets) => hashing::to_buckets(features, buckets, &mut scratch.bucket_names),
            };
            let ids = scratch.ids.room(features.spans.len());
            sink.look_up(features, ids)?;
            sink.add(ids)?;
            pulse.beat(ids.len())
        })?;
        sink.end_document()
    }

    #[inline]
    fn feed_group<'a>(
        &self,
        documents: impl Iterator<Item = Document<'a>>,
        scratch: &mut Scratch,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let Scratch { stages, ids, .. } = scratch;
        self.tokenize(documents, stages)?;
        let (spans, ids) = (&stages.units[..], ids.room(stages.units.len()));
        sink.look_up(Features { text: stages.text.padded::<PADDING>(), spans }, ids)?;
        // Each end goes from an offset in the text to a number of tokens.
        for end in stages.ends.iter_mut() {
            *end = spans.partition_point(|&[start, _]| (start as usize) < *end);
        }
        let mut start = 0;
        for &end in stages.ends.iter() {
            ids[start..end].chunks(BLOCK).try_for_each(|block| sink.add(block))?;
            sink.end_document()?;
            start = end;
        }
        Ok(())
    }
}
