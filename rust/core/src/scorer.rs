//! Scores documents: straight from text to one sum per class, with no matrix in between.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use crate::decision::{best, log_priors};
use crate::features::{BLOCK, Features};
use crate::likelihood::Likelihood;
use crate::scratch::{self, Scratch, SinkScratch};
use crate::text::Sink;
use crate::threads::Pulse;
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
            let (documents, mut rows) = (&documents[rows], out.chunks_exact_mut(width));
            let each = |joint: &[f64]| write(joint, rows.next().expect("a row for each"));
            scratch::with(|scratch| self.joints(documents, whole, scratch, pulse, each))
        };
        threads.fill_rows(out, width, || self.work(documents), task)
    }

    /// Calls `each` with the joint log-probabilities of each document. Unless `whole`, they lack
    /// the term that all classes share.
    #[inline]
    pub(crate) fn joints(
        &self,
        documents: &[Document],
        whole: bool,
        scratch: &mut Scratch,
        pulse: &mut Pulse,
        each: impl FnMut(&[f64]),
    ) -> Result<()> {
        let likelihood = &*self.likelihood;
        let Scratch { text, sink: scratch } = scratch;
        scratch.scores.clear();
        scratch.scores.room(likelihood.weights.stride()).fill(0.0);
        scratch.scores.advance(likelihood.weights.stride());
        let shared = if whole { &likelihood.shared[..] } else { &[] };
        let mut sums =
            Sums { scorer: self, likelihood, scratch, shared, known: 0.0, shared_sum: 0.0, each };
        // Many classes make work that the analyzer, which keeps the pulse, knows nothing of.
        for documents in documents.chunks((1 << 20) / self.class_count() + 1) {
            self.analyzer.feed(documents.len(), |at| documents[at], text, pulse, &mut sums)?;
            pulse.beat(documents.len() * self.class_count())?;
        }
        Ok(())
    }
}

/// The sums over the features of the current document. Those by class are in `scratch.scores`.
struct Sums<'a, F> {
    scorer: &'a Scorer,
    likelihood: &'a Likelihood,
    scratch: &'a mut SinkScratch,
    /// Empty if it is not wanted.
    shared: &'a [f64],
    known: f64,
    shared_sum: f64,
    each: F,
}

impl<F: FnMut(&[f64])> Sink for Sums<'_, F> {
    #[inline]
    fn look_up(&mut self, features: Features, ids: &mut [u32]) -> Result<()> {
        self.scorer.counts.vocabulary.find_all(features, ids);
        if let Some(in_use) = &self.likelihood.in_use {
            ids.iter_mut().for_each(|id| *id *= u32::from(in_use[*id as usize]));
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, ids: &[u32]) -> Result<()> {
        if self.likelihood.recipe.weighting != Weighting::Count {
            self.scratch.bag.add(ids, self.scorer.counts.vocabulary.id_limit());
            return Ok(());
        }
        if self.known >= BLOCK as f64 {
            self.carry();
        }
        let SinkScratch { weights: lists, scores, .. } = self.scratch;
        self.known += f64::from(self.likelihood.weights.add_rows(ids, Ones, scores, lists));
        self.shared_sum += dot(self.shared, ids, Ones);
        Ok(())
    }

    #[inline]
    fn end_document(&mut self) -> Result<()> {
        let SinkScratch { weights: lists, bag, counts, values, scores, carried } = self.scratch;
        let Likelihood { weights, idf, per_token, recipe, .. } = self.likelihood;
        let (known, shared, scale) = match recipe.weighting {
            Weighting::Count => (take(&mut self.known), take(&mut self.shared_sum), 1.0),
            Weighting::Binary => {
                let ids = bag.drain(counts, |_, count| count);
                (
                    weights.add_rows(ids, Ones, scores, lists).into(),
                    dot(self.shared, ids, Ones),
                    1.0,
                )
            }
            Weighting::TfIdf { sublinear } => {
                let (ids, scale) = tf_idf(bag, idf, sublinear, values, |_, _| {});
                weights.add_rows(ids, &values[..], scores, lists);
                (values.iter().sum(), dot(self.shared, ids, &values[..]), scale)
            }
        };
        let joint = &mut scores[..per_token.len()];
        dispatch!(Level::new(), _ => {
            for (score, (per_token, offset)) in joint.iter_mut().zip(per_token.iter().zip(&self.scorer.offsets)) {
                *score = (*score + known * per_token + shared) * scale + offset;
            }
        });
        joint.iter_mut().zip(carried.iter()).for_each(|(score, carried)| *score += carried);
        (self.each)(joint);
        scores.fill(0.0);
        carried.clear();
        Ok(())
    }
}

impl<F> Sums<'_, F> {
    /// Moves the sums of a long document's latest tokens to `carried`. The weights and `per_token`
    /// nearly cancel, so summing each over the whole document would lose digits.
    fn carry(&mut self) {
        let (SinkScratch { scores, carried, .. }, known) =
            (&mut *self.scratch, take(&mut self.known));
        let per_token = &self.likelihood.per_token;
        if carried.is_empty() {
            per_token.iter().for_each(|_| carried.push(0.0));
        }
        for ((carried, sum), per_token) in carried.iter_mut().zip(scores.iter_mut()).zip(per_token)
        {
            *carried += take(sum) + known * per_token;
        }
    }
}

/// The sum of each id's term times its value, or zero if there are no `terms`.
#[inline(always)]
fn dot(terms: &[f64], ids: &[u32], values: impl Values) -> f64 {
    if terms.is_empty() {
        return 0.0;
    }
    ids.iter().enumerate().map(|(at, &id)| values.at(at) * terms[id as usize]).sum()
}
