"""Prior times likelihood, on columns whose right answers are known."""

import math

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from support import assert_close, corpus

import nbfast.plot
from nbfast import TableClassifier, TextClassifier

pytestmark = pytest.mark.usefixtures("backend")

NUMERIC = ["gaussian", "density"]


def fit(values, labels, kind, **options):
    return TableClassifier(columns={"x": kind}, **options).fit({"x": values}, labels)


def vehicles(**options):
    """Cars of N(4, 0.5²) metres and trucks of N(6, 0.5²), exactly."""
    return fit([3.5, 4.5, 5.5, 6.5], ["car", "car", "truck", "truck"], "gaussian", **options)


def four_peaks(rows, seed):
    rng = np.random.default_rng(seed)
    first = rng.integers(2, size=rows)
    values = rng.normal(size=rows) + 8 * rng.integers(2, size=rows) + 4 * first
    return {"x": values}, np.where(first, "w1", "w2")


def test_the_posterior_of_a_category_follows_the_counts_and_the_priors():
    lengths = ["4 m"] * 100 + ["6 m"] * 900
    kinds = ["car"] * 80 + ["truck"] * 20 + ["car"] * 420 + ["truck"] * 480
    model = TableClassifier(alpha=1e-9).fit({"length": lengths}, kinds)
    assert model.columns_ == {"length": "categorical"}
    assert model.predict_proba([{"length": "4 m"}])[0, 0] == pytest.approx(0.8)
    assert model.bayes_error("length") == pytest.approx(0.44)
    model.set_params(priors={"car": 0.01, "truck": 0.99})
    assert model.predict_one({"length": "4 m"}) == "truck"


def test_two_gaussians_meet_half_way():
    model = vehicles()
    five = pytest.approx(5)
    assert model.decision_regions("x") == [(-math.inf, five, "car"), (five, math.inf, "truck")]
    assert model.bayes_error("x") == pytest.approx(0.02275, abs=1e-5)


def test_priors_move_the_boundary_and_the_error_and_costs_only_the_boundary():
    model = vehicles().set_params(priors={"car": 0.9, "truck": 0.1})
    boundary = 5 + math.log(9) / 8
    assert model.decision_regions("x")[0][1] == pytest.approx(boundary)
    tails = [math.erfc(distance * math.sqrt(2)) / 2 for distance in (boundary - 4, 6 - boundary)]
    assert (error := model.bayes_error("x")) == pytest.approx(0.9 * tails[0] + 0.1 * tails[1])
    model.set_params(costs={("truck", "car"): 9})
    assert model.decision_regions("x")[0][1] == pytest.approx(5)
    assert model.bayes_error("x") == error


def test_a_wide_class_owns_both_tails():
    model = fit([-1, 1, -3, 3], ["narrow", "narrow", "wide", "wide"], "gaussian")
    edge = math.sqrt(9 / 4 * math.log(3))
    _, middle, _ = model.decision_regions("x")
    assert middle == (pytest.approx(-edge), pytest.approx(edge), "narrow")


def test_four_peaks_give_four_regions_and_nearly_the_least_error():
    model = TableClassifier().fit(*four_peaks(20_000, seed=0))
    lows, highs, labels = zip(*model.decision_regions("x"), strict=True)
    assert labels == ("w2", "w1", "w2", "w1")
    assert lows[1:] == highs[:-1] == pytest.approx((2, 6, 10), abs=0.15)
    assert model.bayes_error("x") == pytest.approx(0.034, abs=0.005)
    assert 1 - model.score(*four_peaks(50_000, seed=1)) < 0.034 + 0.005


@pytest.mark.parametrize("kind", NUMERIC)
def test_regions_say_what_predict_says(kind):
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=300)
    model = fit(rng.normal(labels, 1 + labels % 2), labels, kind, costs={(0, 1): 3})
    for low, high, label in model.decision_regions("x"):
        inside = [max(low, -1e3), np.nextafter(min(high, 1e3), -np.inf)]
        assert list(model.predict({"x": inside})) == [label, label]


@pytest.mark.parametrize("weight", [1e-6, 1.5, 2, 100])
def test_a_weight_on_every_row_does_not_change_a_density(weight):
    table, labels = four_peaks(300, seed=0)
    weighted = TableClassifier().fit(table, labels, [weight] * 300)
    assert_close(
        weighted.predict_proba(table), TableClassifier().fit(table, labels).predict_proba(table)
    )


@pytest.mark.parametrize("kind", [*NUMERIC, "categorical"])
def test_whole_weights_are_copies_of_rows(kind):
    table, labels = four_peaks(200, seed=0)
    values = table["x"]
    copies = np.arange(200) % 3 + 1
    weighted = TableClassifier(columns={"x": kind}).fit({"x": values}, labels, copies)
    repeated = fit(values.repeat(copies), labels.repeat(copies), kind)
    assert_close(*(model.predict_log_proba({"x": values}) for model in (weighted, repeated)))


def test_a_density_learns_numeric_codes_from_enough_rows():
    codes = np.tile(np.arange(50), 40)
    assert fit(codes, codes % 2, "density").score({"x": codes}, codes % 2) == 1


def test_a_far_class_does_not_blur_narrow_gaussians():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [100, 300, 100])
    values = rng.normal(np.array([0, 50, 1e6])[labels])
    assert fit(values, labels, "gaussian").score({"x": values}, labels) == 1


def test_a_density_sees_a_spike_at_zero_among_heavy_tails():
    rng = np.random.default_rng(0)
    values = rng.standard_cauchy(4000)
    values[:1000] = 0
    model = fit(values, ["spike"] * 2000 + ["none"] * 2000, "density")
    assert list(model.predict({"x": [0, -0.0, 0.5, -3, 1e30]})) == ["spike"] * 2 + ["none"] * 3


@pytest.mark.parametrize("weighted", [False, True])
def test_gaussian_columns_equal_scikit_learn(weighted):
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=300)
    X, weights = rng.normal(y[:, None], 1 + y[:, None], (300, 3)), rng.random(300)
    weights = weights if weighted else None
    ours = TableClassifier(columns=dict.fromkeys(range(3), "gaussian")).fit(X, y, weights)
    theirs = GaussianNB().fit(X, y, weights)
    # Each floors variances at 1e-9 of a column's: ours its own, theirs the widest.
    expected = theirs.predict_joint_log_proba(X)
    np.testing.assert_allclose(ours.predict_joint_log_proba(X), expected, rtol=1e-8)


@pytest.mark.parametrize("classes", [2, 3, 30])
def test_categorical_columns_equal_scikit_learn(classes):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(classes, size=500), rng.random(500)
    X = np.column_stack([rng.permutation(500) % 3, np.arange(500) % 200, y % 2])
    ours = TableClassifier(columns=dict.fromkeys(range(3), "categorical"), alpha=0.5)
    expected = CategoricalNB(alpha=0.5).fit(X, y, weights).predict_joint_log_proba(X)
    assert_close(ours.fit(X, y, weights).predict_joint_log_proba(X), expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"variant": "bernoulli", "alpha": 0.1}, {"weighting": "tfidf"}, {"tokenizer": str.split}],
    ids=str,
)
def test_a_table_of_one_text_column_is_a_text_classifier(options):
    texts, labels = corpus(60)
    table = fit(texts, labels, TextClassifier(**options))
    expected = TextClassifier(**options).fit(texts, labels).predict_joint_log_proba(texts)
    assert_close(table.predict_joint_log_proba({"x": texts}), expected)


@pytest.mark.parametrize("kind", NUMERIC)
def test_one_columns_unit_never_affects_another(kind):
    X = {"small": [0.10, 0.12, 0.90, 0.92], "large": [1e9, 2e9, 2e9, 1e9]}
    model = TableClassifier(columns=dict.fromkeys(X, kind)).fit(X, list("aabb"))
    assert list(model.predict(X)) == list("aabb")
    assert (model.predict_proba(X).max(axis=1) > 0.75).all()


@pytest.mark.parametrize("kind", [*NUMERIC, "categorical"])
@pytest.mark.parametrize("value", [0, 0.1, 1e300])
def test_a_constant_column_says_nothing(kind, value):
    probabilities = fit([value] * 3, list("abb"), kind).predict_proba({"x": [value, 7]})
    assert probabilities == pytest.approx(np.array([[1 / 3, 2 / 3]] * 2))


@pytest.mark.parametrize("kind", [*NUMERIC, "categorical"])
@pytest.mark.parametrize(
    "values", [[1.0, 5.0, 6.0], [None, 5.0, 6.0], [None] * 3, [5e-324, 0, 1e150]]
)
def test_sparse_classes_and_extreme_values_give_finite_probabilities(kind, values):
    model = fit(values, list("abb"), kind)
    scores = model.predict_log_proba({"x": [1, 5.5, None, 1e308, -1e308, 0]})
    assert np.isfinite(scores).all()
    assert 0 <= model.bayes_error("x") <= 1 / 3 + 1e-9


def test_a_density_takes_any_finite_numbers_and_a_gaussian_names_those_it_cannot():
    values = [-1.7e308, -1e308, 1e308, 1.7e308]
    assert list(fit(values, list("aabb"), "density").predict({"x": values})) == list("aabb")
    with pytest.raises(ValueError, match=r"column 'x'.*too large"):
        fit(values, list("aabb"), "gaussian")


def test_regions_and_error_name_a_column_they_cannot_use():
    model = TableClassifier().fit({"colour": ["red", "blue"], "x": [1, 2]}, [0, 1])
    with pytest.raises(ValueError, match="'colour' is of the kind 'categorical'"):
        model.decision_regions("colour")
    with pytest.raises(ValueError, match="no column 'y'"):
        model.bayes_error("y")


@pytest.mark.parametrize("kind", NUMERIC)
def test_the_plot_shows_prior_times_density_over_the_regions(kind):
    rng = np.random.default_rng(0)
    labels = ["$car_$"] * 3000 + ["_truck"] * 1000
    model = fit(np.r_[rng.normal(4, 0.5, 3000), rng.normal(6, 0.5, 1000)], labels, kind)
    figure, given = pyplot.subplots()
    assert nbfast.plot.decision_regions(model, "x", ax=given) is given
    figure.canvas.draw()
    pyplot.close(figure)
    areas = [line.get_ydata().mean() * np.ptp(line.get_xdata()) for line in given.lines[:2]]
    assert areas == pytest.approx([0.75, 0.25], abs=0.01)
    assert [text.get_text() for text in given.get_legend().get_texts()] == ["$car_$", "_truck"]
    assert len(given.patches) == 2
