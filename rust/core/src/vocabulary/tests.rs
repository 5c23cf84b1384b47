use std::collections::HashSet;

use super::key::{Hasher, SHORT};
use super::*;
use crate::testing::at_each_level;

#[test]
fn a_short_key_ignores_what_follows_the_feature_and_gives_its_bytes_back() {
    let window = b"na\xC3\xAFve\0bayes \0\0z";
    for length in 0..=SHORT {
        let key = Key::short(window, length);
        assert!(key == Key::of(&window[..length]) && !key.is_long());
        assert_eq!(key.bytes(), &window[..length]);
    }
}

#[test]
fn a_long_key_remembers_its_place_and_can_forget_it() {
    let key = Key::of(&[b'a'; SHORT + 1]);
    let placed = key.placed(1 << 31);
    assert!(key.is_long() && placed.is_long() && placed != key && placed.unplaced() == key);
    assert_eq!(placed.place(), 1 << 31);
    assert!(key != Key::of(&[b'a'; SHORT + 2]));
}

#[test]
fn short_keys_sort_as_their_features_do() {
    let features = ["", "a", "aa", "aaaaaaaaaaaaaaaa", "aaaaaaaaaaaaaaab", "b", "é"];
    let numbers = features.map(|feature| Key::of(feature.as_bytes()).sortable());
    assert!(numbers.is_sorted_by(|a, b| a < b));
}

#[test]
fn every_byte_of_a_key_reaches_the_low_bits_of_its_hash() {
    for at in 0..SHORT {
        let bucket = |byte| {
            let mut feature = [b'a'; SHORT];
            feature[at] = byte;
            Hasher::default().hash(Key::of(&feature)) % 1024
        };
        // Chance gives about 120. The bound is loose since the hash is seeded anew in each process.
        assert!((0..128).map(bucket).collect::<HashSet<_>>().len() > 64, "byte {at}");
    }
}

#[test]
fn the_features_of_one_vocabulary_are_found_in_and_added_to_another() {
    at_each_level(|| {
        let long = "longer than sixteen bytes";
        let [mut ours, theirs] = [&["b", long][..], &[long, "", "b", &long[1..]]].map(|features| {
            let mut vocabulary = Vocabulary::default();
            for feature in features {
                vocabulary.intern(feature.as_bytes()).unwrap();
            }
            vocabulary
        });
        let (members, mut ids) = (Members(&theirs, &[1, 2, 3, 4, 2]), [9; 5]);
        ours.find_all(members, &mut ids);
        assert_eq!(ids, [2, UNKNOWN, 1, UNKNOWN, UNKNOWN]);
        ours.intern_all(members, &mut ids).unwrap();
        assert_eq!(ids, [2, 3, 1, 4, 3]);
        assert_eq!(ours.feature(4), &long.as_bytes()[1..]);
    });
}

#[test]
fn room_for_too_many_features_is_refused() {
    assert_eq!(Vocabulary::default().reserve(MAX_FEATURES), Err(crate::Error::TooManyFeatures));
}
