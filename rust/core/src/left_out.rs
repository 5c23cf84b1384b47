//! Scores training documents as if the model had not learned them, for eight smoothings at once.
//!
//! A document's own counts are subtracted as each of its cells is read, so nothing is refitted. A
//! feature that no other document has becomes unknown, as it would be in a new text. The size of
//! the vocabulary, the IDF and the class scales stay as they are.

use std::collections::HashMap;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use crate::cache::prefetch_each;
use crate::features::BLOCK;
use crate::likelihood::Kept;
use crate::scratch::{self, SinkScratch};
use crate::threads::Pulse;
use crate::variant::{Smoothing, never_seen};
use crate::vocabulary::{Members, UNKNOWN};
use crate::weights::Line;
use crate::{Corpus, Counts, Error, Recipe, Result, Threads, Variant, Weighting, math};

const WHOLES: usize = 1 << 14;

/// What is left of a count, as a share of it, when only the rounding of weights is.
const DUST: f64 = 1e-9;

/// The copies of one document that were learned with one class.
#[derive(Clone, Copy, Debug)]
pub struct Learned {
    /// The document's place in the corpus.
    pub row: usize,
    /// The class.
    pub class: u32,
    /// The number of copies.
    pub copies: u64,
    /// The sum of their sample weights.
    pub weight: f64,
}

/// Scores documents of a corpus, each without its own counts.
pub struct LeftOut<'a> {
    counts: &'a Counts,
    corpus: &'a Corpus,
    recipe: &'a Recipe,
    /// The first `wanted` count.
    alphas: [f64; 8],
    wanted: usize,
    /// `ln(n + α)` for each small, whole `n`, as nearly all counts are.
    wholes: Vec<Line>,
    kept: Kept,
    /// By id in the corpus, the id in the counts.
    ids: Vec<u32>,
    /// For Bernoulli, by class: each count that its cells have, and how many have it.
    tallies: Vec<Vec<(f64, f64)>>,
}

struct Lanes<'a, S: Simd> {
    wholes: &'a [Line],
    alpha: f64x8<S>,
    log_alpha: f64x8<S>,
}

impl<S: Simd> Smoothing for Lanes<'_, S> {
    type Real = f64x8<S>;

    #[inline(always)]
    fn alpha(&self) -> f64x8<S> {
        self.alpha
    }

    #[inline(always)]
    fn log_alpha(&self) -> f64x8<S> {
        self.log_alpha
    }

    #[inline(always)]
    fn ln(&mut self, value: f64x8<S>) -> f64x8<S> {
        math::ln(value)
    }

    #[inline(always)]
    fn smoothed(&mut self, count: f64) -> f64x8<S> {
        match self.wholes.get(count as u32 as usize) {
            Some(logs) if f64::from(count as u32) == count => logs.0.simd_into(self.alpha.simd),
            _ => math::ln(self.alpha + count),
        }
    }
}

/// One class, with the current document left out.
#[derive(Clone, Copy)]
struct Class<S: Simd> {
    scale: f64,
    /// The weight of the document's copies in this class.
    taken: f64,
    /// The weight of the class's other documents, scaled.
    documents: f64,
    sum: f64x8<S>,
}

/// A document's distinct features in use.
struct Bagged<'a> {
    ids: &'a [u32],
    repeats: &'a [u32],
    values: &'a [f64],
    /// What the values were multiplied by when they were learned.
    scale: f64,
}

/// One thread's memory.
struct Work<'a, S: Simd> {
    lanes: Lanes<'a, S>,
    classes: Vec<Class<S>>,
    /// The classes and scaled counts that are left of one feature's cells.
    cells: Vec<(usize, f64)>,
    /// Bernoulli's constants, by class and the bits of its `documents`.
    constants: HashMap<(usize, u64), f64x8<S>>,
}

impl<'a> LeftOut<'a> {
    /// One to eight `alphas` take the place of the recipe's.
    pub fn new(counts: &'a Counts, corpus: &'a Corpus, recipe: &'a Recipe, alphas: &[f64]) -> Self {
        let kept = Kept::new(counts, recipe);
        let theirs: Vec<u32> = (0..corpus.vocabulary().id_limit() as u32).collect();
        let mut ids = vec![UNKNOWN; theirs.len()];
        counts.vocabulary.find_all(Members(corpus.vocabulary(), &theirs[1..]), &mut ids[1..]);
        let mut tallies = Vec::new();
        if recipe.variant == Variant::Bernoulli {
            let mut cells = vec![Vec::new(); counts.classes.len()];
            for cell in kept.ids.iter().flat_map(|&id| counts.cells.row(id)) {
                cells[cell.class as usize].push(cell.count.to_f64());
            }
            tallies.extend(cells.into_iter().map(|mut cells| {
                cells.sort_unstable_by_key(|count| count.to_bits());
                cells.chunk_by(f64::eq).map(|same| (same[0], same.len() as f64)).collect()
            }));
        }
        let (wanted, mut padded) = (alphas.len(), [1.0; 8]);
        padded[..wanted].copy_from_slice(alphas);
        let wholes = dispatch!(Level::new(), simd => {
            let mut wholes = vec![Line([0.0; 8]); WHOLES.min(counts.tokens as usize / 8)];
            for (n, logs) in wholes.iter_mut().enumerate() {
                logs.0 = math::ln(f64x8::from_slice(simd, &padded) + n as f64).into();
            }
            wholes
        });
        Self { counts, corpus, recipe, alphas: padded, wanted, wholes, kept, ids, tallies }
    }

    /// Scores each document in `learned`, where its entries lie together and are left out together.
    ///
    /// A document's row of `out` is the number of its known features, then for each smoothing the
    /// log-likelihood of each class, up to a term that they share.
    ///
    /// # Errors
    /// If the counts show that a document was not learned, or on an interruption.
    pub fn score(&self, learned: &[Learned], out: &mut [f64], threads: Threads) -> Result<()> {
        let groups: Vec<_> = learned.chunk_by(|a, b| a.row == b.row).collect();
        let width = 1 + self.wanted * self.counts.classes.len();
        assert_eq!(out.len(), groups.len() * width, "a row of output for each document");
        let work = |group: &&[Learned]| 32 * self.corpus.document(group[0].row).len() + 4 * width;
        let task = |rows: Range<usize>, out: &mut [f64], pulse: &mut Pulse| {
            scratch::with(|scratch| {
                dispatch!(Level::new(), simd => {
                    let alpha = f64x8::from_slice(simd, &self.alphas);
                    let mut state = Work {
                        lanes: Lanes { wholes: &self.wholes, alpha, log_alpha: math::ln(alpha) },
                        classes: Vec::new(),
                        cells: Vec::new(),
                        constants: HashMap::new(),
                    };
                    for (group, out) in groups[rows].iter().zip(out.chunks_exact_mut(width)) {
                        self.document(group, &mut state, &mut scratch.sink, out)?;
                        pulse.beat(work(group))?;
                    }
                    Ok(())
                })
            })
        };
        threads.fill_rows(out, width, || groups.iter().map(work).sum(), task)
    }

    #[inline(always)]
    fn document<S: Simd>(
        &self,
        group: &[Learned],
        work: &mut Work<S>,
        scratch: &mut SinkScratch,
        out: &mut [f64],
    ) -> Result<()> {
        let Self { counts, recipe, kept, .. } = self;
        self.take_from_classes(group, work)?;
        let copies: u64 = group.iter().map(|learned| learned.copies).sum();
        let Bagged { ids, repeats, values, scale: learned_scale } =
            self.bag(group[0].row, scratch)?;
        let (mut known, mut sum, mut squares) = (0, 0.0, 0.0);
        for (at, &id) in ids.iter().enumerate() {
            if at % 64 == 0 {
                let block = &ids[at..ids.len().min(at + 64)];
                prefetch_each(&counts.occurrences, block);
                counts.cells.prefetch(block);
            }
            let value = values[at];
            let all = self.take_from_cells(id, value * learned_scale, group, work)?;
            if self.stays_known(id, copies, repeats[at])?
                && let Some(all) = all
            {
                self.add_weights(value, all, work);
                (known, sum, squares) = (known + repeats[at], sum + value, squares + value * value);
            }
        }
        let is_tf_idf = matches!(recipe.weighting, Weighting::TfIdf { .. });
        let scale = if is_tf_idf && known > 0 { 1.0 / squares.sqrt() } else { 1.0 };

        let own_mass = values.iter().sum::<f64>() * learned_scale;
        let mass = |at: usize, class: &Class<S>| {
            class.scale * (kept.masses[at].to_f64() - class.taken * own_mass).max(0.0)
        };
        let all: f64 = work.classes.iter().enumerate().map(|(at, class)| mass(at, class)).sum();
        out[0] = known.into();
        for at in 0..work.classes.len() {
            let class = work.classes[at];
            let totals = [mass(at, &class), all, class.documents];
            let per_token = work.lanes.per_token(recipe.variant, totals, kept.ids.len());
            let mut scores = (class.sum + per_token * sum) * scale;
            if recipe.variant == Variant::Bernoulli {
                scores += self.constant(at, class, work);
            }
            for (lane, &score) in scores.as_slice()[..self.wanted].iter().enumerate() {
                out[1 + lane * work.classes.len() + at] = score;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn take_from_classes<S: Simd>(&self, group: &[Learned], work: &mut Work<S>) -> Result<()> {
        let (totals, sum) = (&self.counts.classes, f64x8::splat(work.lanes.alpha.simd, 0.0));
        work.classes.clear();
        work.classes.extend(totals.iter().enumerate().map(|(at, totals)| {
            let scale = self.recipe.class_scale(at);
            Class { scale, taken: 0.0, documents: scale * totals.weight.to_f64(), sum }
        }));
        for learned in group {
            let class = &mut work.classes[learned.class as usize];
            let whole = totals[learned.class as usize].weight.to_f64();
            (class.taken, class.documents) =
                (learned.weight, class.scale * less(whole, learned.weight)?);
        }
        Ok(())
    }

    #[inline(always)]
    fn bag<'s>(&self, row: usize, scratch: &'s mut SinkScratch) -> Result<Bagged<'s>> {
        let SinkScratch { bag, counts: repeats, values, .. } = scratch;
        let mut ours = [UNKNOWN; BLOCK];
        for theirs in self.corpus.document(row).chunks(BLOCK) {
            let ours = &mut ours[..theirs.len()];
            ours.iter_mut().zip(theirs).for_each(|(id, &from)| *id = self.ids[from as usize]);
            // TF-IDF counts no feature that is pruned.
            if ours.contains(&UNKNOWN) && self.kept.idf.is_empty() {
                return Err(Error::NotCounted);
            }
            if let Some(in_use) = &self.kept.in_use {
                ours.iter_mut().for_each(|id| *id *= u32::from(in_use[*id as usize]));
            }
            bag.add(ours, self.counts.vocabulary.id_limit());
        }
        let (ids, scale) = self.recipe.weighting.values(bag, &self.kept.idf, repeats, values);
        Ok(Bagged { ids, repeats, values, scale })
    }

    /// Whether the model would use a feature without `copies` documents that have it `repeats` times.
    #[inline(always)]
    fn stays_known(&self, id: u32, copies: u64, repeats: u32) -> Result<bool> {
        let taken = copies.saturating_mul(repeats.into());
        let left = self.counts.occurrences[id as usize].checked_sub(taken);
        let often_enough = match (self.recipe.pruning.frequency, &self.counts.frequencies) {
            (Some((least, _)), Some(all)) => all[id as usize].saturating_sub(copies) >= least,
            _ => true,
        };
        Ok(left.ok_or(Error::NotCounted)? > 0 && often_enough)
    }

    /// Fills `work.cells` for a feature of which each copy had taught `learned`, and returns their
    /// sum, or `None` if the copies had taught all of it.
    #[inline(always)]
    fn take_from_cells<S: Simd>(
        &self,
        id: u32,
        learned: f64,
        group: &[Learned],
        work: &mut Work<S>,
    ) -> Result<Option<f64>> {
        let (Work { lanes, classes, cells, .. }, variant) = (work, self.recipe.variant);
        let (mut all, mut found, mut emptied) = (0.0, 0, 0);
        cells.clear();
        for cell in self.counts.cells.row(id) {
            let (class, whole) = (&mut classes[cell.class as usize], cell.count.to_f64());
            let mut count = class.scale * whole;
            if class.taken > 0.0 {
                let before = count;
                let rest = less(whole, class.taken * learned)?;
                (count, found, emptied) =
                    (class.scale * rest, found + 1, emptied + usize::from(rest == 0.0));
                if variant == Variant::Bernoulli {
                    // The constant has this cell's absence as it was before.
                    let rest = |count: f64| (class.documents - count).max(0.0);
                    class.sum += lanes.absence(rest(before), rest(count));
                }
            }
            all += count;
            cells.push((cell.class as usize, count));
        }
        if found < group.iter().filter(|copies| copies.weight > DUST).count() {
            return Err(Error::NotCounted);
        }
        Ok((emptied < cells.len()).then_some(all))
    }

    /// Adds `value` times the weights of `work.cells`, whose counts sum to `all`.
    #[inline(always)]
    fn add_weights<S: Simd>(&self, value: f64, all: f64, work: &mut Work<S>) {
        let (Work { lanes, classes, cells, .. }, variant) = (work, self.recipe.variant);
        for &(class, count) in cells.iter() {
            let class = &mut classes[class];
            let whole = if variant == Variant::Bernoulli { class.documents } else { all };
            class.sum += lanes.weight(variant, count, (whole - count).max(0.0), whole) * value;
        }
    }

    /// Bernoulli's constant for a class that has lost documents, but none of its counts.
    #[inline(always)]
    fn constant<S: Simd>(&self, at: usize, class: Class<S>, work: &mut Work<S>) -> f64x8<S> {
        let Class { scale, documents, .. } = class;
        if let Some(&constant) = work.constants.get(&(at, documents.to_bits())) {
            return constant;
        }
        let unseen = self.alphas.map(|alpha| never_seen(alpha, documents, self.kept.ids.len()));
        let mut constant = f64x8::from_slice(work.lanes.alpha.simd, &unseen);
        for &(count, cells) in &self.tallies[at] {
            constant -= work.lanes.absence((documents - scale * count).max(0.0), documents) * cells;
        }
        work.constants.insert((at, documents.to_bits()), constant);
        constant
    }
}

/// `whole − part`, where `part` was added to it.
#[inline(always)]
fn less(whole: f64, part: f64) -> Result<f64> {
    let (rest, dust) = (whole - part, DUST * whole + 1e-18);
    if rest < -dust { Err(Error::NotCounted) } else { Ok(if rest < dust { 0.0 } else { rest }) }
}
