use std::collections::HashSet;

use super::*;
use crate::runtime::Buffer;
use crate::table::Value;
use crate::testing::{Random, analyzer, assert_close, at_each_level, documents, threads};
use crate::text::{Analyzer, TextOptions};
use crate::vocabulary::UNKNOWN;

/// Each document's features, with spaces between them.
fn spelled(corpus: &Corpus) -> Vec<String> {
    let name = |&id: &u32| str::from_utf8(corpus.vocabulary().feature(id)).unwrap();
    let text = |row| corpus.document(row).iter().map(name).collect::<Vec<_>>().join(" ");
    (0..corpus.len()).map(text).collect()
}

fn fingerprints(texts: &[impl AsRef<str>], limit: usize) -> Vec<u64> {
    fingerprint_texts(&analyzer(), &documents(texts), threads(limit)).unwrap()
}

#[test]
fn a_bag_counts_known_ids_in_order_of_appearance_and_is_empty_once_drained() {
    let (mut bag, mut counts) = (Bag::default(), Buffer::default());
    bag.add(&[3, UNKNOWN, 1, 3], 4);
    bag.add(&[90, 3, UNKNOWN], 91);
    assert_eq!(bag.drain(&mut counts), [3, 1, 90]);
    assert_eq!(*counts, [3, 1, 1]);
    bag.add(&[1], 91);
    assert_eq!(bag.drain(&mut counts), [1]);
    assert_eq!(*counts, [1]);
}

#[test]
fn each_weighting_gives_the_values_of_its_formula() {
    let values = |weighting| {
        let mut bagged = Bagged::default();
        bagged.bag.add(&[1, 2, 1], 3);
        let vector = bagged.vector(weighting, &[0.0, 1.5, 4.0]);
        vector.values.iter().map(|value| value * vector.scale).collect::<Vec<_>>()
    };
    assert_eq!(values(Weighting::Count), [2.0, 1.0]);
    assert_eq!(values(Weighting::Binary), [1.0, 1.0]);
    assert_close(&values(Weighting::TfIdf { sublinear: false }), &[0.6, 0.8]);
    let first = 1.5 * (1.0 + 2_f64.ln());
    let expected = [first, 4.0].map(|value| value / first.hypot(4.0));
    assert_close(&values(Weighting::TfIdf { sublinear: true }), &expected);
}

#[test]
fn a_document_of_no_length_is_not_divided_by_it() {
    assert_eq!(Weighting::TfIdf { sublinear: false }.scale([0.0].into_iter()), 0.0);
}

#[test]
fn idf_and_sublinear_frequencies_are_those_of_scikit_learn() {
    assert_close(&[idf(7.0, 7.0), idf(7.0, 1.0)], &[1.0, 1.0 + 4_f64.ln()]);
    for count in 1..200 {
        assert_close(&[term_frequency(count, true)], &[1.0 + f64::from(count).ln()]);
    }
}

#[test]
fn a_corpus_holds_the_words_of_its_documents_on_any_number_of_threads() {
    let texts = Random::new().texts(2500, 60, 3000);
    assert_eq!(threads(3).for_work(analyzer().work(&documents(&texts)) / 2), 3);
    for limit in [1, 3] {
        let corpus = Corpus::of(&analyzer(), &documents(&texts), threads(limit)).unwrap();
        assert!(spelled(&corpus) == texts);
    }
}

#[test]
fn appending_to_a_corpus_shares_ids_and_leaves_its_clones_alone() {
    at_each_level(|| {
        let of = |texts: &[&str]| Corpus::of(&analyzer(), &documents(texts), threads(1)).unwrap();
        let mut corpus = Corpus::default();
        corpus.append(of(&["aa bb", ""]), threads(1)).unwrap();
        let before = corpus.clone();
        corpus.append(of(&["cc aa"]), threads(1)).unwrap();
        assert_eq!(spelled(&corpus), ["aa bb", "", "cc aa"]);
        assert_eq!(corpus.document(2), [3, 1]);
        assert_eq!(spelled(&before), ["aa bb", ""]);
    });
}

#[test]
fn the_unigrams_of_a_corpus_leave_out_its_bigrams() {
    let analyzer = Analyzer::new(TextOptions { ngram_range: 1..=2, ..Default::default() }).unwrap();
    let texts = ["aa bb cc", "", "dd"];
    let corpus = Corpus::of(&analyzer, &documents(&texts), threads(1)).unwrap();
    assert_eq!((corpus.size(), spelled(&corpus.unigrams())), (6, texts.map(String::from).into()));
}

#[test]
fn a_category_is_a_document_of_one_feature_and_a_missing_cell_one_of_none() {
    let cell = |row: i128| if row % 3 == 0 { Value::Missing } else { Value::Integer(row % 7) };
    let name = |row| if row % 3 == 0 { String::new() } else { format!("{}", row % 7) };
    let corpus = Corpus::of_categories(&Vec::from_iter((0..600).map(cell)), 600, threads(1));
    assert_eq!(spelled(&corpus.unwrap()), Vec::from_iter((0..600).map(name)));
}

#[test]
fn fingerprints_are_equal_just_where_documents_have_the_same_words_as_often() {
    let texts = Random::new().texts(300, 5, 15);
    let bags = Vec::from_iter(texts.iter().map(|text| {
        let mut words: Vec<_> = text.split_whitespace().collect();
        words.sort_unstable();
        words
    }));
    at_each_level(|| {
        let found = fingerprints(&texts, 1);
        let pairs = bags.iter().zip(&found).collect::<HashSet<_>>().len();
        assert_eq!(pairs, bags.iter().collect::<HashSet<_>>().len());
        assert_eq!(pairs, found.iter().collect::<HashSet<_>>().len());
    });
}

#[test]
fn fingerprints_do_not_depend_on_the_number_of_threads() {
    let texts = Random::new().texts(1500, 60, 3000);
    assert!(fingerprints(&texts, 1) == fingerprints(&texts, 3));
}
