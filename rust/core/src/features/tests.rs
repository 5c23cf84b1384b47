use std::collections::{HashMap, HashSet};

use super::phrases::{PhraseTable, part_of, phrase_key};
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

#[test]
fn a_phrase_table_finds_its_phrases_and_no_others_even_where_buckets_overflow() {
    let pairs = (0..60).chain([EDGE]).flat_map(|a| (0..60).chain([EDGE]).map(move |b| (a, b)));
    let (prefixes, words): (Vec<_>, Vec<_>) = pairs.clone().unzip();
    let known =
        pairs.clone().filter(|&(a, b)| a != UNKNOWN && b != UNKNOWN).map(|(a, b)| phrase_key(a, b));
    // These all start in the last bucket, and go on from the first.
    let crowded = known.clone().filter(|&key| part_of(key, 20) == 19).take(30).collect();
    for keys in [Vec::new(), known.step_by(3).collect(), crowded] {
        let ids: HashMap<_, _> = keys.iter().copied().zip(100..).collect();
        let id = |(a, b)| ids.get(&phrase_key(a, b)).copied().unwrap_or(UNKNOWN);
        at_each_level(|| {
            let mut found = vec![7; words.len()];
            PhraseTable::new(&keys, 100).find_all(&prefixes, &words, &mut found);
            assert!(found.into_iter().eq(pairs.clone().map(id)));
        });
    }
}

fn encode(texts: &[String], longest: usize, subwords: bool, limit: usize) -> Encoding {
    let corpus = Corpus::of(&analyzer(), &documents(texts), threads(limit)).unwrap();
    let options = DictionaryOptions { ngram_range: 1..=longest, subwords, min_frequency: 2 };
    Encoding::of(&corpus, &options, threads(limit)).unwrap()
}

/// By id. An edge is `|`, and a subword is in brackets.
fn feature_names(dictionary: &Dictionary) -> Vec<String> {
    let text = |bytes| String::from(str::from_utf8(bytes).unwrap());
    let mut names = Vec::from_iter(["|".into()].into_iter().chain(dictionary.words().map(text)));
    for ids in dictionary.phrases() {
        let parts = ids.map(|id| names[if id == EDGE { 0 } else { id as usize }].as_str());
        names.push(parts.join(" "));
    }
    names.extend(dictionary.subwords().map(|subword| format!("[{}]", text(subword))));
    names
}

/// How often each word and phrase comes in a text.
fn plain_counts(text: &str, longest: usize) -> HashMap<String, u32> {
    let (framed, mut counts) = (format!("| {text} |"), HashMap::new());
    let words = Vec::from_iter(framed.split_whitespace());
    for phrase in (1..=longest).flat_map(|size| words.windows(size)) {
        if phrase.iter().any(|&word| word != "|") {
            *counts.entry(phrase.join(" ")).or_default() += 1;
        }
    }
    counts
}

#[test]
fn an_encoding_has_the_tf_idf_of_the_words_and_phrases_that_are_in_enough_documents() {
    let texts = Random::new().texts(120, 12, 150);
    let (idf, unknown) = (|frequency: u32| idf(120.0, frequency.into()), idf(120.0, 1.0));
    for longest in 1..=4 {
        let mut frequencies = HashMap::<_, u32>::new();
        for name in texts.iter().flat_map(|text| plain_counts(text, longest).into_keys()) {
            *frequencies.entry(name).or_default() += 1;
        }
        frequencies.retain(|_, frequency| *frequency >= 2);
        let found = encode(&texts, longest, false, 1);
        let names = feature_names(&found.dictionary);
        assert_eq!(frequencies, names.iter().cloned().zip(found.frequencies).skip(1).collect());

        for (text, items) in texts.iter().zip(found.rows.rows()) {
            let (mut values, mut squares) = (HashMap::new(), 0.0);
            for (name, count) in plain_counts(text, longest) {
                if let Some(&frequency) = frequencies.get(&name) {
                    let value = (1.0 + f64::from(count).ln()) * idf(frequency);
                    squares += value * value;
                    values.insert(name, value);
                } else {
                    squares += f64::from(count) * unknown * unknown;
                }
            }
            assert_eq!(items.len(), values.len());
            for item in items {
                let expected = values[&names[item.id as usize]] / squares.sqrt();
                assert!((f64::from(item.value) - expected).abs() < 1e-6, "{text}");
            }
        }
    }
}

#[test]
fn a_known_word_stands_for_its_subwords_and_an_unknown_one_is_read_as_them() {
    let found = encode(&["ab", "ab", "abc"].map(String::from), 1, true, 1);
    let names = feature_names(&found.dictionary);
    let spelled =
        |items: &[Item]| Vec::from_iter(items.iter().map(|item| names[item.id as usize].as_str()));
    let word = found.expansion.as_ref().unwrap().row(1);
    assert_eq!(spelled(word), ["ab", "[ a]", "[ab]", "[ ab]", "[b ]", "[ab ]", "[ ab ]"]);
    assert!((word.iter().map(|item| item.value * item.value).sum::<f32>() - 1.0).abs() < 1e-6);
    assert_eq!(spelled(found.rows.row(0)), ["ab"]);
    assert_eq!(spelled(found.rows.row(2)), ["[ a]", "[ab]", "[ ab]"]);
    assert_close(&found.known, &[1.0, 1.0, 0.3]);
}

#[test]
fn a_rebuilt_dictionary_reads_texts_as_they_were_encoded_at_every_instruction_level() {
    let mut texts = Random::new().texts(150, 20, 3000);
    // Its unknown words fill several blocks.
    texts.push(Vec::from_iter((0..1200).map(|word| format!("w{word}x"))).join(" "));
    let Encoding { dictionary: first, lengths, rows, known, .. } = encode(&texts, 3, true, 1);
    at_each_level(|| {
        let dictionary =
            Dictionary::new(first.words(), first.phrases(), 3, first.subwords()).unwrap();
        let (mut reading, mut buffers, mut row) =
            (ReadBuffers::default(), VectorBuffers::default(), 0);
        let mut cancel = threads(1).cancel_check();
        let read =
            dictionary.read(&analyzer(), &documents(&texts), &mut reading, &mut cancel, |found| {
                let SparseVector { ids, values, scale, .. } = lengths.vector(&found, &mut buffers);
                let item = |(&id, value): (&u32, &f64)| Item { id, value: (value * scale) as f32 };
                assert_eq!(Vec::from_iter(ids.iter().zip(values).map(item)), rows.row(row));
                assert_eq!(found.known_words, known[row]);
                row += 1;
            });
        read.unwrap();
        assert_eq!(row, texts.len());
    });
}

#[test]
fn a_dictionary_refuses_a_word_that_is_listed_twice() {
    let words = [&b"ab"[..], b"ab"].into_iter();
    assert!(Dictionary::new(words, std::iter::empty(), 1, std::iter::empty()).is_err());
}

#[test]
fn an_encoding_does_not_depend_on_the_number_of_threads() {
    let texts = Random::new().texts(2500, 60, 3000);
    let [one, three] = [1, 3].map(|limit| encode(&texts, 3, true, limit));
    assert!(feature_names(&one.dictionary) == feature_names(&three.dictionary));
    assert!(one.lengths.known == three.lengths.known && one.known == three.known);
    assert!(one.rows.rows().eq(three.rows.rows()));
}
