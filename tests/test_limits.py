"""Past a limit, a call is refused. Below it, memory follows what was seen."""

import sys

import pytest
from support import assert_close, output_of, using

from nbfast import TextClassifier


def test_too_long_a_document_is_refused_by_row(model):
    huge = bytes(2**30 + 1)  # its pages are never touched
    with pytest.raises(ValueError, match=r"row 1.*limit of 1073741824"):
        model.predict(["late", huge])


def test_too_many_classes_are_refused(backend):
    rows = 1_000_001
    with pytest.raises(ValueError, match="limit of 1,000,000"):
        TextClassifier().fit(["late"] * rows, range(rows))


@pytest.mark.parametrize(
    "text",
    ["x" * 300_000, "e" + "\u0301" * 300_000, "\ufdfa" * 3000, "包" * 30_000, "Σ." * 30_000],
    ids=["one word", "combining marks", "longest expansion", "unspaced", "sigmas"],
)
@pytest.mark.parametrize("tokenizer", ["unicode", "sklearn"])
def test_odd_texts_get_the_answers_of_the_reference(text, tokenizer):
    def scores():
        model = TextClassifier(tokenizer=tokenizer).fit([text, "other"], [0, 1])
        return model.predict_joint_log_proba([text, text[:-1]])

    with using("python"):
        expected = scores()
    assert_close(scores(), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("options", ["", "costs={(0, 1): 2}", "variant='bernoulli'"])
def test_five_thousand_classes_never_take_rows_times_classes(options):
    script = f"""
        import re
        from nbfast import TextClassifier

        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

        texts, labels = [f"w{{n}}" for n in range(100_000)], [n % 5000 for n in range(100_000)]
        before = peak()
        model = TextClassifier(n_jobs=2, {options}).fit(texts, labels)
        assert model.predict(texts[:10_000]).tolist() == labels[:10_000]
        print(peak() - before)
    """
    assert float(output_of(script)) < 100
