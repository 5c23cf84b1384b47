use std::collections::BTreeMap;
use std::num::NonZero;

use super::*;
use crate::bayes::Variant;
use crate::features::Corpus;
use crate::scoring::{Decision, Output};
use crate::testing::{
    Random, analyzer, assert_close, at_each_level, documents, labels, scores, threads,
};
use crate::{Error, Labels};

/// A matrix of small counts, both dense and in compressed sparse rows.
struct Example {
    rows: Vec<Vec<f64>>,
    starts: Vec<i32>,
    columns: Vec<i32>,
    values: Vec<f64>,
}

impl Example {
    fn random(rows: usize, width: usize) -> Self {
        let mut random = Random::new();
        let mut row = |_| Vec::from_iter((0..width).map(|_| random.below(4) as f64));
        let rows = Vec::from_iter((0..rows).map(&mut row));
        let (mut starts, mut entries) = (vec![0], Vec::new());
        for row in &rows {
            entries.extend((0..).zip(row.clone()).filter(|&(_, value)| value > 0.0));
            starts.push(entries.len() as i32);
        }
        let (columns, values) = entries.into_iter().unzip();
        Self { rows, starts, columns, values }
    }

    fn sparse(&self) -> Sparse<'_, f64> {
        let Self { rows, starts, columns, values } = self;
        Sparse { starts, columns, values, width: rows[0].len(), threshold: None }
    }
}

fn transposed<T: Copy>(values: &[T], width: usize) -> Vec<T> {
    (0..width).flat_map(|column| values[column..].iter().step_by(width).copied()).collect()
}

fn learned(texts: &[impl AsRef<str>], thread_limit: usize) -> (Lexicon, Bags) {
    let corpus = Corpus::of(&analyzer(), &documents(texts), threads(1)).unwrap();
    Lexicon::learn(corpus, threads(thread_limit)).unwrap()
}

fn csr(bags: &Bags) -> Csr<f64> {
    bags.to_csr(Scaling::default(), |value| value, threads(3)).unwrap()
}

/// The matrix in which each word adds to a column, given both by `entry`.
fn naive_csr(texts: &[String], entry: impl Fn(&str) -> (i32, f64)) -> Csr<f64> {
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for text in texts {
        let mut row = BTreeMap::new();
        for (column, value) in text.split_whitespace().map(&entry) {
            *row.entry(column).or_insert(0.0) += value;
        }
        columns.extend(row.keys());
        values.extend(row.values());
        starts.push(columns.len() as i64);
    }
    (starts, columns, values)
}

#[test]
fn counting_sums_the_weighted_rows_of_each_class_in_order_on_any_number_of_threads() {
    let (example, mut random) = (Example::random(1000, 420), Random::new());
    let classes = Vec::from_iter((0..1000).map(|_| random.below(7) as u32));
    let weights = random.floats(1000, 0.0, 2.0);
    let mut expected = vec![vec![0.0; 420]; 7];
    for ((row, &class), weight) in example.rows.iter().zip(&classes).zip(&weights) {
        expected[class as usize]
            .iter_mut()
            .zip(row)
            .for_each(|(sum, value)| *sum += weight * value);
    }
    let labels = Labels { weights: Some(&weights), ..labels(&classes) };
    at_each_level(|| {
        for limit in [1, 3] {
            assert!(count(&example.sparse(), labels, threads(limit)) == Ok(expected.concat()));
        }
    });
}

#[test]
fn a_sparse_entry_must_be_in_range_finite_and_without_a_threshold_not_negative() {
    let sum = |column, value, threshold| {
        let (columns, values) = (&[column], &[value]);
        let matrix = Sparse { starts: &[0, 1], columns, values, width: 1, threshold };
        count(&matrix, labels(&[0]), threads(1))
    };
    at_each_level(|| {
        for (column, value) in [(1, 1.0), (-1, 1.0), (0, -1.0), (0, f64::NAN), (0, f64::INFINITY)] {
            assert_eq!(sum(column, value, None), Err(Error::Irregular));
        }
        let binarized = [-1.0, 2.0, 2.5].map(|value| sum(0, value, Some(2.0)).unwrap()[0]);
        assert_eq!(binarized, [0.0, 0.0, 1.0]);
    });
}

#[test]
fn categories_count_as_one_hot_columns_in_either_layout() {
    let by_row = [0, 2, 1, 0, 1, 2];
    at_each_level(|| {
        for (values, by_column) in [(&by_row[..], false), (&transposed(&by_row, 2), true)] {
            let categories = Dense { values, shape: [3, 2], by_column };
            assert_eq!(categories.maxima(threads(1)), Ok(vec![1, 2]));
            let sums =
                |starts| count(&OneHot { categories, starts }, labels(&[0, 1, 0]), threads(1));
            let expected = [[1.0, 1.0, 0.0, 0.0, 2.0], [0.0, 1.0, 1.0, 0.0, 0.0]];
            assert_eq!(sums(&[0, 2, 5]), Ok(expected.concat()));
            assert_eq!(sums(&[0, 2, 4]), Err(Error::Irregular));
        }
    });
}

#[test]
fn the_table_of_logs_has_the_formula_of_each_variant() {
    let (features, documents) = (75, [9.0, 11.0, 20.0]);
    let counts = Random::new().floats(3 * features, 0.0, 9.0);
    let sums =
        |values: &[f64], width| Vec::from_iter(values.chunks(width).map(|row| row.iter().sum()));
    let by_class: Vec<f64> = sums(&counts, features);
    let by_feature: Vec<f64> = sums(&transposed(&counts, features), 3);
    for variant in [Variant::Multinomial, Variant::Complement, Variant::Bernoulli] {
        let expected = Vec::from_iter((0..3 * features).map(|at| {
            let (feature, class) = (at / 3, at % 3);
            let own = counts[class * features + feature];
            let others = by_class.iter().sum::<f64>() - by_class[class];
            match variant {
                Variant::Multinomial => ((own + 0.2) / (by_class[class] + 15.0)).ln(),
                Variant::Complement => -((by_feature[feature] - own + 0.2) / (others + 15.0)).ln(),
                Variant::Bernoulli => ((own + 0.2) / (documents[class] + 0.4)).ln(),
            }
        }));
        let arrays = [&counts[..], &by_class, &by_feature, &documents];
        at_each_level(|| {
            assert_close(&log_table(variant, 0.2, arrays, threads(1)).unwrap(), &expected)
        });
    }
    let infinite = [&[f64::INFINITY][..]; 4];
    assert_eq!(log_table(Variant::Multinomial, 1.0, infinite, threads(1)), Err(Error::Irregular));
}

#[test]
fn log_odds_come_with_the_log_probability_that_all_features_are_absent() {
    for (features, classes) in [(1, 1), (13, 3), (3001, 11)] {
        let shares = Random::new().floats(features * classes, 0.001, 0.99);
        let logs = Vec::from_iter(shares.iter().map(|p| p.ln()));
        let odds = Vec::from_iter(shares.iter().map(|p| (p / (1.0 - p)).ln()));
        let absent = |class| shares[class..].iter().step_by(classes).map(|p| (1.0 - p).ln()).sum();
        at_each_level(|| {
            let found = log_odds(&logs, classes, threads(1)).unwrap();
            assert_close(&found.0, &odds);
            assert_close(&found.1, &Vec::from_iter((0..classes).map(absent)));
        });
    }
    at_each_level(|| assert_eq!(log_odds(&[-1.0, 0.0], 2, threads(1)), Err(Error::Irregular)));
}

#[test]
fn the_product_is_that_of_dense_matrices_for_any_number_of_classes() {
    let (example, mut random) = (Example::random(4, 9), Random::new());
    for classes in (1..=33).chain([70]) {
        let [weights, offsets] =
            [9 * classes, classes].map(|count| random.floats(count, -9.0, 0.0));
        let expected = Vec::from_iter((0..4 * classes).map(|at| {
            let (row, class) = (&example.rows[at / classes], at % classes);
            let products = row.iter().zip(weights[class..].iter().step_by(classes));
            offsets[class] + products.map(|(value, weight)| value * weight).sum::<f64>()
        }));
        let product = Product { matrix: &example.sparse(), weights: &weights, offsets: &offsets };
        at_each_level(|| assert_close(&scores(&product, Output::Joint, threads(1)), &expected));
    }
}

#[test]
fn scores_that_give_no_probabilities_are_irregular() {
    let matrix =
        &Sparse::<f64> { starts: &[0, 0], columns: &[], values: &[], width: 1, threshold: None };
    let predict = |offsets: [f64; 2]| {
        let product = Product { matrix, weights: &[0.0; 2], offsets: &offsets };
        Decision::default().predict(&product, &mut [0], threads(1))
    };
    assert_eq!(predict([f64::NEG_INFINITY, 0.0]), Ok(()));
    for offsets in [[f64::NEG_INFINITY; 2], [0.0, f64::NAN], [0.0, f64::INFINITY]] {
        assert_eq!(predict(offsets), Err(Error::Irregular));
    }
}

#[test]
fn moments_are_those_of_two_passes_over_each_column_in_either_layout() {
    // More rows than are counted in one part.
    let (rows, mut random) = (4500, Random::new());
    let by_row = random.floats(rows * 3, 100.0, 110.0);
    let (by_column, weights) = (transposed(&by_row, 3), random.floats(rows, 0.0, 2.0));
    let (classes, mut expected) = ([0, 1].repeat(rows / 2), Vec::new());
    for (class, column) in (0..2).flat_map(|class| by_column.chunks(rows).map(move |c| (class, c)))
    {
        let sum = |of: &dyn Fn(f64) -> f64| {
            (class..rows).step_by(2).map(|row| weights[row] * of(column[row])).sum::<f64>()
        };
        let mean = sum(&|x| x) / sum(&|_| 1.0);
        expected.extend([sum(&|_| 1.0), mean, sum(&|x| (x - mean).powi(2))]);
    }
    let labels = Labels { weights: Some(&weights), ..labels(&classes) };
    at_each_level(|| {
        for (values, by_column) in [(&by_row, false), (&by_column, true)] {
            let found = moments(Dense { values, shape: [rows, 3], by_column }, labels, threads(1));
            assert_close(bytemuck::cast_slice(&found.unwrap()), &expected);
        }
    });
}

#[test]
fn gaussian_rows_score_the_offset_less_half_the_squared_standard_distances() {
    let mut random = Random::new();
    for classes in [1, 8, 11] {
        let [values, means, variances, offsets] =
            [2 * 3, 3 * classes, 3 * classes, classes].map(|count| random.floats(count, 0.5, 5.0));
        let expected = Vec::from_iter((0..2 * classes).map(|at| {
            let (row, class) = (3 * (at / classes), at % classes);
            let square = |column: usize| {
                (values[row + column] - means[3 * class + column]).powi(2)
                    / variances[3 * class + column]
            };
            offsets[class] - (0..3).map(square).sum::<f64>() / 2.0
        }));
        let matrix = Dense { values: &values, shape: [2, 3], by_column: false };
        let rows = GaussianRows::new(matrix, &means, &variances, &offsets);
        at_each_level(|| assert_close(&scores(&rows, Output::Joint, threads(1)), &expected));
    }
}

#[test]
fn a_learned_matrix_counts_each_word_in_its_sorted_column_on_any_number_of_threads() {
    let texts = Random::new().texts(800, 100, 2000);
    let mut words = Vec::from_iter(texts.iter().flat_map(|text| text.split_whitespace()));
    words.sort_unstable();
    words.dedup();
    let expected = naive_csr(&texts, |word| (words.binary_search(&word).unwrap() as i32, 1.0));
    for limit in [1, 3] {
        let (lexicon, bags) = learned(&texts, limit);
        assert!(lexicon.entries().all(|(word, column)| words[column as usize].as_bytes() == word));
        assert!(csr(&bags) == expected);
        let again = lexicon.bags(&analyzer(), &documents(&texts), threads(limit)).unwrap();
        assert!(csr(&again) == expected);
    }
}

#[test]
fn a_hashed_matrix_sums_the_signs_in_each_bucket_for_any_number_of_buckets() {
    // Rows both shorter and longer than the radix sort takes, with columns of one to four digits.
    let texts = Random::new().texts(8, 300, 200);
    at_each_level(|| {
        for (buckets, signed) in
            [(1, true), (2, true), (300, false), (1 << 20, true), (!0 >> 1, true)]
        {
            let expected = naive_csr(&texts, |word| {
                let hash = murmur3::murmur3_32_of_slice(word.as_bytes(), 0).cast_signed();
                (
                    (hash.unsigned_abs() % buckets) as i32,
                    if signed && hash < 0 { -1.0 } else { 1.0 },
                )
            });
            let buckets = NonZero::new(buckets).unwrap();
            let bags = Bags::hashed(&analyzer(), &documents(&texts), buckets, signed, threads(1));
            assert_eq!(csr(&bags.unwrap()), expected);
        }
    });
}

#[test]
fn dropping_columns_from_the_matrix_equals_dropping_them_from_the_lexicon() {
    let texts = ["cc aa bb cc", "bb", "cc"];
    let ((lexicon, mut bags), new_columns) = (learned(&texts, 1), [0, NO_COLUMN, 1]);
    assert_eq!(bags.totals(3), [[1, 1], [2, 2], [2, 3]]);
    let expected = (vec![0, 2, 2, 3], vec![0, 1, 1], vec![1.0, 2.0, 1.0]);
    bags.keep(&new_columns, threads(1)).unwrap();
    assert_eq!(csr(&bags), expected);
    let lexicon = lexicon.keep(&new_columns).unwrap();
    assert_eq!(csr(&lexicon.bags(&analyzer(), &documents(&texts), threads(1)).unwrap()), expected);
}

#[test]
fn scaling_takes_the_term_frequency_then_the_idf_then_the_norm() {
    let (_, bags) = learned(&["aa aa bb", ""], 1);
    let (plain, idf) = (Scaling::default(), Some(&[1.5, 4.0][..]));
    for (scaling, expected) in [
        (Scaling { binary: true, idf, ..plain }, [1.5, 4.0]),
        (Scaling { sublinear: true, idf, ..plain }, [1.5 * (1.0 + 2_f64.ln()), 4.0]),
        (Scaling { norm: Some(1), idf, ..plain }, [3.0 / 7.0, 4.0 / 7.0]),
        (Scaling { norm: Some(2), idf, ..plain }, [0.6, 0.8]),
    ] {
        assert_close(&bags.to_csr(scaling, |value| value, threads(1)).unwrap().2, &expected);
    }
}
