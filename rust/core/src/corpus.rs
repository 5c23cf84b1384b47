//! Documents as the ids of their features: tokenized once, to be counted and scored many times.

use std::sync::Arc;

use crate::features::{BLOCK, Features};
use crate::scratch;
use crate::tally::split;
use crate::text::Sink;
use crate::threads::Pulse;
use crate::vocabulary::{Members, UNKNOWN, Vocabulary};
use crate::{Analyzer, Document, Result, Threads};

/// The features of some documents, in order.
#[derive(Clone)]
pub struct Corpus {
    ids: Arc<Ids>,
    /// Whether to leave out the second half of each document.
    halved: bool,
}

#[derive(Default)]
struct Ids {
    vocabulary: Vocabulary,
    ids: Vec<u32>,
    /// By document.
    ends: Vec<usize>,
}

impl Sink for Ids {
    #[inline]
    fn look_up(&mut self, features: Features, ids: &mut [u32]) -> Result<()> {
        self.vocabulary.intern_all(features, ids)
    }

    #[inline]
    fn add(&mut self, ids: &[u32]) -> Result<()> {
        self.ids.extend_from_slice(ids);
        Ok(())
    }

    #[inline]
    fn end_document(&mut self) -> Result<()> {
        self.ends.push(self.ids.len());
        Ok(())
    }
}

impl Ids {
    fn append(&mut self, other: Self, pulse: &mut Pulse) -> Result<()> {
        let theirs: Vec<u32> = (0..other.vocabulary.id_limit() as u32).collect();
        let mut ours = vec![UNKNOWN; theirs.len()];
        for (theirs, ours) in theirs[1..].chunks(BLOCK).zip(ours[1..].chunks_mut(BLOCK)) {
            self.vocabulary.intern_all(Members(&other.vocabulary, theirs), ours)?;
            pulse.beat(16 * BLOCK)?;
        }
        self.ends.extend(other.ends.iter().map(|end| end + self.ids.len()));
        self.ids.extend(other.ids.iter().map(|&id| ours[id as usize]));
        Ok(())
    }
}

impl Corpus {
    /// Tokenizes `documents`.
    ///
    /// # Errors
    /// If a limit is passed, or on an interruption.
    pub fn of(analyzer: &Analyzer, documents: &[Document], threads: Threads) -> Result<Self> {
        let rows: Vec<u32> = (0..documents.len() as u32).collect();
        let count = threads.for_work(analyzer.work(documents) / 2).min(rows.len().max(1));
        let shares = threads.run(count, split(&rows, documents, count), |rows, pulse| {
            let (mut ids, document) = (Ids::default(), |at| documents[rows[at] as usize]);
            scratch::with(|scratch| {
                analyzer.feed(rows.len(), document, &mut scratch.text, pulse, &mut ids)
            })?;
            Ok(ids)
        })?;
        Ok(Self { ids: Arc::new(threads.reduce(shares, Ids::append)?), halved: false })
    }

    /// Of a corpus of word 1-grams and 2-grams, just the former: `n` of each `2n − 1` features.
    pub fn unigrams(&self) -> Self {
        Self { halved: true, ..self.clone() }
    }

    pub(crate) fn len(&self) -> usize {
        self.ids.ends.len()
    }

    pub(crate) fn vocabulary(&self) -> &Vocabulary {
        &self.ids.vocabulary
    }

    #[inline]
    pub(crate) fn document(&self, row: usize) -> &[u32] {
        let Ids { ids, ends, .. } = &*self.ids;
        let all = &ids[row.checked_sub(1).map_or(0, |before| ends[before])..ends[row]];
        if self.halved { &all[..all.len().div_ceil(2)] } else { all }
    }
}
