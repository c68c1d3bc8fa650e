from dataclasses import dataclass

import numpy as np
import pytest

from qevo.optim import IRQGA, Optimizer, ablation, centre_bias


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


def sampler(f, bounds, max_evals, seed, narrow=True, unused=True, mirror=False, size=10):
    points = np.random.default_rng(seed).uniform(*np.transpose(bounds), (size, len(bounds)))
    f(points * (0.5 if narrow else 1) * (-1 if mirror else 1))


class Plain(Optimizer):
    def __init__(self, narrow=True):
        self.narrow, self.width, self.is_ready = narrow, 0.5 if narrow else 1, True

    def propose(self, problem):
        yield self.width * problem.rng.random((10, problem.dim))


@dataclass
class Fields(Optimizer):
    narrow: bool = True

    def propose(self, problem):
        yield from Plain(self.narrow).propose(problem)


def test_the_ablation_finds_the_switches_of_a_users_own_optimisers():
    small = {"functions": "sphere", "runs": 2, "max_evals": 50}
    studies = ablation([sampler, Plain(), Fields()], **small)
    assert studies["sampler"].optimizers == ["sampler", "no narrow", "no unused"]
    assert "Every run of no unused went exactly as sampler's did" in str(studies["sampler"])
    for name in ("Plain", "Fields"):
        assert studies[name].optimizers == [name, "no narrow"]
        assert not np.array_equal(*studies[name].errors[0])
    [study] = ablation(sampler, switches=["mirror", "size=20"], **small).values()
    assert study.optimizers == ["sampler", "with mirror", "size=20"]
    assert study.field("evaluations")[0, :, 0].tolist() == [10, 10, 20]
    with pytest.raises(ValueError, match="did you mean 'narrow'"):
        ablation(sampler, switches="narow", **small)
