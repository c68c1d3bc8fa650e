import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from qevo.models import GreyMICSelector, SigmaClipper, mic_matrix, plot_selection


@pytest.fixture(scope="module")
def plant():
    rng = np.random.default_rng(0)
    a, b, c, d = rng.uniform(-1, 1, (4, 300))
    X = pd.DataFrame(
        {
            "feed_a": a,
            "feed_copy": -a + rng.normal(0, 0.1, 300),
            "feed_noise": d,
            "flow": -b,
            "curve": np.cos(3 * b),
            "stuck": 7.0,
            "broken": 100 * c,
        }
    )
    return X, pd.DataFrame({"quality": a + 0.1 * c, "loss": b})


SETTINGS = {"groups": {"feed": ["feed_*"]}, "quota": {"feed": [1, 0]}, "ranges": {"broken": (0, 9)}}


@pytest.mark.filterwarnings("ignore:on these")
@parametrize_with_checks([GreyMICSelector(), GreyMICSelector.paper(), SigmaClipper()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_each_step_drops_its_column_and_says_why(plant):
    selector = GreyMICSelector.paper(**SETTINGS).fit(*plant)
    assert list(selector.get_feature_names_out()) == ["feed_a", "flow"]
    report = selector.report_
    assert {name: (step, why) for name, step, why in report[["step", "why"]].itertuples()} == {
        "feed_a": ("", "ranks 1 of 2 in its group for quality"),
        "flow": ("", "ranks 1 of 2 in its group for loss"),
        "broken": ("range", "is outside 0 to 9 in 97% of rows"),
        "stuck": ("variance", "is constant"),
        "feed_copy": ("collinearity", "correlates -0.98 with feed_a"),
        "feed_noise": ("quota", "ranks 2 of 2 in its group for quality, and the quota is 1"),
        "curve": ("MIC", "has MIC 1.00 with flow"),
    }
    assert selector.n_pairs_ <= 3


def test_columns_that_are_asked_for_come_first(plant):
    selector = GreyMICSelector.paper(**SETTINGS, keep=["feed_copy", "stuck"], max_features=3).fit(
        *plant
    )
    assert list(selector.get_feature_names_out()) == ["feed_copy", "flow", "stuck"]


def test_no_kept_pair_is_over_the_limit():
    rng = np.random.default_rng(0)
    X = np.sin(rng.normal(size=(200, 3)) @ rng.normal(size=(3, 40)) / 2)
    kept = GreyMICSelector.paper(quota=40, max_correlation=1).fit_transform(X, X[:, 0])
    assert 2 < kept.shape[1] < 30
    assert np.triu(mic_matrix(kept), 1).max() <= 0.5


def test_chance_does_not_prune_a_tiny_table():
    tables = np.random.default_rng(0).random((30, 20, 4))
    unlucky = sum(np.triu(mic_matrix(X, workers=1), 1).max() > 0.5 for X in tables)
    pruned = sum(not GreyMICSelector.paper().fit(X, X[:, 0]).support_.all() for X in tables)
    assert pruned <= 4 < 8 <= unlucky


def test_a_rare_flags_copy_is_pruned_though_their_mic_is_low():
    flag = 1.0 * (np.arange(300) % 15 == 0)
    selector = GreyMICSelector.paper(groups={"first": [0]}).fit(np.column_stack([flag, flag]), flag)
    assert list(selector.report_["why"])[1] == "has MIC 0.35 with x0"


def test_clipping_learns_from_the_training_rows(plant):
    assert SigmaClipper().fit([[-1.0], [1.0]]).transform([[9], [2], [-9]]).T.tolist() == [
        [3, 2, -3]
    ]
    steps = make_pipeline(SigmaClipper(), GreyMICSelector.paper(**SETTINGS)).set_output(
        transform="pandas"
    )
    assert list(steps.fit_transform(*plant)) == ["feed_a", "flow"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": {"feed": ["flaw"]}}, "no input matches 'flaw'; did you mean 'flow'"),
        ({"quota": {"feed": 2}}, "unknown group 'feed'"),
        ({"quota": {"other": [1, 2, 3]}}, "3 quotas for 2 target"),
        ({"ranges": {"flow": (2, 1)}}, "must be .low, high."),
        ({"quota": 0}, "no column is left"),
    ],
)
@pytest.mark.parametrize("selector", [GreyMICSelector, GreyMICSelector.paper])
def test_bad_settings_are_named(plant, selector, settings, message):
    with pytest.raises(ValueError, match=message):
        selector(**settings).fit(*plant)


def test_the_plot_shows_mic_before_and_after(plant):
    _, before, after = plot_selection(GreyMICSelector.paper(**SETTINGS).fit(*plant), plant[0]).axes
    names = [label.get_text() for label in before.get_xticklabels()]
    assert np.asarray(before.images[0].get_array()) == pytest.approx(mic_matrix(plant[0][names]))
    assert (len(names), after.images[0].get_array().shape) == (3, (2, 2))
