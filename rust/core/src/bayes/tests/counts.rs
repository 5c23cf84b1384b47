//! Counting, adding, subtracting, storing and pruning.

use super::*;
use crate::Error;
use crate::features::Corpus;
use crate::testing::at_each_level;

/// All that can be seen of some counts, in a form that does not depend on their ids.
fn contents(counts: &Counts) -> (Arrays, Vec<ClassTotals>, u64, usize) {
    (counts.into(), counts.classes().to_vec(), counts.tokens, counts.feature_count())
}

#[test]
fn counts_are_weighted_but_occurrences_and_document_frequencies_are_not() {
    let rows = [("bb aa bb", 2), ("bb", 0), ("aa bb", 2), ("cc", 0)];
    let sample = Sample { weights: vec![0.5, 1.0, 2.0, 0.0], ..Sample::of(&rows, 3) };
    let expected = Arrays {
        feature_bytes: "aabbcc".into(),
        feature_lengths: vec![2, 2, 2],
        occurrences: vec![2, 4, 1],
        frequencies: Some(vec![2, 3, 1]),
        row_lengths: vec![1, 2, 0],
        cell_classes: vec![2, 0, 2],
        cell_counts: [2.5, 1.0, 3.0].map(exact).into(),
        class_documents: vec![2, 0, 2],
        class_weights: [1.0, 0.0, 2.5].map(exact).into(),
    };
    at_each_level(|| assert_eq!(Arrays::from(&sample.counts()), expected));
}

#[test]
fn counting_a_run_of_documents_at_once_equals_counting_each() {
    // Without document frequencies, neighbours of one class and weight share a bag.
    let sample = Sample::random(200, 3, 100);
    let in_runs = Arrays::from(&sample.count_with(&Counting::default(), 1));
    assert_eq!(in_runs, Arrays { frequencies: None, ..Arrays::from(&sample.counts()) });
}

#[test]
fn counts_depend_neither_on_threads_nor_on_the_order_of_rows_nor_on_tokenizing_first() {
    let sample = Sample::random(6000, 5, 2000);
    let documents = documents(&sample.texts);
    assert_eq!(threads(3).for_work(analyzer().work(&documents) / 2), 3);
    let corpus = Corpus::of(&analyzer(), &documents, threads(1)).unwrap();
    for weighting in [Weighting::Count, TF_IDF] {
        let counting = sample.counting(&BayesOptions { weighting, ..BayesOptions::default() });
        let expected = Counts::of_corpus(&corpus, sample.labels(), &counting, threads(1)).unwrap();
        let reversed = sample.select((0..6000).rev()).count_with(&counting, 3);
        assert!(contents(&reversed) == contents(&expected), "{weighting:?}");
    }
}

#[test]
fn a_window_that_adds_and_subtracts_has_the_counts_of_the_rows_in_it() {
    let sample = Sample::random(120, 4, 1000);
    at_each_level(|| {
        let mut window = RunningCounts::from(sample.select(0..20).counts());
        for start in (0..100).step_by(10) {
            window.add(&sample.select(start + 20..start + 30).counts(), threads(1)).unwrap();
            window.subtract(&sample.select(start..start + 10).counts()).unwrap();
            let expected = sample.select(start + 10..start + 30).counts();
            assert_eq!(contents(window.counts()), contents(&expected));
            // The words that have left do not pile up.
            assert!(window.counts().vocabulary.id_limit() <= 2 * expected.feature_count() + 1);
        }
        window.subtract(&sample.select(100..120).counts()).unwrap();
        assert_eq!(contents(window.counts()), contents(&Counts::empty(4, true)));
    });
}

#[test]
fn subtracting_what_was_never_added_fails_and_changes_nothing() {
    let counts = Sample::of(&[("aa bb bb", 0), ("aa aa", 0), ("cc", 1), ("cc", 1)], 3).counts();
    for row in [("aa zz", 0), ("aa cc", 0), ("bb bb bb", 0), ("bb", 0), ("", 2)] {
        let mut running = RunningCounts::from(counts.clone());
        assert_eq!(running.subtract(&Sample::of(&[row], 3).counts()), Err(Error::NotCounted));
        assert_eq!(contents(running.counts()), contents(&counts));
    }
}

#[test]
fn a_sum_past_the_limit_fails_and_changes_nothing() {
    let heavy = Sample { weights: vec![1e19], ..Sample::of(&[("aa", 0)], 1) };
    let mut running = RunningCounts::from(heavy.counts());
    assert_eq!(running.add(&heavy.counts(), threads(1)), Err(Error::Overflow));
    assert_eq!(contents(running.counts()), contents(&heavy.counts()));
    let (twice, counting) = (["aa aa".into()], Counting::default());
    let counted = Counts::of(&analyzer(), &twice, heavy.labels(), &counting, threads(1));
    assert_eq!(counted.err(), Some(Error::Overflow));
}

#[test]
fn renumbering_classes_equals_counting_with_the_new_numbers() {
    let moved = Sample::of(&[("aa", 0), ("aa bb", 2)], 3).counts();
    let moved = moved.with_classes(&[Some(1), None, Some(3)], 5);
    assert_eq!(contents(&moved), contents(&Sample::of(&[("aa", 1), ("aa bb", 3)], 5).counts()));
}

#[test]
fn counts_survive_the_round_trip_through_arrays() {
    at_each_level(|| {
        for rows in [0, 150] {
            let counts = Sample::random(rows, 4, 600).counts();
            let restored = Counts::try_from(Arrays::from(&counts)).unwrap();
            assert_eq!(contents(&restored), contents(&counts));
        }
    });
}

#[test]
fn arrays_that_list_a_feature_twice_are_refused() {
    let arrays = Arrays::from(&Sample::of(&[("aa bb", 0)], 1).counts());
    let twice = Arrays { feature_bytes: "aaaa".into(), ..arrays };
    assert_eq!(Counts::try_from(twice).err(), Some(Error::DuplicateFeature));
}

#[test]
fn pruning_bounds_the_document_frequency_and_then_keeps_the_commonest() {
    let counts = Sample::of(&[("dd cc bb aa aa aa aa", 0), ("dd cc bb", 0), ("dd", 0)], 1).counts();
    for (frequency, max_features, rank_by_frequency, expected) in [
        (None, Some(4), false, "aabbccdd"),
        (Some((2, 2)), None, false, "bbcc"),
        (None, Some(2), false, "aadd"),
        (None, Some(2), true, "bbdd"),
        (Some((2, 3)), Some(1), false, "dd"),
        (Some((4, 9)), None, false, ""),
    ] {
        let pruning = Pruning { frequency, max_features, rank_by_frequency };
        assert_eq!(Vec::from_iter(counts.features(pruning)).concat(), expected.as_bytes());
        assert_eq!(counts.kept_count(pruning), expected.len() / 2);
    }
}
