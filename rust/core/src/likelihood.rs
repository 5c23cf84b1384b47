//! From counts to weights: the three variants of Naive Bayes.
//!
//! Each variant's log-likelihood of a document with feature values `x` is written as
//!
//! ```text
//! constant[c] + per_token[c] Σ x[f] + Σ x[f] weight[f][c] + Σ x[f] shared[f]
//! ```
//!
//! with `weight[f][c] = 0` wherever the count is zero. So the weights are as sparse as the counts,
//! and for the multinomial and complement variants a row depends on its own feature's counts alone:
//! learning one document changes only the rows of its words.

use crate::counts::Cell;
use crate::threads::Pulse;
use crate::weights::{Entry, Weights};
use crate::{Count, Counts, Pruning, Result, Weighting};

/// The kind of Naive Bayes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Variant {
    /// `P(f | c) = (n[f][c] + α) / (Σ n[·][c] + αV)`.
    #[default]
    Multinomial,
    /// The inverse of the multinomial `P(f | not c)`.
    Complement,
    /// `P(f is present | c) = (n[f][c] + α) / (documents[c] + 2α)`, with absent features counting
    /// too. Takes [`Weighting::Binary`].
    Bernoulli,
}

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

impl Likelihood {
    pub fn derive(counts: &Counts, recipe: Recipe, pulse: &mut Pulse) -> Result<Self> {
        let (classes, id_limit) = (counts.classes.len(), counts.vocabulary.id_limit());
        let kept = recipe.pruning.kept(counts);
        let mut this = Self {
            weights: Weights::new(classes, id_limit),
            constant: vec![0.0; classes],
            per_token: vec![0.0; classes],
            shared: vec![0.0; if recipe.variant == Variant::Complement { id_limit } else { 0 }],
            idf: if let Weighting::TfIdf { .. } = recipe.weighting {
                counts.idf(&kept)
            } else {
                Vec::new()
            },
            in_use: None,
            logs: Logs::new(),
            recipe,
        };
        let mut masses: Vec<Count> = counts.classes.iter().map(|class| class.mass).collect();
        if kept.len() < id_limit - 1 {
            let mut in_use = vec![false; id_limit];
            kept.iter().for_each(|&id| in_use[id as usize] = true);
            for cell in (1..id_limit as u32)
                .filter(|&id| !in_use[id as usize])
                .flat_map(|id| counts.cells.row(id))
            {
                masses[cell.class as usize] = masses[cell.class as usize].minus(cell.count)?;
            }
            this.in_use = Some(in_use);
        }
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
        let (alpha, log_alpha) = (recipe.alpha, logs.ln(recipe.alpha));
        let scaled = |cell: &Cell| recipe.scale(cell.class as usize, cell.count);
        for &id in ids {
            let cells = counts.cells.row(id);
            let entry = |cell: &Cell, weight| Entry { class: cell.class, weight };
            match recipe.variant {
                // ln(n + α) − ln α
                Variant::Multinomial => weights.set(
                    id,
                    cells.iter().map(|cell| entry(cell, logs.ln(scaled(cell) + alpha) - log_alpha)),
                ),
                // ln(all + α) − ln(all − n + α), where `all` is the count in all classes
                Variant::Complement => {
                    let all: f64 = cells.iter().map(scaled).sum();
                    let log_all = logs.ln(all + alpha);
                    shared[id as usize] = -log_all;
                    weights.set(
                        id,
                        cells
                            .iter()
                            .map(|cell| entry(cell, log_all - logs.ln(all - scaled(cell) + alpha))),
                    );
                }
                // ln(n + α) − ln α − (ln(D − n + α) − ln(D + α)), where `D` is the class's documents
                Variant::Bernoulli => weights.set(
                    id,
                    cells.iter().map(|cell| {
                        let class = cell.class as usize;
                        let documents = counts.classes[class].weight;
                        let without =
                            recipe.scale(class, documents.minus(cell.count).unwrap_or_default());
                        let absence =
                            logs.ln((without + alpha) / (recipe.scale(class, documents) + alpha));
                        absences[class].add(absence);
                        entry(cell, logs.ln(scaled(cell) + alpha) - log_alpha - absence)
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
        let (alpha, log_alpha) = (recipe.alpha, self.logs.ln(recipe.alpha));
        // With no features no token is known, and any finite `per_token` will do.
        let smoothing = alpha * features.max(1) as f64;
        let mass = |class: usize| recipe.scale(class, masses[class]);
        let all: f64 = (0..masses.len()).map(mass).sum();
        for (class, per_token) in self.per_token.iter_mut().enumerate() {
            *per_token = match recipe.variant {
                Variant::Multinomial => log_alpha - (mass(class) + smoothing).ln(),
                Variant::Complement => (all - mass(class) + smoothing).ln(),
                Variant::Bernoulli => {
                    let documents = recipe.scale(class, counts.classes[class].weight);
                    let never_seen = -(alpha / (documents + alpha)).ln_1p();
                    self.constant[class] = features as f64 * never_seen + absences[class].total();
                    log_alpha - (documents + alpha).ln()
                }
            };
        }
    }
}

impl Recipe {
    #[inline(always)]
    fn scale(&self, class: usize, count: Count) -> f64 {
        self.class_scales.as_ref().map_or(1.0, |scales| scales[class]) * count.to_f64()
    }
}

/// A sum that does not depend on the order of its terms, as ids depend on the number of threads.
#[derive(Clone, Copy, Default)]
struct ExactSum(Count);

impl ExactSum {
    /// Adds the logarithm of a probability.
    fn add(&mut self, log: f64) {
        self.0 = self.0.plus_within_total(Count::from_f64(-log).expect("a logarithm is small"));
    }

    fn total(self) -> f64 {
        -self.0.to_f64()
    }
}

/// Remembers recent logarithms. Nearly all counts are small whole numbers, so few are new.
#[derive(Clone)]
struct Logs(Box<[(f64, f64); 1024]>);

impl Logs {
    fn new() -> Self {
        Self(Box::new([(1.0, 0.0); 1024]))
    }

    #[inline(always)]
    fn ln(&mut self, value: f64) -> f64 {
        let slot =
            &mut self.0[(value.to_bits().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54) as usize];
        if slot.0 != value {
            *slot = (value, value.ln());
        }
        slot.1
    }
}
