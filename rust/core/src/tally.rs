//! Counts labelled documents, on all cores.
//!
//! Documents are taken class by class. The loop over tokens then has no class in it: it bumps one
//! small counter per feature, and a (feature, class) cell is touched only when the class or the
//! sample weight changes. Each thread counts its share into a vocabulary of its own, and the
//! shares are added up in pairs.

use std::sync::Arc;

use crate::bag::Bag;
use crate::buffer::Buffer;
use crate::cache::prefetch_each;
use crate::counts::Cell;
use crate::features::{BLOCK, Features};
use crate::rows::Rows;
use crate::scratch::{self, Scratch, SinkScratch};
use crate::text::{self, DOCUMENT_LENGTH, Sink};
use crate::threads::Pulse;
use crate::vocabulary::{Members, UNKNOWN, Vocabulary};
use crate::{
    Analyzer, ClassTotals, Corpus, Count, Counts, Document, Labels, Pruning, Result, Threads,
    Weighting,
};

/// A bag that counting grew past this many ids is freed: most models never need one to predict.
const KEPT_BAG: usize = 1 << 15;

/// What to count.
#[derive(Clone, Default)]
pub struct Counting {
    /// What a feature is worth in a document.
    pub weighting: Weighting,
    /// Whether to count document frequencies, which TF-IDF and [`Pruning`] need.
    pub frequencies: bool,
    /// For [`Weighting::TfIdf`], which takes two passes: what the first one found. The first,
    /// with `None`, counts the features and no cells.
    pub idf: Option<Idf>,
}

/// The inverse document frequencies of a whole corpus.
#[derive(Clone)]
pub struct Idf {
    corpus: Arc<Counts>,
    /// By id in `corpus`. Zero for a pruned feature.
    values: Arc<[f64]>,
}

impl Idf {
    /// From counts that have document frequencies.
    pub fn new(corpus: Arc<Counts>, pruning: Pruning) -> Self {
        Self { values: corpus.idf(&pruning.kept(&corpus)).into(), corpus }
    }
}

impl Counts {
    /// Counts labelled documents. The result does not depend on their order or on the number of threads.
    ///
    /// # Errors
    /// If a limit is passed, or on an interruption.
    ///
    /// # Panics
    /// If documents and labels differ in number, or a class is out of range.
    pub fn of(
        analyzer: &Analyzer,
        documents: &[Document],
        labels: Labels,
        counting: &Counting,
        threads: Threads,
    ) -> Result<Self> {
        assert_eq!(documents.len(), labels.classes.len());
        let by_class = labels.by_class()?;
        let order = by_class.items();
        // A share must also pay for being added to the others, which only large ones do.
        let count = threads.for_work(analyzer.work(documents) / 2).min(order.len().max(1));
        let tally = |rows: &[u32], pulse: &mut Pulse| {
            Tally::run(Vocabulary::default(), rows, labels, counting, |tally, text| {
                analyzer.feed(rows.len(), |at| documents[rows[at] as usize], text, pulse, tally)
            })
        };
        if count == 1 {
            return tally(order, &mut threads.pulse());
        }
        let shares = threads.run(count, split(order, documents, count), tally)?;
        threads.reduce(shares, |left, right, pulse| left.add(&right, pulse, |_| {}))
    }

    /// [`of`](Self::of), for documents that are tokenized already.
    ///
    /// # Errors
    /// If a limit is passed, or on an interruption.
    pub fn of_corpus(
        corpus: &Corpus,
        labels: Labels,
        counting: &Counting,
        threads: Threads,
    ) -> Result<Self> {
        assert_eq!(corpus.len(), labels.classes.len());
        let (by_class, mut pulse) = (labels.by_class()?, threads.pulse());
        Tally::run(corpus.vocabulary().clone(), by_class.items(), labels, counting, |tally, _| {
            by_class.items().iter().try_for_each(|&row| {
                let ids = corpus.document(row as usize);
                ids.chunks(BLOCK).try_for_each(|block| tally.add(block))?;
                tally.end_document()?;
                pulse.beat(8 * ids.len() + DOCUMENT_LENGTH)
            })
        })
    }
}

/// Cuts `rows` into `count` shares with about as much text in each.
pub(crate) fn split<'a>(
    mut rows: &'a [u32],
    documents: &'a [Document],
    count: usize,
) -> impl Iterator<Item = &'a [u32]> + Send {
    let size = |&row: &u32| documents[row as usize].len() + DOCUMENT_LENGTH;
    let mut left: usize = rows.iter().map(size).sum();
    (1..=count).rev().map(move |shares| {
        let goal = left - left / shares;
        let mut taken = if shares == 1 { rows.len() } else { 0 };
        while taken < rows.len() && left > goal {
            left -= size(&rows[taken]);
            taken += 1;
        }
        rows.split_off(..taken).expect("no more than there are")
    })
}

/// What a tally knows of one feature.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Seen {
    /// Its count in the current class.
    count: Count,
    occurrences: u64,
    /// A batch has fewer than 2^32 documents.
    frequency: u32,
    /// Whether the current class has it.
    in_class: u32,
}

/// One thread's counts in the making.
struct Tally<'a> {
    /// The current document's row, and those to come.
    rows: &'a [u32],
    labels: Labels<'a>,
    counting: &'a Counting,
    scratch: &'a mut SinkScratch,
    /// The features in the bag, which bounds its 32-bit counts.
    bagged: usize,
    vocabulary: Vocabulary,
    classes: Vec<ClassTotals>,
    ledger: Ledger,
    /// By id, for TF-IDF.
    idf: Vec<f64>,
    /// The cells of finished classes, with their feature ids.
    cells: Vec<(u32, Cell)>,
}

/// The features' counts, as far as they have left the bag.
#[derive(Default)]
struct Ledger {
    /// By id.
    seen: Vec<Seen>,
    /// The ids that the current class has.
    in_class: Buffer<u32>,
}

impl Ledger {
    /// Notes one document, or one run of them, that has each of `ids`.
    #[inline(always)]
    fn add(
        &mut self,
        ids: &[u32],
        mut worth: impl FnMut(usize) -> Result<(u32, Count)>,
        mass: &mut Count,
    ) -> Result<()> {
        prefetch_each(&self.seen, ids);
        let room = self.in_class.room(ids.len());
        let (mut new, mut total) = (0, *mass);
        for (index, &id) in ids.iter().enumerate() {
            let (occurrences, count) = worth(index)?;
            total = total.plus(count)?;
            let seen = &mut self.seen[id as usize];
            seen.count = seen.count.plus_within_total(count);
            seen.occurrences += u64::from(occurrences);
            seen.frequency += 1;
            room[new] = id;
            new += 1 - std::mem::replace(&mut seen.in_class, 1) as usize;
        }
        self.in_class.advance(new);
        *mass = total;
        Ok(())
    }
}

impl Sink for Tally<'_> {
    #[inline]
    fn look_up(&mut self, features: Features, ids: &mut [u32]) -> Result<()> {
        self.vocabulary.intern_all(features, ids)
    }

    #[inline]
    fn add(&mut self, ids: &[u32]) -> Result<()> {
        self.scratch.bag.add(ids, self.vocabulary.id_limit());
        self.bagged += ids.len();
        if self.bagged > 1 << 31 && !self.by_document() { self.empty_bag() } else { Ok(()) }
    }

    #[inline]
    fn end_document(&mut self) -> Result<()> {
        let ((class, weight), next) =
            (self.label(0).expect("there is a current document"), self.label(1));
        let totals = &mut self.classes[class as usize];
        totals.documents += 1;
        totals.weight = totals.weight.plus(Count::from_f64(weight)?)?;
        if self.by_document() || next != Some((class, weight)) {
            self.empty_bag()?;
        }
        if next.is_none_or(|(next_class, _)| next_class != class) {
            self.finish_class(class);
        }
        self.rows = &self.rows[1..];
        Ok(())
    }
}

impl Tally<'_> {
    /// Counts the documents at `rows`, which are in order of class, as `feed` hands them over.
    fn run(
        vocabulary: Vocabulary,
        rows: &[u32],
        labels: Labels,
        counting: &Counting,
        feed: impl FnOnce(&mut Tally, &mut text::Scratch) -> Result<()>,
    ) -> Result<Counts> {
        scratch::with(|Scratch { text, sink: scratch }| {
            let mut tally = Tally {
                rows,
                labels,
                counting,
                scratch,
                bagged: 0,
                vocabulary,
                classes: vec![ClassTotals::default(); labels.class_count],
                ledger: Ledger::default(),
                idf: Vec::new(),
                cells: Vec::new(),
            };
            feed(&mut tally, text)?;
            tally.finish()
        })
    }

    /// The class and weight of a document to come, the current one being 0.
    #[inline]
    fn label(&self, ahead: usize) -> Option<(u32, f64)> {
        let row = *self.rows.get(ahead)? as usize;
        Some((self.labels.classes[row], self.labels.weights.map_or(1.0, |weights| weights[row])))
    }

    /// Whether the bag may hold only one document at a time.
    fn by_document(&self) -> bool {
        self.counting.frequencies || self.counting.weighting != Weighting::Count
    }

    /// Credits the contents of the bag to the class of the current document.
    fn empty_bag(&mut self) -> Result<()> {
        let (class, weight) = self.label(0).expect("there is a current document");
        self.bagged = 0;
        self.ledger.seen.resize(self.vocabulary.id_limit(), Seen::default());
        self.counting.idf.iter().for_each(|idf| self.extend_idf(idf));
        let SinkScratch { bag, counts, values, .. } = self.scratch;
        let (unit, mass) = (Count::from_f64(weight)?, &mut self.classes[class as usize].mass);
        if let (weighting @ Weighting::TfIdf { .. }, Some(_)) =
            (self.counting.weighting, &self.counting.idf)
        {
            let (ids, scale) = weighting.values(bag, &self.idf, counts, values);
            let worth = |index: usize| {
                Ok((counts[index], Count::from_f64(values[index] * scale * weight)?))
            };
            return self.ledger.add(ids, worth, mass);
        }
        let ids = bag.drain(counts, |_, count| count);
        match self.counting.weighting {
            Weighting::Binary => self.ledger.add(ids, |index| Ok((counts[index], unit)), mass),
            Weighting::TfIdf { .. } => {
                self.ledger.add(ids, |index| Ok((counts[index], Count::ZERO)), mass)
            }
            Weighting::Count => {
                self.ledger.add(ids, |index| Ok((counts[index], unit.times(counts[index])?)), mass)
            }
        }
    }

    /// Looks up the IDF of the features that are new to this tally.
    fn extend_idf(&mut self, idf: &Idf) {
        if self.idf.len() == self.vocabulary.id_limit() {
            return;
        }
        let new: Vec<u32> = (self.idf.len() as u32..self.vocabulary.id_limit() as u32).collect();
        let mut found = vec![UNKNOWN; new.len()];
        idf.corpus.vocabulary.find_all(Members(&self.vocabulary, &new), &mut found);
        self.idf.extend(found.iter().map(|&id| idf.values[id as usize]));
    }

    fn finish_class(&mut self, class: u32) {
        self.cells.reserve(self.ledger.in_class.len());
        for &id in self.ledger.in_class.iter() {
            let seen = &mut self.ledger.seen[id as usize];
            seen.in_class = 0;
            let count = std::mem::take(&mut seen.count);
            if count != Count::ZERO {
                self.cells.push((id, Cell { class, count }));
            }
        }
        self.ledger.in_class.clear();
    }

    fn finish(mut self) -> Result<Counts> {
        if self.scratch.bag.id_limit() > KEPT_BAG {
            self.scratch.bag = Bag::default();
        }
        let seen = &mut self.ledger.seen;
        seen.resize(self.vocabulary.id_limit(), Seen::default());
        let occurrences: Vec<u64> = seen.iter().map(|seen| seen.occurrences).collect();
        Ok(Counts {
            cells: Rows::group(seen.len(), self.cells.iter().copied())?,
            frequencies: self
                .counting
                .frequencies
                .then(|| seen.iter().map(|seen| seen.frequency.into()).collect()),
            tokens: occurrences.iter().sum(),
            forgotten: occurrences[1..].iter().filter(|&&count| count == 0).count(),
            occurrences,
            vocabulary: self.vocabulary,
            classes: self.classes,
        })
    }
}
