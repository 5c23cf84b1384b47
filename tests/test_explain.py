"""Explanations add up, top features mean something, and users' text stays text."""

import math

import numpy as np
import pytest
from matplotlib import pyplot
from support import TEXTS, assert_close, calibration_error, echoing, records, tagged, tickets

import nbfast.plot
from nbfast import LinearClassifier, TableClassifier, TextClassifier


def check_adds_up(model, x, nothing):
    explanation = model.explain(x)
    assert explanation.label == model.predict_one(x)
    logs, empty = (
        dict(zip(model.classes_, row, strict=True)) for row in model.predict_log_proba([x, nothing])
    )
    first = logs.pop(explanation.label)
    assert explanation.runner_up == max(logs, key=logs.get)
    total = explanation.baseline + sum(odds for _, odds in explanation.contributions)
    assert_close(total, first - logs[explanation.runner_up])
    return explanation.baseline, empty[explanation.label] - empty[explanation.runner_up]


def test_the_textbook_case(model):
    explanation = model.explain("Parcel, parcel zzz")
    assert explanation == (
        "ship",
        "bill",
        pytest.approx(math.log(1 / 2)),
        [("parcel", pytest.approx(2 * math.log((2 / 7) / (1 / 9))))],
    )
    assert str(explanation).splitlines() == [
        "ship rather than bill",
        "log-odds  feature",
        "  +1.889  parcel",
        "  -0.693  (baseline)",
        "  +1.196  (total)",
    ]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"variant": "complement", "weighting": "tfidf", "sublinear_tf": True},
        {"variant": "bernoulli", "min_df": 3},
        {"weighting": "binary", "n_features": 50, "ngram_range": (1, 2)},
        {"tokenizer": str.split, "costs": {("c0", "c1"): 50, ("c0", "c2"): 50}},
    ],
    ids=lambda options: ",".join(options),
)
def test_features_account_for_all_but_the_odds_of_an_empty_text(backend, options):
    texts, labels = echoing(80)
    model = TextClassifier(**options).fit(texts, labels)
    asked = echoing(5, seed=1)[0]
    plain = [check_adds_up(model, text, "") for text in asked]
    assert_close(*np.transpose(plain))
    if "costs" not in options:  # calibration scales each feature alike
        labels = [label == "c0" for label in labels]  # so that the rival stays the same
        before = model.fit(texts, labels).explain(asked[0])
        after = model.calibrate(texts, labels).explain(asked[0])
        check_adds_up(model, asked[0], "")
        ratio = after.contributions[0][1] / before.contributions[0][1]
        assert abs(ratio - 1) > 0.01
        assert_close(
            [odds for _, odds in after.contributions],
            [ratio * odds for _, odds in before.contributions],
        )


def test_a_table_row_is_explained_by_its_cells_and_words(backend):
    columns, labels = records(100)
    model = TableClassifier(columns={"size": "gaussian", "message": "text"}).fit(columns, labels)
    word = columns["message"][0].split()[0]
    row = {"size": 1.5, "amount": None, "count": 2, "colour": "pink", "urgent": True}
    row["message"] = f"{word} unheard"
    assert_close(*check_adds_up(model, row, dict.fromkeys(row)))
    features = {feature for feature, _ in model.explain(row).contributions}
    assert features == {"size: 1.5", "count: 2", "urgent: 1", f"message: {word}"}
    before, after = model.explain(row), model.calibrate(columns, labels).explain(row)
    check_adds_up(model, row, dict.fromkeys(row))
    pairs = zip(after.contributions, before.contributions, strict=True)
    ratios = [ours[1] / theirs[1] for ours, theirs in pairs]
    assert_close(ratios, [ratios[0]] * 4)


def test_one_class_has_no_runner_up(backend):
    explanation = TextClassifier().fit(["aa"], ["only"]).explain("aa")
    assert explanation == ("only", None, 0, [])
    assert "the only class" in str(explanation)


def test_users_text_stays_text(backend):
    hostile = "<script>\x1b[2J$x$"
    model = TextClassifier(tokenizer=str.split, lowercase=False).fit([hostile, "bb"], ["<b>", "\n"])
    explanation = model.explain(hostile)
    html = explanation._repr_html_()
    assert "&lt;script&gt;" in html
    assert not any(part in html for part in ("<script>", "<b>", "\x1b"))
    assert all(line.isprintable() for line in str(explanation).split("\n"))
    assert len(str(explanation).split("\n")) == 5


def test_a_long_explanation_is_cut_but_still_adds_up(backend):
    text = " ".join(f"w{n}" for n in range(50))
    lines = str(TextClassifier().fit([text, "zz"], [1, 2]).explain(text)).splitlines()
    numbers = [float(line.split()[0]) for line in lines[2:]]
    assert "(30 more)" in lines[-3]
    assert sum(numbers[:-1]) == pytest.approx(numbers[-1], abs=0.02)


@pytest.mark.parametrize("options", [{}, {"alpha": 1e-6}, {"weighting": "tfidf"}])
def test_words_seen_once_do_not_swamp_the_top(backend, options):
    texts = [f"the refund once{n}" for n in range(40)] + [f"the parcel just{n}" for n in range(40)]
    labels = ["bill"] * 40 + ["ship"] * 39 + ["bill"]
    top = TextClassifier(**options).fit(texts, labels).top_features(3)
    assert [top[label][0][0] for label in ("bill", "ship")] == ["refund", "parcel"]
    for features in top.values():
        odds = [odds for _, odds in features]
        assert len(odds) == 3
        assert odds == sorted(odds, reverse=True)
        assert odds[0] > 2 * odds[1] > 0


def test_the_unit_of_sample_weights_changes_no_top_feature(backend):
    texts, labels = echoing(60)
    weighted = TextClassifier().fit(texts, labels, [64] * 60)
    assert weighted.top_features() == TextClassifier().fit(texts, labels).top_features()


def test_the_top_few_start_the_whole_list():
    model = TextClassifier().fit(*echoing(2000))
    assert model.top_features(2) == {c: top[:2] for c, top in model.top_features(10**6).items()}


def test_top_features_are_those_in_use(backend):
    assert tickets(min_df=2).top_features() == {"bill": [], "ship": []}
    with pytest.raises(ValueError, match="n_features"):
        tickets(n_features=64).top_features()


@pytest.mark.parametrize("kind", ["gaussian", "density"])
def test_a_table_lists_ranges_categories_and_words(backend, kind):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    rows = {"kg": rng.normal(10 * y), "code": y / 2, "body": np.take(TEXTS, y)}
    model = TableClassifier(columns={"kg": kind, "code": "categorical", "body": "text"}).fit(
        rows, y
    )
    names = [name for name, _ in model.top_features(20)[1]]
    assert {"code: 0.5", "body: refund"} < set(names)
    assert any(name.startswith("kg >= 1") for name in names)
    assert not any(name.startswith("kg <") for name in names)


@pytest.fixture
def ax():
    figure, ax = pyplot.subplots()
    yield ax
    figure.canvas.draw()
    pyplot.close(figure)


def test_the_bars_are_the_top_features(ax):
    model = TextClassifier(tokenizer=str.split).fit([r"$\bad$ aa", "bb"], [r"$\x$", "_b"])
    assert nbfast.plot.top_features(model, 2, ax=ax) is ax
    features = [pair for pairs in model.top_features(2).values() for pair in pairs]
    drawn = zip(ax.get_yticklabels(), ax.patches, strict=True)
    assert [(name.get_text(), bar.get_width()) for name, bar in drawn] == features
    assert [text.get_text() for text in ax.texts] == [r"$\x$", "_b"]


def test_reliability_shows_the_calibration_error(ax):
    model, test = TextClassifier().fit(*echoing(500)), echoing(500, seed=1)
    assert nbfast.plot.reliability(model, *test, ax=ax) is ax
    assert f"{calibration_error(model, *test):.3f}" in ax.get_legend().get_texts()[0].get_text()
    confidence, accuracy = ax.lines[1].get_data()
    assert confidence[-1] > accuracy[-1]


def test_reliability_of_one_class_shows_a_bias_for_it(ax):
    model, (texts, labels) = (
        TextClassifier(priors={"c0": 0.999, "c1": 0.001}).fit(*echoing(500, 2)),
        echoing(500, 2, seed=1),
    )
    nbfast.plot.reliability(model, texts, labels, "c0", ax=ax)
    mean, rate = model.predict_proba(texts)[:, 0].mean(), labels.count("c0") / 500
    assert f"mean {mean:.3f}, rate {rate:.3f}" in ax.get_legend().get_texts()[0].get_text()


def test_coverage_ends_at_the_accuracy(ax):
    report = nbfast.tune(*echoing(1500)).report_
    answered, precision = nbfast.plot.coverage(report, ax=ax).lines[0].get_data()
    assert (answered[0], precision[0]) == pytest.approx((1, report.accuracy), abs=0.01)
    assert precision[answered < 0.3][0] > report.accuracy


def test_a_partial_confusion_matrix_has_the_worst_classes_and_says_so(ax):
    labels = [f"${n:02}$" for n in range(60)]
    model = TextClassifier().fit([f"w{n}" for n in range(60)], labels)
    asked = [*(f"w{n}" for n in range(60)), "w57", "w57", "w3"]
    report = nbfast.evaluate(model, asked, [*labels, "$59$", "$59$", "$58$"])
    names = [name.get_text() for name in nbfast.plot.confusion(report, ax=ax).get_yticklabels()]
    assert names[:4] == ["$59$", "$57$", "$58$", "$03$"]
    assert "40 of 60 classes" in ax.get_title()


def test_top_features_of_many_classes_fit_a_page():
    texts, labels = echoing(2000, classes=77)
    ax = nbfast.plot.top_features(TextClassifier().fit(texts, labels))
    assert len(ax.get_yticklabels()) == 77
    assert (ax.figure.get_size_inches() < (8.3, 11.7)).all()
    pyplot.close(ax.figure)


def ranges(labels, rows=1500):
    """A model whose labels each own one stretch of a column that runs from 0 to 1."""
    numbers = np.random.default_rng(0).random(rows)
    table = {"$x_$": numbers, "same": [1.5] * rows, "side": ["a", "b"] * (rows // 2)}
    return LinearClassifier().fit(table, np.array(labels)[(numbers * len(labels)).astype(int)])


def test_the_effect_on_two_classes_is_one_line_that_follows_explain(ax):
    model = ranges(["$\\bad$", "_high"])
    assert nbfast.plot.effect(model, "$x_$", ax=ax) is ax
    points, heights = ax.lines[0].get_data()
    assert len(ax.lines) == 2  # with the one at zero
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$x_$", "added to the score of _high")
    rows = [{"$x_$": x, "same": None, "side": None} for x in points]
    assert np.corrcoef(heights, model.decision_function(rows))[0, 1] > 0.98
    nbfast.plot.effect(model, "$x_$", label="$\\bad$", ax=ax)
    assert_close(ax.lines[2].get_ydata(), -heights)


def test_the_effect_on_each_class_peaks_where_the_class_lies(ax):
    labels = ["$\\bad$", "_b", "c"]
    nbfast.plot.effect(ranges(labels), "$x_$", ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == labels
    peaks = [line.get_xdata()[line.get_ydata().argmax()] for line in ax.lines[:3]]
    assert list(np.digitize(peaks, [1 / 3, 2 / 3])) == [0, 1, 2]


def test_the_effect_on_many_classes_shows_a_few(ax):
    nbfast.plot.effect(ranges(range(10), 400), "$x_$", ax=ax)
    assert len(ax.get_legend().get_texts()) == 6
    assert "6 of 10 classes" in ax.get_title()


def test_effect_says_what_it_cannot_draw():
    model = ranges(["a", "b"], 50)
    for column, message in [("side", "numeric columns"), ("no", "numeric"), ("same", "one value")]:
        with pytest.raises(ValueError, match=message):
            nbfast.plot.effect(model, column)
    with pytest.raises(ValueError, match="numeric columns"):
        nbfast.plot.effect(LinearClassifier().fit(TEXTS, [0, 1, 1]), "x")
    with pytest.raises(TypeError, match=r"plot\.effect"):
        nbfast.plot.decision_regions(model, "$x_$")
    with pytest.raises(TypeError, match=r"plot\.decision_regions"):
        nbfast.plot.effect(TableClassifier(), "x")


def test_reliability_pools_several_labels_or_shows_one(ax):
    model, (texts, truth) = LinearClassifier().fit(*tagged(300)), tagged(300, seed=1)
    nbfast.plot.reliability(model, texts, truth, ax=ax)
    nbfast.plot.reliability(model, texts, truth, 2, ax=ax)
    pooled, one = (text.get_text() for text in ax.get_legend().get_texts())
    assert f"{nbfast.evaluate(model, texts, truth).calibration_error:.3f}" in pooled
    assert f"mean {model.predict_proba(texts)[:, 2].mean():.3f}" in one
    assert f"rate {truth[:, 2].mean():.3f}" in one


def test_several_labels_have_coverage_and_top_features_but_no_confusion(ax):
    model = LinearClassifier().fit(*tagged(300))
    _, precision = nbfast.plot.coverage(model.report_, ax=ax).lines[0].get_data()
    assert precision[0] == pytest.approx(model.report_.accuracy, abs=0.03)
    ax.clear()
    names = [
        text.get_text() for text in nbfast.plot.top_features(model, 1, ax=ax).get_yticklabels()
    ]
    assert [f"t{tag}h" in name for tag, name in enumerate(names)] == [True] * 5
    with pytest.raises(ValueError, match="one label to a row"):
        nbfast.plot.confusion(model.report_)
