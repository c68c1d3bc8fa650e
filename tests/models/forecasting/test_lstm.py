import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit

import qevo
from qevo.models import EvolutionSearchCV, LSTMForecaster, RidgeForecaster
from qevo.models.forecasting import guide, network
from qevo.models.forecasting.lstm import VARIANTS
from qevo.models.forecasting.training import LSTMNetwork, Trainer
from qevo.optim import Integer


def small(**settings):
    return LSTMForecaster(**{"window": 4, "hidden_size": 8, "max_epochs": 3} | settings)


@pytest.fixture
def rows(plant):
    return plant.drop(columns="nox"), plant["nox"].copy()


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_learns_a_curve_that_ridge_cannot(variant, rows):
    X, y = rows
    model = small(variant=variant, max_epochs=30, batch_size=32).fit(X[:450], y[:450])
    linear = RidgeForecaster(window=4).fit(X[:450], y[:450])
    assert 1 - model.score(X[450:], y[450:]) < 0.7 * (1 - linear.score(X[450:], y[450:]))


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_forecast_changes_with_what_follows_its_origin(variant, rows, tmp_path):
    (X, y), rng = rows, np.random.default_rng(1)
    X, y = X.mask(rng.random(X.shape) < 0.1), y.mask(rng.random(len(y)) < 0.1)
    y.iloc[499:503] = X.iloc[500, 0] = np.nan  # gaps that end after the origin
    model = small(variant=variant, horizon=3, gap_width=3).fit(X[:400], y[:400])
    found = model.predict(X, y)
    qevo.save(model, tmp_path / "model.qevo")
    assert_array_equal(qevo.load(tmp_path / "model.qevo").predict(X, y), found)
    assert np.isfinite(found[500]).all()
    for later in (1e6, np.nan):
        X.iloc[501:] = y.iloc[501:] = later
        assert_allclose(model.predict(X, y)[:501], found[:501], rtol=1e-6)


@pytest.mark.parametrize("variant", VARIANTS[1:])
def test_numpy_gives_what_pytorch_gives(variant):
    torch.manual_seed(0)
    trained, block = LSTMNetwork(variant, (6, 5), 7, 2), torch.randn(9, 6, 5)
    torch.nn.init.normal_(trained.head.weight)
    expected = trained(block)[0].detach()
    assert_allclose(network.outputs(trained.weights(), block.numpy()), expected, atol=1e-5)


def test_a_linear_plant_keeps_the_whole_of_ridges_fit(rows):
    X = rows[0]
    y = X["fuel"].shift(1)
    assert small(variant="lstm", horizon=3, max_epochs=1).fit(X, y).predict(X, y)[9:, 0] == (
        pytest.approx(X["fuel"][9:].to_numpy(), abs=0.02)
    )


def test_training_windows_are_views_of_the_series():
    series = np.zeros((100, 3), np.float32)
    trainer = Trainer(series, np.zeros((100, 1)), 24, 0, small())
    assert trainer.windows.shape == (77, 24, 3)
    assert np.shares_memory(trainer.windows.numpy(), series)


def test_the_forest_keeps_what_matters_and_never_sees_the_stretch_it_forecasts(rows):
    assert small().fit(*rows).channels_.columns.tolist() == [0]
    rng = np.random.default_rng(0)
    levels, noise = rng.normal(size=(400, 3)), rng.normal(size=400)
    forest, guesses = guide.out_of_fold(levels, noise, 0)
    assert np.corrcoef(guide.forecast(forest, levels), noise)[0, 1] > 0.6
    assert abs(np.corrcoef(guesses, noise)[0, 1]) < 0.15


@pytest.mark.parametrize("delay", [0, 3])
def test_a_strong_input_does_not_crowd_out_a_weaker_or_a_delayed_one(delay):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 4))
    y = 3 * X[:, 0] + np.roll(X[:, 1], delay) + rng.normal(0, 0.1, 700)
    model = small(soft_sensor=True, window=5, max_epochs=1)
    assert model.fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.99  # 0.9 from the first alone
    assert model.set_params(threshold=0.2).fit(X, y).channels_.columns.tolist() == [0]


def test_a_soft_sensor_reads_no_target_and_learns_from_sparse_ones(rows):
    X, y = rows
    model = small(soft_sensor=True, window=6, max_epochs=15, batch_size=16).fit(
        X, y.where(np.arange(600) % 3 == 0)
    )
    assert model.steps_.tolist() == [0]
    assert_array_equal(model.predict(X), model.predict(X, -y))
    assert model.score(X, y) > 0.6


def test_one_seed_gives_one_model_and_leaves_pytorchs_generator_alone(rows):
    before = torch.get_rng_state()
    a, b, c = (small(variant="lstm", random_state=s).fit(*rows).predict(*rows) for s in (1, 1, 2))
    assert_array_equal(a, b)
    assert not np.array_equal(a[9:], c[9:])
    assert torch.equal(before, torch.get_rng_state())


def test_training_stops_early_on_noise_and_shows_progress(capsys):
    y = np.random.default_rng(0).normal(size=300)
    model = small(max_epochs=60, patience=2, progress=True).fit(None, y)
    assert len(model.validation_curve_) == model.n_epochs_ + 3 < 60
    assert "rf-lstm: validating" in capsys.readouterr().err


def test_tuning_finds_the_window_that_reaches_the_cause(rows):
    X = rows[0]
    y = X["fuel"].shift(4).rename("nox")
    base = small(variant="lstm", max_epochs=1, window=2)
    space, search = {"window": Integer(1, 6)}, {"optimizer": "qpso", "max_evals": 5}
    peer = EvolutionSearchCV(base, space, cv=TimeSeriesSplit(2), **search).fit(X, y)
    model = base.set_params(space=space, **search).fit(X, y)
    assert min(model.window_, peer.best_params_["window"]) >= 4
    assert (model.window, model.target_names_) == (2, ["nox"])
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variant": "rf_lstm"}, "did you mean 'rf-lstm'"),
        ({"horizon": 0}, "needs a soft sensor"),
        ({"horizon": 501}, "horizon must be a number from 0 to 500"),
        ({"window": 300, "horizon": 290}, "only 11 unbroken window"),
        ({"optimizer": "qpso", "max_evals": 2, "horizon": 400}, "only 0 unbroken window"),
        ({"gap_width": 6}, "from 1 to 5"),
        ({"device": "cuda:99"}, "cannot use the device 'cuda:99'"),
        ({"optimizer": "qpso", "space": {"horizon": Integer(1, 3)}}, "parameter to tune"),
    ],
)
def test_bad_settings_are_named(settings, message, rows):
    with pytest.raises(ValueError, match=message):
        small(**settings).fit(*rows)


def test_rows_that_cannot_be_a_series_are_refused(rows):
    X, y = rows
    model = RidgeForecaster().fit(X, y)
    for order in (np.arange(600)[::-1], np.r_[:100, 101:600]):
        with pytest.raises(ValueError, match="even steps"):
            model.predict(X.iloc[order], y.iloc[order])
    with pytest.raises(ValueError, match=r"predict\(X, y\)"):
        model.predict(X)
    with pytest.raises(ValueError, match="reads the clock"):
        model.predict(X.reset_index(drop=True), y)
    assert np.isnan(model.predict(X[:5], y[:5])).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_trains_the_model_that_the_cpu_does(rows):
    cpu, gpu = (small(device=name).fit(*rows).score(*rows) for name in ("cpu", "cuda"))
    assert gpu == pytest.approx(cpu, abs=0.01)


def test_a_long_series_is_forecast_in_blocks_that_change_nothing(plant, monkeypatch):
    gappy = plant.mask(np.random.default_rng(0).random(plant.shape) < 0.3)
    X, y = gappy.drop(columns="nox"), gappy["nox"]
    model = LSTMForecaster(window=3, gap_width=5, max_gap=2, max_epochs=2).fit(X, y)
    whole = model.predict(X, y)
    monkeypatch.setattr("qevo.models.forecasting.forecaster._BLOCK", 7)
    assert_allclose(model.predict(X, y), whole, rtol=1e-6)


@pytest.mark.parametrize("soft_sensor", [False, True])
def test_a_plain_network_starts_from_the_training_mean_and_learns_the_rest(
    soft_sensor, rows, tmp_path
):
    X, y = rows
    untrained = small(linear_start=False, soft_sensor=soft_sensor, variant="lstm", learning_rate=0)
    assert_allclose(untrained.fit(X, y).predict(X, y)[4:], y.mean(), rtol=1e-6)
    model = clone(untrained).set_params(learning_rate=0.01, max_epochs=15, batch_size=32)
    assert model.fit(X[:450], y[:450]).score(X[450:], y[450:]) > 0.5
    qevo.save(model, tmp_path / "model.qevo")
    assert_array_equal(qevo.load(tmp_path / "model.qevo").predict(X, y), model.predict(X, y))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_callers_torch_state_changes_nothing_and_is_left_alone(mode, rows):
    expected = small(variant="ae-lstm").fit(*rows).predict(*rows)
    torch.set_default_dtype(torch.float64)
    try:
        with mode():
            found = small(variant="ae-lstm").fit(*rows).predict(*rows)
            assert not torch.is_grad_enabled()
    finally:
        torch.set_default_dtype(torch.float32)
    assert_array_equal(found, expected)
