//! From counts to the terms of the log-likelihood, which [`crate::variant`] describes.

use crate::counts::Cell;
use crate::threads::Pulse;
use crate::variant::{Smoothing, never_seen};
use crate::weights::{Entry, Weights};
use crate::{Count, Counts, Pruning, Result, Variant, Weighting};

/// How weights are derived from counts.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    /// The kind of Naive Bayes.
    pub variant: Variant,
    /// Additive smoothing, above zero.
    pub alpha: f64,
    /// The weighting that the counts were made with.
    pub weighting: Weighting,
    /// Which features to use.
    pub pruning: Pruning,
    /// What to multiply each class's counts by. `None` is 1 for all.
    pub class_scales: Option<Vec<f64>>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            variant: Variant::default(),
            alpha: 1.0,
            weighting: Weighting::default(),
            pruning: Pruning::default(),
            class_scales: None,
        }
    }
}

/// The terms of the log-likelihood.
#[derive(Clone)]
pub(crate) struct Likelihood {
    pub recipe: Recipe,
    pub weights: Weights,
    /// By class.
    pub constant: Vec<f64>,
    /// By class.
    pub per_token: Vec<f64>,
    /// By id. Empty but for the complement variant.
    pub shared: Vec<f64>,
    /// By id. Empty but for TF-IDF.
    pub idf: Vec<f64>,
    /// By id, whether the feature is in use. `None` if all are.
    pub in_use: Option<Vec<bool>>,
    logs: Logs,
}

/// The features that a recipe uses.
pub(crate) struct Kept {
    pub ids: Vec<u32>,
    /// By id. `None` if all are.
    pub in_use: Option<Vec<bool>>,
    /// By class, the sum of their counts.
    pub masses: Vec<Count>,
    /// By id. Empty but for TF-IDF.
    pub idf: Vec<f64>,
}

impl Kept {
    pub fn new(counts: &Counts, recipe: &Recipe) -> Self {
        let (ids, id_limit) = (recipe.pruning.kept(counts), counts.vocabulary.id_limit());
        let mut masses: Vec<Count> = counts.classes.iter().map(|class| class.mass).collect();
        let in_use = (ids.len() < id_limit - 1).then(|| {
            let mut in_use = vec![false; id_limit];
            ids.iter().for_each(|&id| in_use[id as usize] = true);
            let unused = (1..id_limit as u32).filter(|&id| !in_use[id as usize]);
            for cell in unused.flat_map(|id| counts.cells.row(id)) {
                let mass = &mut masses[cell.class as usize];
                *mass = mass.minus(cell.count).expect("a cell is part of its class's mass");
            }
            in_use
        });
        let is_tf_idf = matches!(recipe.weighting, Weighting::TfIdf { .. });
        Self { idf: if is_tf_idf { counts.idf(&ids) } else { Vec::new() }, ids, in_use, masses }
    }
}

impl Likelihood {
    pub fn derive(counts: &Counts, recipe: Recipe, pulse: &mut Pulse) -> Result<Self> {
        let (classes, id_limit) = (counts.classes.len(), counts.vocabulary.id_limit());
        let Kept { ids: kept, in_use, masses, idf } = Kept::new(counts, &recipe);
        let mut this = Self {
            weights: Weights::new(classes, id_limit),
            constant: vec![0.0; classes],
            per_token: vec![0.0; classes],
            shared: vec![0.0; if recipe.variant == Variant::Complement { id_limit } else { 0 }],
            idf,
            in_use,
            logs: Logs::new(recipe.alpha),
            recipe,
        };
        let mut absences = vec![ExactSum::default(); classes];
        for ids in kept.chunks(4096) {
            this.derive_rows(counts, ids, &mut absences);
            pulse.beat(16 * ids.len())?;
        }
        this.weights.shrink_to_fit();
        this.derive_class_terms(counts, &masses, kept.len(), &absences);
        Ok(this)
    }

    /// Whether [`update`](Self::update) can bring this in line with `recipe` and changed counts.
    pub fn can_update(&self, recipe: &Recipe) -> bool {
        let is_local = recipe.variant != Variant::Bernoulli
            && recipe.pruning.keeps_all()
            && self.idf.is_empty();
        self.recipe == *recipe && is_local && !self.weights.is_wasteful()
    }

    /// Derives the rows of `changed` again, and what depends on all rows.
    pub fn update(&mut self, counts: &Counts, changed: &[u32]) {
        let id_limit = counts.vocabulary.id_limit();
        self.weights.extend_to(id_limit);
        if self.recipe.variant == Variant::Complement {
            self.shared.resize(id_limit, 0.0);
        }
        if counts.forgotten == 0 {
            self.in_use = None;
        } else {
            let in_use = self.in_use.get_or_insert_default();
            in_use.resize(id_limit, true);
            changed
                .iter()
                .for_each(|&id| in_use[id as usize] = counts.occurrences[id as usize] > 0);
        }
        self.derive_rows(counts, changed, &mut []);
        let masses: Vec<Count> = counts.classes.iter().map(|class| class.mass).collect();
        self.derive_class_terms(counts, &masses, counts.feature_count(), &[]);
    }

    fn derive_rows(&mut self, counts: &Counts, ids: &[u32], absences: &mut [ExactSum]) {
        let Self { recipe, weights, shared, logs, .. } = self;
        let scaled = |cell: &Cell| recipe.scale(cell.class as usize, cell.count);
        for &id in ids {
            let cells = counts.cells.row(id);
            let entry = |logs: &mut Logs, variant, cell: &Cell, rest, whole| Entry {
                class: cell.class,
                weight: logs.weight(variant, scaled(cell), rest, whole),
            };
            match recipe.variant {
                variant @ Variant::Multinomial => {
                    weights.set(id, cells.iter().map(|cell| entry(logs, variant, cell, 0.0, 0.0)))
                }
                variant @ Variant::Complement => {
                    let all: f64 = cells.iter().map(scaled).sum();
                    shared[id as usize] = -logs.smoothed(all);
                    let entry = |cell| entry(logs, variant, cell, all - scaled(cell), all);
                    weights.set(id, cells.iter().map(entry));
                }
                variant @ Variant::Bernoulli => weights.set(
                    id,
                    cells.iter().map(|cell| {
                        let class = cell.class as usize;
                        let documents = counts.classes[class].weight;
                        let rest = documents.minus(cell.count).unwrap_or_default();
                        let [rest, whole] = [rest, documents].map(|n| recipe.scale(class, n));
                        absences[class].add(logs.absence(rest, whole));
                        entry(logs, variant, cell, rest, whole)
                    }),
                ),
            }
        }
    }

    fn derive_class_terms(
        &mut self,
        counts: &Counts,
        masses: &[Count],
        features: usize,
        absences: &[ExactSum],
    ) {
        let recipe = &self.recipe;
        let mass = |class: usize| recipe.scale(class, masses[class]);
        let all: f64 = (0..masses.len()).map(mass).sum();
        for (class, per_token) in self.per_token.iter_mut().enumerate() {
            let documents = recipe.scale(class, counts.classes[class].weight);
            *per_token =
                self.logs.per_token(recipe.variant, [mass(class), all, documents], features);
            if recipe.variant == Variant::Bernoulli {
                self.constant[class] =
                    never_seen(recipe.alpha, documents, features) - absences[class].0.to_f64();
            }
        }
    }
}

impl Recipe {
    #[inline(always)]
    pub(crate) fn class_scale(&self, class: usize) -> f64 {
        self.class_scales.as_ref().map_or(1.0, |scales| scales[class])
    }

    #[inline(always)]
    fn scale(&self, class: usize, count: Count) -> f64 {
        self.class_scale(class) * count.to_f64()
    }
}

/// A sum that does not depend on the order of its terms, as ids depend on the number of threads.
#[derive(Clone, Copy, Default)]
struct ExactSum(Count);

impl ExactSum {
    /// Adds a logarithm that is not negative.
    fn add(&mut self, log: f64) {
        self.0 = self.0.plus_within_total(Count::from_f64(log).expect("a logarithm is small"));
    }
}

/// Remembers recent logarithms. Nearly all counts are small whole numbers, so few are new.
#[derive(Clone)]
struct Logs {
    alpha: f64,
    log_alpha: f64,
    recent: Box<[(f64, f64); 1024]>,
}

impl Logs {
    fn new(alpha: f64) -> Self {
        Self { alpha, log_alpha: alpha.ln(), recent: Box::new([(1.0, 0.0); 1024]) }
    }
}

impl Smoothing for Logs {
    type Real = f64;

    #[inline(always)]
    fn alpha(&self) -> f64 {
        self.alpha
    }

    #[inline(always)]
    fn log_alpha(&self) -> f64 {
        self.log_alpha
    }

    #[inline(always)]
    fn ln(&mut self, value: f64) -> f64 {
        let slot =
            &mut self.recent[(value.to_bits().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54) as usize];
        if slot.0 != value {
            *slot = (value, value.ln());
        }
        slot.1
    }
}
