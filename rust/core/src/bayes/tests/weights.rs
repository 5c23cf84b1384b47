//! From counts to scores: derived afresh, updated, and with a document left out.

use std::collections::BTreeSet;

use super::*;
use crate::Error;
use crate::features::Corpus;
use crate::scoring::{FrozenTerm, Input, Output, Scorer};
use crate::testing::{assert_close, at_each_level, scores};

/// Each variant, with each weighting that it takes.
fn models() -> [BayesOptions; 7] {
    [
        (Variant::Multinomial, Weighting::Count),
        (Variant::Multinomial, Weighting::Binary),
        (Variant::Complement, Weighting::Count),
        (Variant::Complement, Weighting::Binary),
        (Variant::Bernoulli, Weighting::Binary),
        (Variant::Multinomial, TF_IDF),
        (Variant::Complement, Weighting::TfIdf { sublinear: true }),
    ]
    .map(|(variant, weighting)| BayesOptions {
        variant,
        weighting,
        alpha: 0.3,
        ..Default::default()
    })
}

fn term(counts: &mut RunningCounts, options: &BayesOptions) -> FrozenTerm {
    counts.text_term(analyzer(), options.clone(), threads(1)).unwrap()
}

fn likelihoods(term: FrozenTerm, classes: usize, texts: &[String]) -> Vec<f64> {
    let scorer = Scorer::new(vec![term], vec![0.0; classes]);
    scores(&scorer.on(Input::Texts(&documents(texts))), Output::Joint, threads(1))
}

/// The log-likelihoods of `texts` by weights that are derived afresh.
fn derived(counts: Counts, options: &BayesOptions, texts: &[String]) -> Vec<f64> {
    let classes = counts.classes().len();
    likelihoods(term(&mut counts.into(), options), classes, texts)
}

/// The same by the textbook's formulas, on dense vectors.
fn textbook(sample: &Sample, options: &BayesOptions, texts: &[String]) -> Vec<f64> {
    let count = |text: &str, word| text.split(' ').filter(|&other| other == word).count() as f64;
    let words: BTreeSet<_> = sample.texts.iter().flat_map(|text| text.split_whitespace()).collect();
    let (least, most) = options.pruning.frequency.unwrap_or((0, u64::MAX));
    let words: Vec<(&str, usize)> = (words.into_iter())
        .map(|word| (word, sample.texts.iter().filter(|text| count(text, word) > 0.0).count()))
        .filter(|&(_, frequency)| (least..=most).contains(&(frequency as u64)))
        .collect();
    let vector = |text: &String| {
        let values = Vec::from_iter(words.iter().map(|&(word, frequency)| {
            let idf = 1.0 + ((1 + sample.texts.len()) as f64 / (1 + frequency) as f64).ln();
            match (count(text, word), options.weighting) {
                (n @ 0.0, _) | (n, Weighting::Count) => n,
                (_, Weighting::Binary) => 1.0,
                (n, Weighting::TfIdf { sublinear }) => {
                    idf * if sublinear { 1.0 + n.ln() } else { n }
                }
            }
        }));
        let length = match options.weighting {
            Weighting::TfIdf { .. } => values.iter().map(|x| x * x).sum::<f64>().sqrt().max(1e-9),
            _ => 1.0,
        };
        Vec::from_iter(values.iter().map(|value| value / length))
    };

    let (alpha, classes) = (options.alpha, sample.class_count);
    let (mut counts, mut sizes) = (vec![vec![alpha; words.len()]; classes], vec![0.0; classes]);
    for ((text, &own), weight) in sample.texts.iter().zip(&sample.classes).zip(&sample.weights) {
        let (own, values) = (own as usize, vector(text));
        let weight = weight * options.class_scales.as_ref().map_or(1.0, |scales| scales[own]);
        sizes[own] += weight;
        for (class, counts) in counts.iter_mut().enumerate() {
            if (class == own) != (options.variant == Variant::Complement) {
                counts.iter_mut().zip(&values).for_each(|(count, value)| *count += weight * value);
            }
        }
    }
    let score = |values: &[f64], class: usize| {
        let total: f64 = counts[class].iter().sum();
        let of_word = |(&value, &count): (&f64, &f64)| match options.variant {
            Variant::Multinomial => value * (count / total).ln(),
            Variant::Complement => -value * (count / total).ln(),
            Variant::Bernoulli => {
                let present = count / (sizes[class] + 2.0 * alpha);
                if value > 0.0 { present.ln() } else { (1.0 - present).ln() }
            }
        };
        values.iter().zip(&counts[class]).map(of_word).sum::<f64>()
    };
    let row = |values: Vec<f64>| (0..classes).map(move |class| score(&values, class));
    texts.iter().map(vector).flat_map(row).collect()
}

#[track_caller]
fn check_against_the_textbook(sample: &Sample, options: &BayesOptions) {
    // Some words are unknown, and one text is longer than a block.
    let mut texts = Random::new().texts(6, 20, 80);
    texts.extend([String::new(), texts.join(" ").repeat(8)]);
    let expected = textbook(sample, options, &texts);
    println!("{options:?}");
    at_each_level(|| {
        assert_close(&derived(sample.counts_for(options), options, &texts), &expected)
    });
}

#[test]
fn each_variant_gives_the_likelihoods_of_the_textbook() {
    for classes in [2, 3, 20] {
        let sample = Sample::random(40, classes, 40);
        models().iter().for_each(|options| check_against_the_textbook(&sample, options));
    }
}

#[test]
fn pruned_features_are_as_if_never_seen_and_class_scales_as_if_sample_weights() {
    for mut options in models() {
        options.pruning.frequency = Some((3, 15));
        options.class_scales = Some(vec![0.5, 1.0, 3.0]);
        check_against_the_textbook(&Sample::random(40, 3, 40), &options);
    }
}

#[test]
fn priors_are_normalized() {
    assert_eq!(log_priors(&[1.0, 3.0, 0.0]), [0.25, 0.75, 0.0].map(f64::ln));
}

#[test]
fn updated_weights_equal_those_derived_afresh() {
    at_each_level(|| {
        for (options, classes) in models()[..5].iter().zip([20, 3, 20, 2, 3]) {
            let sample = Sample::random(40, classes, 400);
            let mut counts = RunningCounts::from(sample.select(0..30).counts_for(options));
            term(&mut counts, options);
            // New words come, old ones are forgotten, and forgotten ones come back.
            for (row, is_added) in [(30, true), (1, false), (2, false), (1, true), (2, true)] {
                let change = sample.select(row..row + 1).counts_for(options);
                if is_added { counts.add(&change, threads(1)) } else { counts.subtract(&change) }
                    .unwrap();
                let is_partial = counts.rows_to_derive(options) == change.feature_count();
                assert_eq!(is_partial, options.variant != Variant::Bernoulli);
                let (fresh, texts) = (Arrays::from(&**counts.counts()), &sample.texts[..4]);
                let expected = derived(fresh.try_into().unwrap(), options, texts);
                assert_close(&likelihoods(term(&mut counts, options), classes, texts), &expected);
            }
        }
    });
}

#[test]
fn a_term_keeps_its_weights_while_the_counts_go_on_learning() {
    let (sample, options) = (Sample::random(30, 3, 100), BayesOptions::default());
    let mut counts = RunningCounts::from(sample.select(0..28).counts());
    let old = term(&mut counts, &options);
    let before = likelihoods(old.clone(), 3, &sample.texts);
    counts.add(&sample.select(28..30).counts(), threads(1)).unwrap();
    assert_ne!(likelihoods(term(&mut counts, &options), 3, &sample.texts), before);
    assert_eq!(likelihoods(old, 3, &sample.texts), before);
}

#[test]
fn weights_are_derived_again_only_for_other_options() {
    let (sample, [first, _, second, ..]) = (Sample::random(30, 3, 100), models());
    let mut counts = RunningCounts::from(sample.counts());
    term(&mut counts, &first);
    assert_eq!(counts.rows_to_derive(&first), 0);
    let found = likelihoods(term(&mut counts, &second), 3, &sample.texts);
    assert_eq!(found, derived(sample.counts(), &second, &sample.texts));
}

/// The scores by `α` and class, and the number of known features, of one document left out.
fn left_out(
    sample: &Sample,
    options: &BayesOptions,
    alphas: &[f64],
    copies: &[Copies],
) -> crate::Result<(Vec<f64>, Vec<u32>)> {
    let corpus = Corpus::of(&analyzer(), &documents(&sample.texts), threads(1))?;
    let (counts, mut out) =
        (sample.counts_for(options), vec![0.0; alphas.len() * sample.class_count]);
    let known =
        LeftOut::new(&counts, &corpus, options, alphas).score(copies, &mut out, threads(1))?;
    Ok((out, known))
}

/// Takes away the part that the classes share.
fn over_first(scores: &[f64]) -> Vec<f64> {
    scores.iter().map(|score| score - scores[0]).collect()
}

#[test]
fn leaving_a_document_out_equals_subtracting_its_copies_and_deriving_again() {
    let mut sample = Sample::random(40, 3, 20);
    sample.texts[..3].fill("w0 w1 w0 w7 longer_than_a_key_4".into());
    sample.classes[..3].copy_from_slice(&[0, 0, 2]);
    sample.weights[..3].copy_from_slice(&[1.0, 0.1, 2.0]);
    let copies = [(0, 2, 1.1), (2, 1, 2.0)].map(|(class, copies, weight)| Copies {
        row: 0,
        class,
        copies,
        weight,
    });
    let alphas = [0.01, 1.0, 7.0];
    at_each_level(|| {
        // Not TF-IDF, whose IDF a subtraction would change.
        for mut options in models().into_iter().take(5) {
            options.class_scales = Some(vec![0.5, 1.0, 3.0]);
            let mut rest = RunningCounts::from(sample.counts_for(&options));
            rest.subtract(&sample.select(0..3).counts_for(&options)).unwrap();
            let (found, known) = left_out(&sample, &options, &alphas, &copies).unwrap();
            assert_eq!(known, [5]);
            for (found, alpha) in found.chunks(3).zip(alphas) {
                let term = term(&mut rest, &BayesOptions { alpha, ..options.clone() });
                let expected = likelihoods(term, 3, &sample.texts[..1]);
                assert_close(&over_first(found), &over_first(&expected));
            }
        }
    });
}

#[test]
fn a_word_of_only_the_document_left_out_is_unknown_but_stays_in_the_size_of_the_vocabulary() {
    let sample = Sample::of(&[("aa only", 0), ("aa aa", 0), ("bb", 1)], 2);
    let copies = [Copies { row: 0, class: 0, copies: 1, weight: 1.0 }];
    let (found, known) = left_out(&sample, &BayesOptions::default(), &[1.0], &copies).unwrap();
    assert_eq!(known, [1]);
    assert_close(&over_first(&found), &over_first(&[3.0 / 5.0, 1.0 / 4.0].map(f64::ln)));
}

#[test]
fn a_document_that_was_not_learned_so_cannot_be_left_out() {
    let sample = Sample::of(&[("aa", 0), ("bb", 1)], 2);
    for (class, copies, weight) in [(1, 1, 1.0), (0, 2, 1.0), (0, 1, 1.5)] {
        let copies = [Copies { row: 0, class, copies, weight }];
        let result = left_out(&sample, &BayesOptions::default(), &[1.0], &copies);
        assert_eq!(result, Err(Error::NotCounted));
    }
}

#[test]
fn left_out_scores_do_not_depend_on_the_number_of_threads() {
    let (sample, options) = (Sample::random(1000, 3, 300), &models()[4]);
    let corpus = Corpus::of(&analyzer(), &documents(&sample.texts), threads(1)).unwrap();
    let counts = sample.counts_for(options);
    let copies = Vec::from_iter((0..1000).map(|row| Copies {
        row,
        class: sample.classes[row],
        copies: 1,
        weight: sample.weights[row],
    }));
    let left_out = LeftOut::new(&counts, &corpus, options, &[0.5]);
    let [alone, together] = [1, 3].map(|limit| {
        let mut out = vec![0.0; 3000];
        (left_out.score(&copies, &mut out, threads(limit)).unwrap(), out)
    });
    assert!(alone == together);
}
