"""A saved model comes back whole, and a bad file gets a clear error."""

import copy
import io
import json
import os
import pickle
import random
import stat
import tracemalloc
import zipfile

import numpy as np
import pytest
import strategies
from hypothesis import given, settings
from support import DATA, LABELS, TEXTS, assert_close, corpus, file_bytes, rewrite, tickets, using

import nbfast
from nbfast import ModelFileError, TextClassifier

pytestmark = pytest.mark.usefixtures("backend")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.nb"


@settings(max_examples=40)
@given(strategies.rows(), strategies.options(**strategies.OWN_OPTIONS))
def test_a_loaded_model_is_the_saved_one(path, rows, options):
    data = strategies.columns([*rows, ("aa bb cc dd " + "long_" * 4, 0, 1)])
    for name in ("min_df", "max_df", "min_token_length", "stop_words"):
        options.pop(name, None)
    model = TextClassifier(**options).fit(**data)
    model.save(path)
    for other in (nbfast.load(path), pickle.loads(pickle.dumps(model))):
        assert file_bytes(other) == path.read_bytes()
        assert_close(other.predict_log_proba(data["X"]), model.predict_log_proba(data["X"]))


@pytest.mark.parametrize(
    "labels", [["7", "007"], [True, False], [2**70, -1], [0.5, 1.0], [b"\xff", b""]]
)
def test_labels_and_the_options_that_name_them_keep_their_types(path, labels):
    first, second = labels
    options = {
        "priors": {first: 0.25, second: 0.75},
        "costs": {(first, second): 3.0},
        "class_weight": {second: 2.0},
    }
    model = TextClassifier(**options).fit(TEXTS[:2], labels)
    model.save(path)
    loaded = nbfast.load(str(path))
    assert repr(loaded.classes_) == repr(model.classes_)
    assert loaded.get_params() == model.get_params()


def test_a_loaded_model_goes_on_learning(path):
    X, y = corpus(60)
    options = {"min_df": 2, "stop_words": "english"}
    TextClassifier(**options).fit(X[:40], y[:40]).save(path)
    loaded = nbfast.load(path)
    assert "the" in loaded.stop_words
    loaded.partial_fit(X[40:], y[40:]).forget(X[:10], y[:10])
    assert file_bytes(loaded) == file_bytes(TextClassifier(**options).fit(X[10:], y[10:]))


def version_1_model():
    options = {"ngram_range": (1, 2), "min_df": 0.1, "stop_words": ["the"], "alpha": 0.5}
    texts = [*TEXTS, "the 包裹 was İstanbul's extraordinarily late"]
    model = TextClassifier(**options, costs={("ship", "bill"): 2})
    return model.fit(texts, [*LABELS, "ship"], [1, 2, 0.5, 300])


def test_a_version_1_file_opens_whole():
    loaded, expected = nbfast.load(DATA / "text-v1.nb"), version_1_model()
    assert file_bytes(loaded) == file_bytes(expected)
    assert loaded.predict_one("包裹") == "ship"


def test_a_tuned_version_1_file_opens_whole():
    model = nbfast.load(DATA / "tuned-v1.nb")
    assert file_bytes(model) == (DATA / "tuned-v1.nb").read_bytes()
    assert (model.tuning_["offsets"][0], model.metadata) == (True, {"text": "body"})
    # What the model gave when it was saved.
    assert_close(
        model.predict_proba(["w1 w3 w3 zz", ""])[:, 0], [0.6571866506332054, 0.315333558128446]
    )


def test_version_1_offsets_and_new_priors_give_the_answers_that_they_gave(backend):
    model, asked = nbfast.load(DATA / "offsets-v1.nb"), ["w1 x1 y1 w4", "w2 w2 x9", ""]
    assert_close(
        model.predict_proba(asked)[:, 0],
        [0.07682396573728908, 0.06463228635463834, 0.28666669783144455],
    )
    model.set_params(priors="uniform")
    assert_close(
        model.predict_proba(asked)[:, 0],
        [0.17155101528762978, 0.14671559365555292, 0.5000000381008193],
    )


def test_the_file_is_a_plain_npz_and_pickle_wraps_it(model):
    data = file_bytes(model)
    assert data in pickle.dumps(model)
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        assert json.loads(archive["header"].tobytes())["classes"] == ["bill", "ship"]
        assert archive["feature_bytes"].tobytes() == b"chargeinvoicelateparcelrefund"


def test_either_engine_opens_the_file_of_the_other(model, backend, path):
    model.save(path)
    with using("python" if backend == "rust" else "rust"):
        assert nbfast.load(path).predict_proba(["parcel"])[0, 1] == pytest.approx(0.5625)


def test_a_callable_tokenizer_goes_into_a_pickle_but_not_a_file(path):
    model = tickets(tokenizer=str.split)
    with pytest.raises(ValueError, match="callable tokenizer"):
        model.save(path)
    assert not path.exists()
    assert pickle.loads(pickle.dumps(model)).predict_one("parcel") == "ship"


def test_a_model_that_could_not_predict_is_not_saved(path):
    with pytest.raises(ValueError, match="class_weight names 'shp'"):
        TextClassifier(class_weight={"shp": 2}).partial_fit(TEXTS, LABELS).save(path)


def test_copies_keep_options_that_are_not_yet_in_force(model):
    assert copy.deepcopy(TextClassifier(alpha=-1)).alpha == -1
    copied = copy.deepcopy(model.set_params(alpha=-1, lowercase=False, n_jobs=1))
    assert copied.get_params() == model.get_params()
    with pytest.raises(ValueError, match="lowercase"):
        copied.set_params(alpha=1).predict(TEXTS)
    assert copied.set_params(lowercase=True).predict_one("parcel") == "ship"


def test_every_truncation_is_refused(model, path):
    data = file_bytes(model)
    for length in range(0, len(data), 7):
        path.write_bytes(data[:length])
        with pytest.raises(ModelFileError, match="damaged"):
            nbfast.load(path)


def test_damaged_bytes_give_an_error_or_the_same_model(path):
    data, rng, refused = file_bytes(version_1_model()), random.Random(0), 0
    for _ in range(1500):
        damaged = bytearray(data)
        at = rng.randrange(len(data))
        damaged[at : at + rng.choice([0, 1, 1, 1, 4])] = rng.randbytes(rng.choice([0, 1, 1, 1, 4]))
        path.write_bytes(damaged)
        try:
            loaded = nbfast.load(path)
        except ModelFileError:
            refused += 1
        else:
            assert data in pickle.dumps(loaded)
    assert refused > 1000


@pytest.mark.parametrize("variant", ["multinomial", "complement", "bernoulli"])
def test_changed_numbers_with_good_checksums_give_an_error_or_a_sound_model(path, variant):
    data, rng, refused = file_bytes(tickets(variant=variant, min_df=0.1)), random.Random(0), 0
    names = [name for name, array in np.load(io.BytesIO(data)).items() if array.size]
    names.remove("header")

    def change(array):
        array = array.astype(np.uint8 if name == "feature_bytes" else np.uint64)
        value = rng.choice([0, 1, 2, 5, 49, 128, 255, 2**32, 2**63, 2**64 - 1])
        array[rng.randrange(array.size)] = min(value, np.iinfo(array.dtype).max)
        return array

    for name in names * 25:
        path.write_bytes(data)
        rewrite(path, **{name: change})
        try:
            loaded = nbfast.load(path)
        except ModelFileError:
            refused += 1
        else:
            assert loaded.predict_proba(TEXTS).sum(axis=1) == pytest.approx([1, 1, 1])
            assert file_bytes(pickle.loads(pickle.dumps(loaded))) == file_bytes(loaded)
    assert 50 < refused < 25 * len(names)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": lambda h: {"version": 99}}, "newer nbfast.*upgrade"),
        ({"header": lambda h: {"tokenizer_version": 99}}, "newer nbfast.*upgrade"),
        ({"header": lambda h: {"format": "other"}}, "another format"),
        ({"header": lambda h: {"classes": ["ship", "bill"]}}, "not in order"),
        ({"header": lambda h: {"classes": ["bill", 1]}}, "one type"),
        ({"header": lambda h: {"classes": ["bill"]}}, "damaged"),
        ({"header": lambda h: {"options": h["options"] | {"alpha": 0}}}, "alpha"),
        ({"header": lambda h: {"options": h["options"] | {"extra": 1}}}, "options"),
        ({"header": lambda h: {"options": []}}, "damaged"),
        ({"save": np.savez_compressed}, "compressed"),
        ({"cell_wholes": lambda a: a.astype(object)}, "wrong type|too large"),
        ({"cell_wholes": lambda a: a.astype(float)}, "wrong type"),
        ({"cell_wholes": lambda a: a[:-1]}, "wrong length"),
        ({"cell_wholes": lambda a: a * 0}, "a count is 0"),
        ({"cell_classes": lambda a: a + 1}, "wrong class"),
        ({"class_documents": lambda a: a * 0}, "no documents"),
        ({"feature_bytes": lambda a: a | 0x80}, "utf-8"),
        ({"feature_bytes": lambda a: a * 0 + 97}, "twice"),
        ({"occurrences": lambda a: np.zeros(10**6, np.uint8)}, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_inconsistent_file_is_refused_with_the_cause(model, path, changes, message):
    model.save(path)
    rewrite(path, **changes)
    with pytest.raises(ModelFileError, match=message):
        nbfast.load(path)


def test_a_column_with_more_rows_than_its_table_is_refused(path):
    nbfast.TableClassifier().fit({"x": [1, 2]}, [1, 2]).save(path)
    rewrite(path, **{"0.cell_wholes": lambda _: np.array([1, 2**63], np.uint64)})
    with pytest.raises(ModelFileError, match="more rows than its table"):
        nbfast.load(path)


@pytest.mark.parametrize(
    "change", [{"calibration": {"scale": 1}}, {"offsets": [["ship", 1e9]]}, {"metadata": {"a": 1}}]
)
def test_wrong_adjustments_are_refused(model, path, change):
    model.save(path)
    rewrite(path, header=lambda _: change)
    with pytest.raises(ModelFileError):
        nbfast.load(path)


def test_files_that_claim_or_have_a_huge_size_are_refused_in_little_memory(tmp_path):
    with (tmp_path / "junk").open("wb") as file:
        file.truncate(2**31)
    with zipfile.ZipFile(tmp_path / "shape", "w") as archive, archive.open("header.npy", "w") as f:
        header = {"descr": "|u1", "fortran_order": False, "shape": (2**40,)}
        np.lib.format.write_array_header_1_0(f, header)
    with (tmp_path / "bomb").open("wb") as file:
        np.savez_compressed(file, header=np.zeros(2**25, np.uint8))
    (tmp_path / "pickle").write_bytes(pickle.dumps({"a": 1}))

    tracemalloc.start()
    for name in ("junk", "shape", "bomb", "pickle"):
        with pytest.raises(ModelFileError, match=name):
            nbfast.load(tmp_path / name)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**21


def test_errors_of_the_file_system_name_the_users_path(model, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.nb"):
        nbfast.load(tmp_path / "absent.nb")
    with pytest.raises(FileNotFoundError, match=r"model\.nb"):
        model.save(tmp_path / "absent" / "model.nb")
    for folder in (tmp_path, f"{tmp_path}/new/"):
        with pytest.raises(IsADirectoryError):
            model.save(folder)
    assert list(tmp_path.iterdir()) == []


@posix
def test_saving_again_keeps_permissions_and_links(model, path):
    path.touch()
    path.chmod(0o640)
    (link := path.with_name("latest.nb")).symlink_to(path)
    model.save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert path.read_bytes() == file_bytes(model)
