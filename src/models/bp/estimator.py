"""Backpropagation networks, whose weights any optimiser can search first."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import is_classifier

from ...checks import check_count, check_name, check_number
from ...numerics.jit import Floats
from ...optim.optimizer import Optimizer
from ...optim.registry import get_optimizer
from ..base import Classifier, MultiRegressor
from ..scaled import ScaledModel
from ..shared.decisions import softmax
from ..shared.examples import Examples
from ..shared.seeding import seed_of
from ..shared.stored import AT_LEAST_ONE, StoredArrays
from ..threads import in_threads, using_threads
from .loss import activate
from .network import Design, Network, averaged

MAX_WEIGHTS = 1_000_000
_ACTIVATIONS = ["tanh", "relu"]
_ALPHAS = [1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0]
_FIRST_ALPHA = _ALPHAS.index(1.0)
_IMPROVEMENT = 0.99  # the next penalty is tried while the held-out loss falls by this factor
_VALIDATION_ROWS = 5000  # a larger table is sampled for choosing the size and the penalty
_ENOUGH_TESTED = 800  # rows, after which no further fold is needed


@dataclass(kw_only=True, eq=False, repr=False)
class BP(ScaledModel):
    """A network with one hidden layer. docs/reference/models.md gives the method.

    Parameters
    ----------
    hidden_units
        A count, or several to choose from by validation.
    activation
        "tanh" or "relu". "auto" validates both.
    alpha
        The penalty on squared weights, against the summed loss of the rows. "auto" validates it.
    optimizer, max_evals
        Any qevo optimiser, to search the weights before they are refined; None starts at random.
    epochs
        The most L-BFGS steps on backpropagated gradients. With 0 the search runs alone.
    n_networks
        How many are trained, each from its own start. Their outputs are averaged.
    scaling
        "standard", or "robust" to transform skewed inputs too. "auto" does so where it helps.
    n_jobs
        Threads, as in scikit-learn. They never change the result.

    Attributes
    ----------
    hidden_weights_, output_weights_ : ndarray
        A row for each unit, with its bias last. Inputs are as `scaler_` transforms them.
    design_ : (activation, units, alpha)
    loss_ : float
        The networks' mean training loss.
    validation_losses_ : dict
        The held-out loss of each design that was tried.
    search_ : qevo.Result or None
    refine_steps_ : int
        These two are the last network's.
    """

    hidden_units: int | Sequence[int] = 50
    activation: Literal["auto", "tanh", "relu"] = "auto"
    alpha: float | Literal["auto"] = "auto"
    optimizer: str | Optimizer | None = None
    max_evals: int = 2000
    epochs: int = 300
    n_networks: int = 5
    scaling: Literal["auto", "standard", "robust"] = "auto"
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = 0

    def summary(self) -> str:
        activation, units, alpha = self.design_
        count = len(self.hidden_weights_) // units
        return f"{count} BP network(s) of {units} {activation} unit(s), with alpha {alpha:.3g}"

    def _train(self, rows: Examples) -> None:
        """`rows` have scaled outputs. Repeats cost nothing: their mean has the same gradient."""
        shapes, seed = self._shapes(rows), seed_of(self.random_state)
        rng, starts = np.random.default_rng(seed), []
        with using_threads(self.n_jobs, len(rows.X)):
            self._survey(rows)
            rows = rows._replace(X=self.scaler_.transform(rows.X))
            self.design_ = self._validate(rows, shapes, seed)
            network = self._network(rows, self.design_)
            for _ in range(int(self.n_networks)):
                x, self.search_ = network.start(rng), None
                if self.optimizer is not None:
                    problem, own_seed = network.problem(x), int(rng.integers(2**31))
                    self.search_ = problem.search(self.optimizer, self.max_evals, own_seed)
                    x = self.search_.x
                starts.append(x)
            descend = partial(network.descend, epochs=int(self.epochs))
            ends = list(in_threads(descend, starts))
        trained, self.refine_steps_ = [x for x, _ in ends], ends[-1][1]
        self.loss_ = float(np.mean([network.loss_and_gradient(x)[0] for x in trained]))
        self.hidden_weights_, self.output_weights_ = averaged(
            trained, rows.X.shape[1], rows.Y.shape[1]
        )

    def _shapes(self, rows: Examples) -> list[tuple[str, int]]:
        """Check the settings, and list each activation and size that they leave open."""
        given = self.hidden_units if np.size(self.hidden_units) else 0
        sizes = sorted(check_count("hidden_units", n, 1) for n in np.ravel(given).tolist())
        if (count := sizes[-1] * (rows.X.shape[1] + rows.Y.shape[1] + 1)) > MAX_WEIGHTS:
            raise ValueError(f"that network has {count:,} weights; the limit is {MAX_WEIGHTS:,}")
        check_name("activation", self.activation, ["auto", *_ACTIVATIONS])
        if self.alpha != "auto":
            check_number("alpha", self.alpha, 0, 1e12)
        check_count("n_networks", self.n_networks, 1)
        check_count("max_evals", self.max_evals, 1)
        if self.optimizer is not None:
            get_optimizer(self.optimizer)
        if not check_count("epochs", self.epochs, 0) and self.optimizer is None:
            raise ValueError("with epochs=0 and no optimizer, nothing would train the network")
        return list(
            product(_ACTIVATIONS if self.activation == "auto" else [self.activation], sizes)
        )

    def _network(self, rows: Examples, design: Design) -> Network:
        return Network.on(rows.X, rows.Y, rows.weights, design, is_classifier(self))

    def _validate(self, rows: Examples, shapes: list[tuple[str, int]], seed: int) -> Design:
        """For each shape, walk along the penalties for as long as the held-out loss falls."""
        self.validation_losses_: dict[Design, float] = {}
        losses, alphas = self.validation_losses_, _ALPHAS
        if self.alpha != "auto":
            alphas = [float(self.alpha)]
        index, rng = min(_FIRST_ALPHA, len(alphas) - 1), np.random.default_rng(seed)
        sample = rows.sample(_VALIDATION_ROWS, rng)
        # One period can be unlike the next, so a history needs every fold.
        enough = math.ceil(5 * _ENOUGH_TESTED / len(sample.X)) if rows.times is None else 5
        folds = list(islice(sample.folds(5, rng), enough))
        if len(shapes) * len(alphas) == 1 or not folds:
            return Design(*shapes[0], alphas[index])

        tested_weight = sum(tested.weights.sum() for _, tested in folds)

        def improves(shape: tuple[str, int], index: int, step: int) -> bool:
            if not 0 <= index + step < len(alphas):
                return False
            return measure(shape, index + step, index) < _IMPROVEMENT * measure(shape, index)

        def measure(shape: tuple[str, int], *indices: int) -> float:
            """The loss with the first of these penalties. The others run beside it."""
            designs = [Design(*shape, alphas[index]) for index in indices]
            new = [design for design in designs if design not in losses]
            jobs = [(design, *fold, seed) for design in new for fold in folds]
            each = list(in_threads(lambda job: self._held_out_loss(*job), jobs))
            for design, own in zip(new, np.array(each).reshape(-1, len(folds)), strict=True):
                losses[design] = float(own.sum() / tested_weight)
            return losses[designs[0]]

        for shape, step in product(shapes, (1, -1)):
            while improves(shape, index, step):
                index += step
            measure(shape, index)
        return min(losses, key=losses.__getitem__)

    def _held_out_loss(
        self, design: Design, fitted: Examples, tested: Examples, seed: int
    ) -> float:
        network = self._network(fitted, design)
        start = network.start(np.random.default_rng(seed))
        x, _ = network.descend(start, int(self.epochs or BP.epochs), rough=True)
        unpenalised = self._network(tested, design._replace(alpha=0.0))
        return unpenalised.loss_and_gradient(x)[0] * tested.weights.sum()

    def _outputs(self, rows: Floats) -> Floats:
        W1, W2 = self.hidden_weights_, self.output_weights_

        def forward(Z: Floats) -> Floats:
            sums = Z @ W1[:, :-1].T
            sums += W1[:, -1]
            activate(sums.reshape(-1), self.design_.activation == "relu")
            return sums @ W2[:, :-1].T

        return self._apply(forward, rows, len(W1)) + W2[:, -1]

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {
            "hidden_weights": self.hidden_weights_,
            "output_weights": self.output_weights_,
            "design": np.array([_ACTIVATIONS.index(self.design_.activation), *self.design_[1:]]),
        }

    @classmethod
    def check_arrays(cls, stored: StoredArrays, n_inputs: int, n_outputs: int) -> None:
        super().check_arrays(stored, n_inputs, n_outputs)
        n_hidden = len(stored.array("hidden_weights", AT_LEAST_ONE, n_inputs + 1))
        stored.array("output_weights", n_outputs, n_hidden + 1)
        activation, units, _ = stored.array("design", 3, low=0)
        if activation not in range(len(_ACTIVATIONS)) or not 1 <= units <= n_hidden:
            raise ValueError("'design' does not fit the weights")

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().from_arrays(arrays)
        activation, units, alpha = arrays["design"].tolist()
        self.design_ = Design(_ACTIVATIONS[int(activation)], int(units), alpha)
        self.hidden_weights_ = arrays["hidden_weights"]
        self.output_weights_ = arrays["output_weights"]


@dataclass(kw_only=True, eq=False, repr=False)
class BPRegressor(MultiRegressor, BP):
    """A network for one or several numeric outputs. `qevo.models.BP` lists the parameters.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import BPRegressor
    >>> X = np.random.default_rng(0).random((120, 2))
    >>> y = np.sin(3 * X[:, 0]) + X[:, 1]
    >>> model = BPRegressor(hidden_units=8, activation="tanh", alpha=0.01).fit(X[:100], y[:100])
    >>> model.score(X[100:], y[100:]) > 0.9
    True
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Train the networks.

        Rows with one value of `groups`, or the same inputs, are validated together.

        With `times`, a date or number for each row, validation is on later rows.
        """
        rows, scaler = self._scaled_examples(X, y, sample_weight, groups, times)
        self._train(rows)
        self.output_weights_ = scaler.scale[:, None] * self.output_weights_
        self.output_weights_[:, -1] += scaler.offset
        return self


@dataclass(kw_only=True, eq=False, repr=False)
class BPClassifier(Classifier, BP):
    """A network with a softmax over the classes. `qevo.models.BP` lists the parameters.

    `classes` and `miss_cost` act as in `ANFISClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> from qevo.models import BPClassifier
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> y = np.where(X.sum(axis=1) > 1, "outburst", "safe")
    >>> model = BPClassifier(hidden_units=8, n_networks=1).fit(X, y)
    >>> model.predict([[0.2, 0.3], [0.8, 0.7]]).tolist()
    ['safe', 'outburst']
    """

    classes: Sequence[Any] | None = None
    miss_cost: float = 1.0

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Train the networks.

        Rows with one value of `groups`, or the same inputs, are validated together.

        With `times`, a date or number for each row, validation is on later rows.
        """
        rows = self._one_hot_examples(X, y, sample_weight, groups, times, average=True)
        self._train(rows)
        return self

    def _outputs(self, rows: Floats) -> Floats:
        return softmax(super()._outputs(rows))
