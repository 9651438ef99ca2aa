import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import acclimate
from acclimate.forest import LocalExpertForest
from helpers import shifted_blobs

METHODS = ["blend", "node", "path", "tree"]
SOURCE, TARGET, TEST = shifted_blobs(600, 0), shifted_blobs(80, 1, 1.2), shifted_blobs(1000, 2, 1.2)


@pytest.fixture(scope="module")
def forest():
    return LocalExpertForest(30, random_state=0).fit(*SOURCE)


@parametrize_with_checks([LocalExpertForest(20)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@given(st.integers(0, 999))
def test_weights_equal_repeats_in_any_order(seed):
    rng, (X, y) = np.random.default_rng(seed), shifted_blobs(40, seed)
    counts = np.append([1, 1], rng.integers(0, 4, 38))
    repeats = rng.permutation(np.repeat(np.arange(40), counts))
    weighted = LocalExpertForest(3, random_state=0).fit(X, y, counts)
    repeated = LocalExpertForest(3, random_state=0).fit(X[repeats], y[repeats])
    assert weighted._model.encode() == repeated._model.encode()


@pytest.mark.parametrize("method", METHODS)
def test_target_weights_decide_between_rival_labels(forest, method):
    X, y = np.vstack([TARGET[0]] * 2), np.append(TARGET[1], 1 - TARGET[1])
    right, wrong = (np.repeat(pair, 80) for pair in ([1, 1e-3], [1e-3, 1]))
    scores = [forest.adapt(X, y, method, sample_weight=w).score(*TEST) for w in (right, wrong)]
    assert scores[0] > scores[1] + 0.3


@pytest.mark.parametrize("method", METHODS)
def test_units_offsets_and_wild_values_cost_no_accuracy(forest, method):
    def rescaled(X, y):
        return (X + 1e4) * 10.0 ** np.arange(-16, 16, 2), y

    X, y = rescaled(*SOURCE)
    X[np.arange(16), np.arange(16)] *= -1e9
    adapted = clone(forest).fit(X, y).adapt(*rescaled(*TARGET), method)
    assert adapted.score(*rescaled(*TEST)) > forest.adapt(*TARGET, method).score(*TEST) - 0.04


@pytest.mark.parametrize("first", METHODS)
@pytest.mark.parametrize("second", METHODS)
def test_an_adapted_forest_is_saved_and_adapted_again(forest, tmp_path, first, second):
    forest.adapt(*TARGET, first).save(tmp_path / "a")
    once, test = acclimate.load(tmp_path / "a"), shifted_blobs(500, 4, 2.4)
    assert once.adapt(*shifted_blobs(80, 3, 2.4), second).score(*test) > once.score(*test) + 0.1


@pytest.mark.parametrize("grid", [None, (3, 100, 70)])
def test_a_very_wide_table_is_learnt(grid):
    X, y = shifted_blobs(80, 0, columns=21_000)
    wide = LocalExpertForest(3, feature_grid=grid, patch_share=1, random_state=0)
    assert wide.fit(X[:40], y[:40]).score(X[40:], y[40:]) == 1


def test_digits_are_learnt_as_well_as_by_scikit_learn():
    X, y = load_digits(return_X_y=True)
    ours = LocalExpertForest(40, feature_grid=(8, 8, 1), random_state=0)
    theirs = RandomForestClassifier(40, max_depth=7, random_state=0)
    ours, theirs = (f.fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]) for f in (ours, theirs))
    assert ours >= theirs


def test_one_expert_agrees_with_a_linear_svm():
    X, y = shifted_blobs(600, 0, columns=2)
    stump = LocalExpertForest(1, max_depth=1, n_candidates=20, patch_share=1, random_state=0)
    agreement = stump.fit(X, y).predict(X) == LinearSVC().fit(X, y).predict(X)
    assert agreement.mean() > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_adaptation_helps_and_leaves_the_source_alone(forest, method):
    before = forest.predict_proba(TEST[0])
    adapted = forest.adapt(*TARGET, method=method)
    assert adapted.score(*TEST) > forest.score(*TEST) + 0.1
    np.testing.assert_array_equal(forest.predict_proba(TEST[0]), before)


def test_node_adapt_leans_on_the_source_experts(forest):
    few, test = shifted_blobs(6, 5), shifted_blobs(1000, 6)
    with_source, without = (forest.adapt(*few, "node", source_weight=w) for w in (1, 0))
    assert with_source.score(*test) > without.score(*test)


def test_path_adapt_moves_thresholds_by_its_cost(forest):
    held, free = (forest.adapt(*TARGET, "path", path_cost=cost) for cost in (1e-6, 1))
    assert not np.allclose(held.predict_proba(TEST[0]), free.predict_proba(TEST[0]), atol=0.02)


@pytest.mark.parametrize("share", [0.2, 0.5, 1])
def test_tree_adapt_replaces_its_share_of_trees(share):
    X, y = np.repeat([[0.0], [1.0]], 500, axis=0), np.repeat([0, 1], 500)
    source = LocalExpertForest(10, random_state=0).fit(X, y)
    adapted = source.adapt(X, 1 - y, "tree", tree_share=share)
    assert adapted.predict_proba([[0.0]])[0, 1] == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_one_seed_gives_one_model_on_any_threads(method):
    def model(threads, seed):
        source = LocalExpertForest(12, n_jobs=threads, random_state=seed).fit(*SOURCE)
        return source.adapt(*TARGET, method)._model.encode()

    assert model(1, 0) == model(3, 0) != model(1, 1)


@given(st.integers(2, 60), st.integers(1, 9), st.integers(2, 4), st.sampled_from(METHODS))
def test_any_small_table_gives_probabilities(rows, columns, classes, method):
    rng = np.random.default_rng([rows, columns])
    X = rng.integers(0, 3, (2, rows, columns)) * 10.0 ** rng.integers(-8, 8, columns)
    y = np.arange(rows) % classes
    adapted = LocalExpertForest(4, random_state=0).fit(X[0], y).adapt(X[1], y, method)
    probabilities = adapted.predict_proba(X[1])
    assert probabilities.shape == (rows, min(rows, classes))
    assert (probabilities > 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_copies_predict_alike(forest):
    expected = forest.predict_proba(TEST[0])
    copies = (pickle.loads(pickle.dumps(forest)), copy.deepcopy(forest), clone(forest).fit(*SOURCE))
    for other in copies:
        np.testing.assert_array_equal(other.predict_proba(TEST[0]), expected)


def test_a_saved_forest_keeps_its_names_and_settings(tmp_path):
    table = pd.DataFrame(SOURCE[0], columns=list("abcdefghijklmnop"))
    names = np.array(["cat", "chien é"])[SOURCE[1]]
    forest = LocalExpertForest(5, feature_grid=(4, 4, 1), random_state=3).fit(table, names)
    forest.save(tmp_path / "a.forest")
    loaded = acclimate.load(tmp_path / "a.forest")
    assert loaded.get_params() == forest.get_params()
    assert list(loaded.feature_names_in_) == list(table)
    for method in METHODS:
        ours, theirs = (f.adapt(table[:50], names[:50], method) for f in (forest, loaded))
        np.testing.assert_array_equal(ours.predict_proba(table), theirs.predict_proba(table))
    np.testing.assert_array_equal(loaded.predict(table), forest.predict(table))


@pytest.mark.parametrize(
    ("X", "y", "options", "cause"),
    [
        (TARGET[0], np.zeros(80, int), {}, "one class only"),
        (TARGET[0] * np.nan, TARGET[1], {}, "NaN"),
        (np.vstack([TARGET[0][:79], [np.inf] * 16]), TARGET[1], {}, "infinity, in row 79"),
        (TARGET[0][:, :5], TARGET[1], {}, "5 features"),
        (TARGET[0], TARGET[1] + 1, {}, r"not trained on: \[2\]"),
        (*TARGET, {"method": "leaf"}, "unknown method"),
        (*TARGET, {"tree_shares": 1}, "unknown constant"),
        (*TARGET, {"tree_share": 2}, "tree_share must be"),
        (*TARGET, {"sample_weight": -np.ones(80)}, "not negative"),
    ],
)
def test_a_bad_target_names_the_cause(forest, X, y, options, cause):
    with pytest.raises(ValueError, match=cause):
        forest.adapt(X, y, **options)


@pytest.mark.parametrize(
    "setting",
    [{"n_estimators": 0}, {"max_depth": 99}, {"feature_grid": (3, 3, 1)}, {"n_jobs": 0}],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        LocalExpertForest(**setting).fit(*SOURCE)


def test_nan_is_refused_even_in_a_row_of_no_weight():
    X, y = shifted_blobs(40, 0)
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN or infinity, in row 7"):
        LocalExpertForest(2).fit(X, y, sample_weight=np.arange(40) != 7)


def test_weights_equal_repeats_in_a_table_that_is_wide_and_long():
    X, y = shifted_blobs(600, 0, columns=1100)
    forest = LocalExpertForest(1, max_depth=2, random_state=0)
    weighted = forest.fit(X, y, sample_weight=np.full(600, 2)).predict_proba(X)
    np.testing.assert_array_equal(
        forest.fit(X.repeat(2, 0), y.repeat(2)).predict_proba(X), weighted
    )
