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
use crate::features::BLOCK;
use crate::rows::Rows;
use crate::threads::Pulse;
use crate::vocabulary::{Members, UNKNOWN, Vocabulary};
use crate::weighting::tf_idf;
use crate::{
    Analyzer, ClassTotals, Count, Counts, Document, Labels, Pruning, Result, Threads, Weighting,
    scratch,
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
    /// For [`Weighting::TfIdf`], which takes two passes: what the first one found.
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
        let rows = u32::try_from(labels.classes.len()).expect("a batch has fewer than 2^32 rows");
        let by_class =
            Rows::group(labels.class_count, labels.classes.iter().copied().zip(0..rows))?;
        let order = by_class.items();
        // A share must also pay for being added to the others, which only large ones do.
        let count = threads.for_work(analyzer.work(documents) / 2).min(order.len().max(1));
        let tally = |share, pulse: &mut Pulse| {
            scratch::with(|scratch| {
                Tally::new(documents, labels, counting).run(analyzer, share, scratch, pulse)
            })
        };
        if count == 1 {
            return tally(order, &mut threads.pulse());
        }
        let mut shares = threads.run(count, split(order, documents, count), tally)?;
        while shares.len() > 1 {
            let pairs = shares.len() / 2;
            let mut rest = shares.into_iter();
            let tasks = std::iter::from_fn(|| Some((rest.next()?, rest.next())));
            shares = threads.run(pairs, tasks, |(mut left, right), pulse| {
                right.map_or(Ok(()), |right| left.add(&right, pulse, |_| {}))?;
                Ok(left)
            })?;
        }
        Ok(shares.pop().expect("there is at least one share"))
    }
}

/// Cuts `rows` into `count` shares with about as much text in each.
fn split<'a>(
    mut rows: &'a [u32],
    documents: &'a [Document],
    count: usize,
) -> impl Iterator<Item = &'a [u32]> + Send {
    let size = |&row: &u32| documents[row as usize].len() + 32;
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
    documents: &'a [Document<'a>],
    labels: Labels<'a>,
    counting: &'a Counting,
    vocabulary: Vocabulary,
    classes: Vec<ClassTotals>,
    features: Features,
    /// By id, for TF-IDF.
    idf: Vec<f64>,
    /// The cells of finished classes, with their feature ids.
    cells: Vec<(u32, Cell)>,
}

#[derive(Default)]
struct Features {
    /// By id.
    seen: Vec<Seen>,
    /// The ids that the current class has.
    in_class: Buffer<u32>,
}

impl Features {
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

impl<'a> Tally<'a> {
    fn new(documents: &'a [Document<'a>], labels: Labels<'a>, counting: &'a Counting) -> Self {
        Self {
            documents,
            labels,
            counting,
            vocabulary: Vocabulary::default(),
            classes: vec![ClassTotals::default(); labels.class_count],
            features: Features::default(),
            idf: Vec::new(),
            cells: Vec::new(),
        }
    }

    fn run(
        mut self,
        analyzer: &Analyzer,
        rows: &[u32],
        scratch: &mut scratch::Scratch,
        pulse: &mut Pulse,
    ) -> Result<Counts> {
        let (documents, Labels { classes, weights, .. }) = (self.documents, self.labels);
        let weight = |row: u32| weights.map_or(1.0, |weights| weights[row as usize]);
        let by_document = self.counting.frequencies || self.counting.weighting != Weighting::Count;
        let mut ids = [UNKNOWN; BLOCK];
        // The code units whose features are in the bag, which bounds its 32-bit counts.
        let mut bagged = 0;
        for (index, &row) in rows.iter().enumerate() {
            if let Some(&ahead) = rows.get(index + 2) {
                documents[ahead as usize].prefetch();
            }
            analyzer.analyze(documents[row as usize], &mut scratch.text, pulse, |features| {
                let ids = &mut ids[..features.spans.len()];
                self.vocabulary.intern_all(features, ids)?;
                scratch.bag.add(ids, self.vocabulary.id_limit());
                bagged += ids.len();
                if !by_document && bagged > 1 << 31 {
                    bagged = 0;
                    self.empty_bag(
                        &mut scratch.bag,
                        &mut scratch.counts,
                        &mut scratch.values,
                        classes[row as usize],
                        weight(row),
                    )?;
                }
                Ok(())
            })?;

            let class = classes[row as usize];
            let totals = &mut self.classes[class as usize];
            totals.documents += 1;
            totals.weight = totals.weight.plus(Count::from_f64(weight(row))?)?;
            let next = rows.get(index + 1).filter(|&&next| classes[next as usize] == class);
            if by_document || next.is_none_or(|&next| weight(next) != weight(row)) {
                bagged = 0;
                self.empty_bag(
                    &mut scratch.bag,
                    &mut scratch.counts,
                    &mut scratch.values,
                    class,
                    weight(row),
                )?;
            }
            if next.is_none() {
                self.finish_class(class);
            }
        }
        if scratch.bag.id_limit() > KEPT_BAG {
            scratch.bag = Bag::default();
        }
        self.finish()
    }

    /// Credits the contents of the bag to `class`.
    fn empty_bag(
        &mut self,
        bag: &mut Bag,
        counts: &mut Buffer<u32>,
        values: &mut Buffer<f64>,
        class: u32,
        weight: f64,
    ) -> Result<()> {
        self.features.seen.resize(self.vocabulary.id_limit(), Seen::default());
        let unit = Count::from_f64(weight)?;
        if let Weighting::TfIdf { sublinear } = self.counting.weighting {
            self.extend_idf();
            counts.clear();
            let (ids, scale) =
                tf_idf(bag, &self.idf, sublinear, values, |_, count| counts.push(count));
            let worth = |index: usize| {
                Ok((counts[index], Count::from_f64(values[index] * scale * weight)?))
            };
            return self.features.add(ids, worth, &mut self.classes[class as usize].mass);
        }
        let ids = bag.drain(counts, |_, count| count);
        let mass = &mut self.classes[class as usize].mass;
        match self.counting.weighting {
            Weighting::Binary => self.features.add(ids, |index| Ok((counts[index], unit)), mass),
            _ => self.features.add(
                ids,
                |index| Ok((counts[index], unit.times(counts[index])?)),
                mass,
            ),
        }
    }

    /// Looks up the IDF of the features that are new to this tally.
    fn extend_idf(&mut self) {
        let idf = self.counting.idf.as_ref().expect("TF-IDF is counted with an IDF");
        if self.idf.len() == self.vocabulary.id_limit() {
            return;
        }
        let new: Vec<u32> = (self.idf.len() as u32..self.vocabulary.id_limit() as u32).collect();
        let mut found = vec![UNKNOWN; new.len()];
        idf.corpus.vocabulary.find_all(Members(&self.vocabulary, &new), &mut found);
        self.idf.extend(found.iter().map(|&id| idf.values[id as usize]));
    }

    fn finish_class(&mut self, class: u32) {
        self.cells.reserve(self.features.in_class.len());
        for &id in self.features.in_class.iter() {
            let seen = &mut self.features.seen[id as usize];
            seen.in_class = 0;
            let count = std::mem::take(&mut seen.count);
            if count != Count::ZERO {
                self.cells.push((id, Cell { class, count }));
            }
        }
        self.features.in_class.clear();
    }

    fn finish(mut self) -> Result<Counts> {
        let seen = &mut self.features.seen;
        seen.resize(self.vocabulary.id_limit(), Seen::default());
        let occurrences: Vec<u64> = seen.iter().map(|seen| seen.occurrences).collect();
        Ok(Counts {
            cells: Rows::group(seen.len(), self.cells.iter().copied())?,
            frequencies: self
                .counting
                .frequencies
                .then(|| seen.iter().map(|seen| seen.frequency.into()).collect()),
            tokens: occurrences.iter().sum(),
            occurrences,
            vocabulary: self.vocabulary,
            classes: self.classes,
            forgotten: 0,
        })
    }
}
