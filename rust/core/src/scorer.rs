//! Scores documents: straight from text to one sum per class, with no matrix in between.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use crate::buffer::Buffer;
use crate::decision::{best, log_priors};
use crate::features::BLOCK;
use crate::likelihood::Likelihood;
use crate::scratch::{self, Scratch};
use crate::threads::Pulse;
use crate::vocabulary::UNKNOWN;
use crate::weighting::tf_idf;
use crate::weights::{Ones, Values};
use crate::{Analyzer, Counts, Document, Output, Result, Threads, Weighting};

/// A model as it was at one moment, ready to classify. Later learning does not change it.
#[derive(Clone)]
pub struct Scorer {
    analyzer: Arc<Analyzer>,
    pub(crate) counts: Arc<Counts>,
    pub(crate) likelihood: Arc<Likelihood>,
    /// By class: the log prior and the likelihood's constant.
    offsets: Vec<f64>,
}

/// The sums over a document's features that do not depend on the class.
#[derive(Default)]
struct Totals {
    known: f64,
    shared: f64,
}

impl Scorer {
    pub(crate) fn new(
        analyzer: Arc<Analyzer>,
        counts: Arc<Counts>,
        likelihood: Arc<Likelihood>,
        priors: Option<&[f64]>,
    ) -> Self {
        let mut offsets = likelihood.constant.clone();
        if let Some(priors) = priors {
            assert_eq!(priors.len(), offsets.len(), "a prior for each class");
            offsets.iter_mut().zip(log_priors(priors)).for_each(|(offset, prior)| *offset += prior);
        }
        Self { analyzer, counts, likelihood, offsets }
    }

    /// The number of classes.
    pub fn class_count(&self) -> usize {
        self.offsets.len()
    }

    /// Roughly the nanoseconds that `documents` take.
    pub fn work(&self, documents: &[Document]) -> usize {
        self.analyzer.work(documents) + documents.len() * self.class_count()
    }

    /// Puts the likeliest class of each document in `classes`. Ties go to the first.
    ///
    /// # Errors
    /// If a document is too long, or on an interruption.
    pub fn predict(
        &self,
        documents: &[Document],
        classes: &mut [u32],
        threads: Threads,
    ) -> Result<()> {
        self.run(documents, classes, 1, false, threads, |scores, class| {
            class[0] = best(scores) as u32
        })
    }

    /// Fills `scores` with a row per document and a column per class.
    ///
    /// # Errors
    /// If a document is too long, or on an interruption.
    pub fn score(
        &self,
        documents: &[Document],
        output: Output,
        scores: &mut [f64],
        threads: Threads,
    ) -> Result<()> {
        let whole = output == Output::Joint;
        self.run(documents, scores, self.class_count(), whole, threads, |joint, row| {
            output.write(joint, row)
        })
    }

    fn run<T: Send>(
        &self,
        documents: &[Document],
        out: &mut [T],
        width: usize,
        whole: bool,
        threads: Threads,
        write: impl Fn(&[f64], &mut [T]) + Sync,
    ) -> Result<()> {
        assert_eq!(out.len(), documents.len() * width, "a row of output for each document");
        let task = |rows: Range<usize>, out: &mut [T], pulse: &mut Pulse| {
            let documents = &documents[rows];
            scratch::with(|scratch| {
                for (index, row) in out.chunks_exact_mut(width).enumerate() {
                    if let Some(ahead) = documents.get(index + 2) {
                        ahead.prefetch();
                    }
                    write(self.joint(documents[index], whole, scratch, pulse)?, row);
                    pulse.beat(self.class_count())?;
                }
                Ok(())
            })
        };
        threads.fill_rows(out, width, || self.work(documents), task)
    }

    /// The joint log-probabilities of a document. Unless `whole`, they lack the term that all
    /// classes share.
    #[inline]
    pub(crate) fn joint<'a>(
        &self,
        document: Document,
        whole: bool,
        scratch: &'a mut Scratch,
        pulse: &mut Pulse,
    ) -> Result<&'a [f64]> {
        let Scratch { text, weights: lists, bag, ids, counts, values, scores, carried } = scratch;
        let (vocabulary, likelihood) = (&self.counts.vocabulary, &*self.likelihood);
        let (weights, weighting) = (&likelihood.weights, likelihood.recipe.weighting);
        let shared = if whole { &likelihood.shared[..] } else { &[] };
        let scores = scores.room(weights.stride());
        scores.fill(0.0);
        carried.clear();
        let mut totals = Totals::default();

        self.analyzer.analyze(document, text, pulse, |features| {
            let ids = ids.room(features.spans.len());
            vocabulary.find_all(features, ids);
            if let Some(in_use) = &likelihood.in_use {
                ids.iter_mut().for_each(|id| *id *= u32::from(in_use[*id as usize]));
            }
            if weighting == Weighting::Count {
                if totals.known >= BLOCK as f64 {
                    carry(scores, take(&mut totals.known), &likelihood.per_token, carried);
                }
                weights.add_rows(ids, Ones, scores, lists);
                totals.known +=
                    f64::from(ids.iter().map(|&id| u32::from(id != UNKNOWN)).sum::<u32>());
                totals.add_shared(shared, ids, Ones);
            } else {
                bag.add(ids, vocabulary.id_limit());
            }
            Ok(())
        })?;

        let mut scale = 1.0;
        match weighting {
            Weighting::Count => {}
            Weighting::Binary => {
                let ids = bag.drain(counts, |_, count| count);
                weights.add_rows(ids, Ones, scores, lists);
                totals.known = ids.len() as f64;
                totals.add_shared(shared, ids, Ones);
            }
            Weighting::TfIdf { sublinear } => {
                let ids;
                (ids, scale) = tf_idf(bag, &likelihood.idf, sublinear, values, |_, _| {});
                weights.add_rows(ids, &values[..], scores, lists);
                totals.known = values.iter().sum();
                totals.add_shared(shared, ids, &values[..]);
            }
        }
        let scores = &mut scores[..self.class_count()];
        let terms = likelihood.per_token.iter().zip(&self.offsets);
        let finish = std::convert::identity(
            #[inline(always)]
            || {
                for (score, (per_token, offset)) in scores.iter_mut().zip(terms) {
                    *score = (*score + totals.known * per_token + totals.shared) * scale + offset;
                }
            },
        );
        dispatch!(Level::new(), _ => finish());
        scores.iter_mut().zip(carried.iter()).for_each(|(score, carried)| *score += carried);
        Ok(scores)
    }
}

/// Moves the sums of a long document's latest tokens to `carried`. The weights and `per_token`
/// nearly cancel, so summing each over the whole document would lose digits.
fn carry(sums: &mut [f64], known: f64, per_token: &[f64], carried: &mut Buffer<f64>) {
    if carried.is_empty() {
        per_token.iter().for_each(|_| carried.push(0.0));
    }
    for ((carried, sum), per_token) in carried.iter_mut().zip(sums).zip(per_token) {
        *carried += take(sum) + known * per_token;
    }
}

impl Totals {
    #[inline(always)]
    fn add_shared(&mut self, shared: &[f64], ids: &[u32], values: impl Values) {
        if !shared.is_empty() {
            self.shared += ids
                .iter()
                .enumerate()
                .map(|(at, &id)| values.at(at) * shared[id as usize])
                .sum::<f64>();
        }
    }
}
