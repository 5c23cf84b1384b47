//! Scores documents: straight from text to one sum per class, with no matrix in between.

use std::collections::HashMap;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use crate::decision::{Evidence, Needs, log_priors};
use crate::features::{BLOCK, Features};
use crate::likelihood::Likelihood;
use crate::scratch::{self, Scratch, SinkScratch};
use crate::text::Sink;
use crate::threads::Pulse;
use crate::vocabulary::{Members, Queries, UNKNOWN};
use crate::weighting::tf_idf;
use crate::weights::{Ones, Values};
use crate::{Analyzer, Batch, Corpus, Counts, Document, Result, Threads, Weighting};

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

    /// `documents`, for a [`Decider`](crate::Decider).
    #[inline]
    pub fn on<'a>(&'a self, documents: &'a [Document]) -> impl Batch {
        Texts { scorer: self, documents }
    }

    /// For each feature of `document`, in order, what it adds to the score of the `first` class
    /// over that of the `second`. `None` for one that is unknown.
    ///
    /// # Errors
    /// If the document is too long, or on an interruption.
    pub fn contributions(
        &self,
        document: Document,
        [first, second]: [usize; 2],
        threads: Threads,
    ) -> Result<Vec<Option<f64>>> {
        let corpus = Corpus::of(&self.analyzer, &[document], threads)?;
        let Likelihood { weights, idf, per_token, recipe, .. } = &*self.likelihood;
        let theirs = corpus.document(0);
        let mut ids = vec![UNKNOWN; theirs.len()];
        self.find(Members(corpus.vocabulary(), theirs), &mut ids);
        // The occurrences of a feature share its value.
        let mut shares = HashMap::from([(UNKNOWN, None)]);
        scratch::with(
            |Scratch { sink: SinkScratch { bag, counts, values, weights: lists, .. }, .. }| {
                bag.add(&ids, self.counts.vocabulary.id_limit());
                let (distinct, scale) = recipe.weighting.values(bag, idf, counts, values);
                for ((&id, &count), value) in distinct.iter().zip(counts.iter()).zip(values.iter())
                {
                    let mut row = vec![0.0; weights.stride()];
                    weights.add_rows(&[id], Ones, &mut row, lists);
                    let odds = (row[first] + per_token[first]) - (row[second] + per_token[second]);
                    shares.insert(id, Some(odds * value * scale / f64::from(count)));
                }
                Ok(())
            },
        )?;
        Ok(ids.iter().map(|id| shares[id]).collect())
    }

    /// Fills `ids` with those of the features in use.
    #[inline]
    fn find(&self, queries: impl Queries, ids: &mut [u32]) {
        self.counts.vocabulary.find_all(queries, ids);
        if let Some(in_use) = &self.likelihood.in_use {
            ids.iter_mut().for_each(|id| *id *= u32::from(in_use[*id as usize]));
        }
    }

    /// Calls `each` with the joint log-probabilities of each document.
    #[inline]
    pub(crate) fn joints(
        &self,
        documents: &[Document],
        needs: Needs,
        scratch: &mut Scratch,
        pulse: &mut Pulse,
        each: impl FnMut(&mut [f64], Evidence),
    ) -> Result<()> {
        let likelihood = &*self.likelihood;
        let Scratch { text, sink: scratch } = scratch;
        scratch.scores.clear();
        scratch.scores.room(likelihood.weights.stride()).fill(0.0);
        scratch.scores.advance(likelihood.weights.stride());
        let mut sums = Sums {
            scorer: self,
            likelihood,
            scratch,
            shared: if needs.shared { &likelihood.shared[..] } else { &[] },
            known: 0.0,
            shared_sum: 0.0,
            seen: needs.evidence.then_some([0; 2]),
            each,
        };
        // Many classes make work that the analyzer, which keeps the pulse, knows nothing of.
        for documents in documents.chunks((1 << 20) / self.class_count() + 1) {
            self.analyzer.feed(documents.len(), |at| documents[at], text, pulse, &mut sums)?;
            pulse.beat(documents.len() * self.class_count())?;
        }
        Ok(())
    }
}

struct Texts<'a> {
    scorer: &'a Scorer,
    documents: &'a [Document<'a>],
}

impl Batch for Texts<'_> {
    #[inline]
    fn shape(&self) -> (usize, usize) {
        (self.documents.len(), self.scorer.class_count())
    }

    fn work(&self) -> usize {
        self.scorer.analyzer.work(self.documents) + self.documents.len() * self.scorer.class_count()
    }

    #[inline]
    fn joints(
        &self,
        rows: Range<usize>,
        needs: Needs,
        pulse: &mut Pulse,
        each: impl FnMut(&mut [f64], Evidence),
    ) -> Result<()> {
        scratch::with(|scratch| {
            self.scorer.joints(&self.documents[rows], needs, scratch, pulse, each)
        })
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
    /// The number of known features and of all, if they are wanted.
    seen: Option<[usize; 2]>,
    each: F,
}

impl<F: FnMut(&mut [f64], Evidence)> Sink for Sums<'_, F> {
    #[inline]
    fn look_up(&mut self, features: Features, ids: &mut [u32]) -> Result<()> {
        self.scorer.find(features, ids);
        Ok(())
    }

    #[inline]
    fn add(&mut self, ids: &[u32]) -> Result<()> {
        if let Some([known, all]) = &mut self.seen {
            *known += ids.iter().map(|&id| u32::from(id != UNKNOWN)).sum::<u32>() as usize;
            *all += ids.len();
        }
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
        let evidence = self.seen.as_mut().map(take).map(|[known, all]| Evidence {
            known: known as f64,
            coverage: known as f64 / all.max(1) as f64,
        });
        (self.each)(joint, evidence.unwrap_or_default());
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
