//! Scores the rows of a table: the prior, plus a term for each column.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::categories::Speller;
use super::column::{CELL_WORK, Column, Value};
use crate::decision::{Evidence, Needs, log_priors};
use crate::features::BLOCK;
use crate::scratch::{self, Scratch};
use crate::threads::Pulse;
use crate::vocabulary::UNKNOWN;
use crate::weights::{Entry, Weights, stride};
use crate::{Batch, Result, Scorer, Threads};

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

    /// Adds to each row of the block the log-likelihood of its cell.
    fn add(
        &self,
        values: &[Value],
        Block { scores, evidence, speller }: &mut Block,
        needs: Needs,
        scratch: &mut Scratch,
        pulse: &mut Pulse,
    ) -> Result<()> {
        let stride = scores.len() / values.len();
        let ids = &mut [UNKNOWN; BLOCK][..values.len()];
        match &self.0 {
            Shape::Gaussian(classes) => {
                for ((row, value), id) in scores.chunks_exact_mut(stride).zip(values).zip(&mut *ids)
                {
                    let Some(number) = value.number() else { continue };
                    for (score, [mean, scale, peak]) in row.iter_mut().zip(classes) {
                        *score += peak - 0.5 * ((number - mean) * scale).powi(2).min(MAX_SQUARE);
                    }
                    *id = !UNKNOWN;
                }
            }
            Shape::Density { edges, weights } => {
                dispatch!(Level::new(), simd => edges.find(simd, values, ids));
                weights.add_each(ids, &[], scores);
            }
            Shape::Categorical(scorer) => {
                let (features, positions) = speller.spell(values)?;
                let mut found = [UNKNOWN; BLOCK];
                scorer.counts.vocabulary.find_all(features, &mut found[..positions.len()]);
                positions.iter().zip(found).for_each(|(&position, id)| ids[position as usize] = id);
                scorer.likelihood.weights.add_each(ids, &scorer.likelihood.per_token, scores);
            }
            Shape::Text(scorer) => {
                let documents: Vec<_> = values.iter().filter_map(|value| value.text()).collect();
                let rows = scores.chunks_exact_mut(stride).zip(evidence).zip(values);
                let mut rows = rows.filter(|(_, value)| value.text().is_some());
                return scorer.joints(&documents, needs, scratch, pulse, |joint, found| {
                    let ((row, evidence), _) = rows.next().expect("a row for each");
                    row.iter_mut().zip(joint).for_each(|(score, term)| *score += *term);
                    evidence.known += found.known;
                    evidence.coverage += found.coverage;
                });
            }
        }
        if needs.evidence {
            for (evidence, &id) in evidence.iter_mut().zip(&*ids) {
                evidence.known += f64::from(id != UNKNOWN);
                evidence.coverage += f64::from(id != UNKNOWN);
            }
        }
        Ok(())
    }
}

/// The sums over the columns so far, for a block of rows.
#[derive(Default)]
struct Block {
    scores: Vec<f64>,
    evidence: Vec<Evidence>,
    speller: Speller,
}

impl Block {
    fn reset(&mut self, rows: usize, stride: usize) {
        self.scores.clear();
        self.scores.resize(rows * stride, 0.0);
        self.evidence.clear();
        self.evidence.resize(rows, Evidence::default());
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

    /// `rows` of `columns`, one for each term, for a [`Decider`](crate::Decider).
    pub fn on<'a>(&'a self, columns: &'a [&'a dyn Column], rows: usize) -> impl Batch {
        assert_eq!(columns.len(), self.terms.len(), "a column for each term");
        Table { scorer: self, columns, rows }
    }

    /// For each cell of the first row, what [`Scorer::contributions`] gives for a text. Any other
    /// cell is one feature.
    ///
    /// # Errors
    /// If a cell is too long, or on an interruption.
    pub fn contributions(
        &self,
        columns: &[&dyn Column],
        [first, second]: [usize; 2],
        threads: Threads,
    ) -> Result<Vec<Vec<Option<f64>>>> {
        let of_cell = |(term, column): (&Term, &&dyn Column)| {
            let (mut values, mut block) = (Vec::new(), Block::default());
            column.read(0..1, &mut values);
            if let (Shape::Text(scorer), Some(text)) = (&term.0, values[0].text()) {
                return scorer.contributions(text, [first, second], threads);
            }
            block.reset(1, stride(self.log_priors.len()));
            let (needs, pulse) = (Needs { shared: false, evidence: true }, &mut threads.pulse());
            scratch::with(|scratch| term.add(&values, &mut block, needs, scratch, pulse))?;
            let odds = block.scores[first] - block.scores[second];
            Ok(vec![(block.evidence[0].known > 0.0).then_some(odds)])
        };
        self.terms.iter().zip(columns).map(of_cell).collect()
    }

    /// Roughly the nanoseconds that `rows` take.
    fn work(&self, rows: usize) -> usize {
        let work = |term: &Term| if let Shape::Text(_) = term.0 { TEXT_WORK } else { CELL_WORK };
        rows * self.terms.iter().map(|term| work(term) + self.log_priors.len() / 2).sum::<usize>()
    }
}

struct Table<'a> {
    scorer: &'a TableScorer,
    columns: &'a [&'a dyn Column],
    rows: usize,
}

impl Batch for Table<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.rows, self.scorer.log_priors.len())
    }

    fn work(&self) -> usize {
        self.scorer.work(self.rows)
    }

    fn joints(
        &self,
        rows: Range<usize>,
        needs: Needs,
        pulse: &mut Pulse,
        mut each: impl FnMut(&mut [f64], Evidence),
    ) -> Result<()> {
        let TableScorer { terms, log_priors } = self.scorer;
        let stride = stride(log_priors.len());
        let step = (BLOCK_SCORES / stride).clamp(1, BLOCK);
        let (mut values, mut block) = (Vec::new(), Block::default());
        scratch::with(|scratch| {
            for start in rows.clone().step_by(step) {
                let count = step.min(rows.end - start);
                block.reset(count, stride);
                for (term, column) in terms.iter().zip(self.columns) {
                    values.clear();
                    column.read(start..start + count, &mut values);
                    term.add(&values, &mut block, needs, scratch, pulse)?;
                }
                for (joint, sums) in block.scores.chunks_exact_mut(stride).zip(&block.evidence) {
                    joint.iter_mut().zip(log_priors).for_each(|(score, prior)| *score += prior);
                    let evidence =
                        Evidence { coverage: sums.coverage / terms.len() as f64, ..*sums };
                    each(&mut joint[..log_priors.len()], evidence);
                }
                pulse.beat(self.scorer.work(count))?;
            }
            Ok(())
        })
    }
}
