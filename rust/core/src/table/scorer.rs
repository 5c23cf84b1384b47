//! Scores the rows of a table: the prior, plus a term for each column.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::categories::Speller;
use super::column::{CELL_WORK, Column, Value};
use crate::decision::{best, log_priors};
use crate::features::BLOCK;
use crate::scratch::{self, Scratch};
use crate::threads::Pulse;
use crate::vocabulary::UNKNOWN;
use crate::weights::{Entry, Weights, stride};
use crate::{Output, Result, Scorer, Threads};

/// The most scores in a block of rows, so that they stay in the cache from column to column.
const BLOCK_SCORES: usize = 1 << 14;
/// A text cell's work is not known until it is read. This is that of a short sentence.
const TEXT_WORK: usize = 200;
/// The most that a squared distance counts for, so that any number of columns sum to a float.
const MAX_SQUARE: f64 = 1e250;

/// One column's log-likelihood.
#[derive(Clone)]
pub struct Term(Shape);

#[derive(Clone)]
enum Shape {
    /// By class: the mean, `1 / σ`, and the log density at the mean.
    Gaussian(Vec<[f64; 3]>),
    /// The row of interval `i` has id `i + 1`.
    Density {
        edges: Box<Edges>,
        weights: Weights,
    },
    Categorical(Scorer),
    Text(Scorer),
}

impl Term {
    /// A normal distribution for each class. The deviations are above zero.
    pub fn gaussian(means: &[f64], deviations: &[f64]) -> Self {
        let peak = |deviation: f64| -deviation.ln() - 0.5 * std::f64::consts::TAU.ln();
        let classes = means.iter().zip(deviations);
        Self(Shape::Gaussian(
            classes.map(|(&mean, &deviation)| [mean, 1.0 / deviation, peak(deviation)]).collect(),
        ))
    }

    /// A density that is constant between ascending `edges`, fewer than 256, that each start an interval.
    /// `log_densities` has a row per interval and a column per class.
    pub fn density(edges: &[f64], log_densities: &[f64]) -> Self {
        let classes = log_densities.len() / (edges.len() + 1);
        let mut weights = Weights::new(classes, edges.len() + 2);
        for (id, row) in (1..).zip(log_densities.chunks_exact(classes)) {
            weights.set(
                id,
                row.iter()
                    .enumerate()
                    .map(|(class, &weight)| Entry { class: class as u32, weight }),
            );
        }
        Self(Shape::Density { edges: Box::new(Edges::new(edges)), weights })
    }

    /// From the counts of a categorical column, as a multinomial scorer with no prior.
    pub fn categorical(scorer: Scorer) -> Self {
        Self(Shape::Categorical(scorer))
    }

    /// From the counts of a text column, as a scorer with no prior.
    pub fn text(scorer: Scorer) -> Self {
        Self(Shape::Text(scorer))
    }

    /// Adds to each row of `scores` the log-likelihood of its cell.
    fn add(
        &self,
        values: &[Value],
        scores: &mut [f64],
        whole: bool,
        speller: &mut Speller,
        scratch: &mut Scratch,
        pulse: &mut Pulse,
    ) -> Result<()> {
        let rows = scores.chunks_exact_mut(scores.len() / values.len()).zip(values);
        match &self.0 {
            Shape::Gaussian(classes) => {
                for (row, value) in rows {
                    let Some(number) = value.number() else { continue };
                    for (score, [mean, scale, peak]) in row.iter_mut().zip(classes) {
                        *score += peak - 0.5 * ((number - mean) * scale).powi(2).min(MAX_SQUARE);
                    }
                }
            }
            Shape::Density { edges, weights } => {
                let ids = &mut [UNKNOWN; BLOCK][..values.len()];
                dispatch!(Level::new(), simd => edges.find(simd, values, ids));
                weights.add_each(ids, &[], scores);
            }
            Shape::Categorical(scorer) => {
                let (features, positions) = speller.spell(values)?;
                let (mut found, mut ids) = ([UNKNOWN; BLOCK], [UNKNOWN; BLOCK]);
                scorer.counts.vocabulary.find_all(features, &mut found[..positions.len()]);
                positions.iter().zip(found).for_each(|(&position, id)| ids[position as usize] = id);
                let likelihood = &scorer.likelihood;
                likelihood.weights.add_each(&ids[..values.len()], &likelihood.per_token, scores);
            }
            Shape::Text(scorer) => {
                let documents: Vec<_> = values.iter().filter_map(|value| value.text()).collect();
                let mut rows = rows.filter(|(_, value)| value.text().is_some());
                scorer.joints(&documents, whole, scratch, pulse, |joint| {
                    let (row, _) = rows.next().expect("a row for each");
                    row.iter_mut().zip(joint).for_each(|(score, term)| *score += term);
                })?;
            }
        }
        Ok(())
    }
}

/// The edges of up to 256 intervals, as a tree of two levels. Searching it takes no branch: it
/// counts the edges below a number in one group of each level, by vector comparisons.
#[derive(Clone)]
struct Edges {
    /// The last edge of each group.
    last: [f64; 16],
    /// Padded with infinity.
    groups: [[f64; 16]; 16],
}

impl Edges {
    fn new(edges: &[f64]) -> Self {
        assert!(edges.len() < 256, "a density has at most 256 intervals");
        let mut groups = [[f64::INFINITY; 16]; 16];
        groups.as_flattened_mut()[..edges.len()].copy_from_slice(edges);
        Self { last: groups.map(|group| group[15]), groups }
    }

    /// The id of the interval of each value.
    #[inline(always)]
    fn find<S: Simd>(&self, simd: S, values: &[Value], ids: &mut [u32]) {
        for (id, value) in ids.iter_mut().zip(values) {
            let Some(number) = value.number() else { continue };
            let group = count_up_to(simd, &self.last, number);
            *id = 1 + 16 * group + count_up_to(simd, &self.groups[group as usize % 16], number);
        }
    }
}

#[inline(always)]
fn count_up_to<S: Simd>(simd: S, edges: &[f64; 16], number: f64) -> u32 {
    let low = f64x8::from_slice(simd, &edges[..8]).simd_le(number).to_bitmask();
    let high = f64x8::from_slice(simd, &edges[8..]).simd_le(number).to_bitmask();
    low.count_ones() + high.count_ones()
}

/// Classifies the rows of a table.
pub struct TableScorer {
    terms: Vec<Term>,
    log_priors: Vec<f64>,
}

impl TableScorer {
    /// `priors` need only be in proportion to the prior probabilities.
    pub fn new(terms: Vec<Term>, priors: &[f64]) -> Self {
        Self { terms, log_priors: log_priors(priors).collect() }
    }

    /// Roughly the nanoseconds that `rows` take.
    pub fn work(&self, rows: usize) -> usize {
        let work = |term: &Term| if let Shape::Text(_) = term.0 { TEXT_WORK } else { CELL_WORK };
        rows * self.terms.iter().map(|term| work(term) + self.log_priors.len() / 2).sum::<usize>()
    }

    /// Puts the likeliest class of each row in `classes`. There is a column for each term.
    ///
    /// # Errors
    /// If a cell is too long, or on an interruption.
    pub fn predict(
        &self,
        columns: &[&dyn Column],
        classes: &mut [u32],
        threads: Threads,
    ) -> Result<()> {
        self.run(columns, classes, 1, false, threads, |scores, class| {
            class[0] = best(scores) as u32
        })
    }

    /// Fills `scores` with a row per row of the table and a column per class.
    ///
    /// # Errors
    /// If a cell is too long, or on an interruption.
    pub fn score(
        &self,
        columns: &[&dyn Column],
        output: Output,
        scores: &mut [f64],
        threads: Threads,
    ) -> Result<()> {
        let (width, whole) = (self.log_priors.len(), output == Output::Joint);
        self.run(columns, scores, width, whole, threads, |joint, row| output.write(joint, row))
    }

    fn run<T: Send>(
        &self,
        columns: &[&dyn Column],
        out: &mut [T],
        width: usize,
        whole: bool,
        threads: Threads,
        write: impl Fn(&[f64], &mut [T]) + Sync,
    ) -> Result<()> {
        assert_eq!(columns.len(), self.terms.len(), "a column for each term");
        let classes = self.log_priors.len();
        let stride = stride(classes);
        let block = (BLOCK_SCORES / stride).clamp(1, BLOCK);
        let task = |rows: Range<usize>, out: &mut [T], pulse: &mut Pulse| {
            let (mut values, mut scores, mut speller) =
                (Vec::new(), Vec::new(), Speller::default());
            scratch::with(|scratch| {
                for (start, out) in rows.step_by(block).zip(out.chunks_mut(block * width)) {
                    let count = out.len() / width;
                    scores.clear();
                    scores.resize(count * stride, 0.0);
                    for (term, column) in self.terms.iter().zip(columns) {
                        values.clear();
                        column.read(start..start + count, &mut values);
                        term.add(&values, &mut scores, whole, &mut speller, scratch, pulse)?;
                    }
                    for (joint, out) in
                        scores.chunks_exact_mut(stride).zip(out.chunks_exact_mut(width))
                    {
                        joint
                            .iter_mut()
                            .zip(&self.log_priors)
                            .for_each(|(score, prior)| *score += prior);
                        write(&joint[..classes], out);
                    }
                    pulse.beat(self.work(count))?;
                }
                Ok(())
            })
        };
        let work = self.work(out.len() / width);
        threads.fill_rows(out, width, || work, task)
    }
}
