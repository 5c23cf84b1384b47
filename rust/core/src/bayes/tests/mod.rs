//! What the tests of counts, of weights and of columns share.

mod columns;
mod counts;
mod weights;

use std::sync::Arc;

use super::*;
use crate::Labels;
use crate::features::Weighting;
use crate::testing::{Random, analyzer, documents, threads};

const TF_IDF: Weighting = Weighting::TfIdf { sublinear: false };

/// Labelled and weighted texts.
#[derive(Clone)]
struct Sample {
    texts: Vec<String>,
    classes: Vec<u32>,
    class_count: usize,
    weights: Vec<f64>,
}

impl Sample {
    fn random(rows: usize, class_count: usize, distinct_words: usize) -> Self {
        let mut random = Random::new();
        Self {
            texts: random.texts(rows, 20, distinct_words),
            classes: (0..rows).map(|_| random.below(class_count) as u32).collect(),
            class_count,
            weights: (0..rows).map(|_| [1.0, 1.0, 0.1, 2.5][random.below(4)]).collect(),
        }
    }

    /// Each row has the weight 1.
    fn of(rows: &[(&str, u32)], class_count: usize) -> Self {
        let (texts, classes) = rows.iter().map(|&(text, class)| (text.to_owned(), class)).unzip();
        Self { texts, classes, class_count, weights: vec![1.0; rows.len()] }
    }

    fn select(&self, rows: impl Iterator<Item = usize>) -> Self {
        let row = |row: usize| (self.texts[row].clone(), self.classes[row], self.weights[row]);
        let (texts, classes, weights) = rows.map(row).collect();
        Self { texts, classes, weights, ..*self }
    }

    fn labels(&self) -> Labels<'_> {
        Labels {
            classes: &self.classes,
            class_count: self.class_count,
            weights: Some(&self.weights),
        }
    }

    fn count_with(&self, counting: &Counting, thread_limit: usize) -> Counts {
        let documents = documents(&self.texts);
        Counts::of(&analyzer(), &documents, self.labels(), counting, threads(thread_limit)).unwrap()
    }

    /// The counting that `options` call for. For TF-IDF, that takes a first pass.
    fn counting(&self, options: &BayesOptions) -> Counting {
        let first = Counting { weighting: options.weighting, frequencies: true, idf: None };
        let idf = matches!(options.weighting, Weighting::TfIdf { .. })
            .then(|| Idf::new(Arc::new(self.count_with(&first, 1)), options.pruning));
        Counting { idf, ..first }
    }

    fn counts_for(&self, options: &BayesOptions) -> Counts {
        self.count_with(&self.counting(options), 1)
    }

    fn counts(&self) -> Counts {
        self.counts_for(&BayesOptions::default())
    }
}

fn exact(value: f64) -> Count {
    Count::from_f64(value).unwrap()
}
