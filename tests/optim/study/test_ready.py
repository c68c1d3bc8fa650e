import numpy as np

from qevo.optim import IRQGA, ablation, centre_bias


def shrinker(f, bounds, max_evals, seed):
    """Scaling the best point is the move that makes many published methods look good."""
    rng = np.random.default_rng(seed)
    best = rng.uniform(*np.transpose(bounds))
    for _ in range(max_evals // 20):
        trials = best * rng.uniform(0.5, 1.2, (20, len(best)))
        best = trials[np.argmin(f(trials))]


def test_the_centre_bias_test_tells_a_biased_method_from_fair_ones():
    study = centre_bias([shrinker, "irqga", "irqga-paper", "qpso", "random"], runs=5)
    biased, *fair = study.ratios.values()
    assert biased > 1_000
    assert all(0.1 < ratio < 10 for ratio in fair)
    assert study.findings()[0].rows[-1] == ["biased", "yes", "no", "no", "no", "no"]


def test_the_ablation_turns_off_each_strategy_of_each_setting():
    studies = ablation(functions=["sphere", "rastrigin"], runs=8)
    for study, whole in zip(studies.values(), [IRQGA(), IRQGA.paper()], strict=True):
        assert (study.entrants[0].method, study.reference) == (whole, study.optimizers[0])
        changes = [dict(vars(e.method).items() - vars(whole).items()) for e in study.entrants[1:]]
        assert changes == [{name.removeprefix("no "): False} for name in study.optimizers[1:]]
        assert len({tuple(errors) for errors in study.curves[1].reshape(6, -1)}) == 6
    assert studies["irqga"].summary.query("optimizer == 'no spiral'")["verdict"].iloc[0] == "loss"
