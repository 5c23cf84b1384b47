//! Documents as the ids of their features: tokenized once, to be counted and scored many times.

use std::sync::Arc;

use crate::features::{BLOCK, Features};
use crate::key::fingerprint;
use crate::scratch;
use crate::tally::split;
use crate::text::Sink;
use crate::threads::Pulse;
use crate::vocabulary::{Members, UNKNOWN, Vocabulary};
use crate::{Analyzer, Document, Result, Threads};

/// The features of some documents, in order.
#[derive(Clone, Default)]
pub struct Corpus {
    ids: Arc<Ids>,
    /// Whether to leave out the second half of each document.
    halved: bool,
}

#[derive(Clone, Default)]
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

    /// Adds documents at the end.
    ///
    /// # Errors
    /// If a limit is passed, or on an interruption.
    pub fn append(&mut self, other: Self, threads: Threads) -> Result<()> {
        if self.len() == 0 {
            *self = other;
            return Ok(());
        }
        Arc::make_mut(&mut self.ids).append(Arc::unwrap_or_clone(other.ids), &mut threads.pulse())
    }

    /// For each document, a number that it shares only with those that have the same features, in
    /// any order. It holds for any corpus in this process.
    ///
    /// # Errors
    /// On an interruption.
    pub fn fingerprints(&self, threads: Threads) -> Result<Vec<i64>> {
        let ids = 0..self.vocabulary().id_limit() as u32;
        let features: Vec<_> = ids.map(|id| fingerprint(self.vocabulary().feature(id))).collect();
        let mut prints = vec![0; self.len()];
        threads.fill_rows(
            &mut prints,
            1,
            || self.size(),
            |rows, prints, pulse| {
                for (row, print) in rows.zip(prints) {
                    let ids = self.document(row);
                    *print = ids
                        .iter()
                        .fold(0_i64, |sum, &id| sum.wrapping_add_unsigned(features[id as usize]));
                    pulse.beat(ids.len())?;
                }
                Ok(())
            },
        )?;
        Ok(prints)
    }

    /// Of a corpus of word 1-grams and 2-grams, just the former: `n` of each `2n − 1` features.
    pub fn unigrams(&self) -> Self {
        Self { halved: true, ..self.clone() }
    }

    pub(crate) fn len(&self) -> usize {
        self.ids.ends.len()
    }

    /// The number of features in all documents.
    pub(crate) fn size(&self) -> usize {
        self.ids.ids.len()
    }

    pub(crate) fn into_vocabulary(self) -> Vocabulary {
        let mut vocabulary = Arc::unwrap_or_clone(self.ids).vocabulary;
        vocabulary.shrink_to_fit();
        vocabulary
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
