"""A Sugeno fuzzy system: its rules' premises and consequents."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..numerics.jit import Floats, fitness_kernel
from .inference import GAUSSIAN, fire, infer

_compiled_fire = fitness_kernel(fire)


@dataclass(frozen=True, eq=False)
class Premises:
    """The IF parts: a membership for each [rule, input], whose product is a rule's firing.

    With u = (x − centre) / width, a membership is the bell 1 / (1 + |u|^(2·slope)), or the Gaussian
    exp(−u²/2) where its slope is 0. An infinite width means that the rule ignores that input.
    """

    centres: Floats
    widths: Floats
    slopes: Floats

    def __post_init__(self) -> None:  # the kernels check no bounds
        shape = self.centres.shape
        same = self.widths.shape == shape and self.slopes.shape == shape
        if len(shape) != 2 or 0 in shape or not same:
            raise ValueError("centres, widths and slopes must each be a table of rules by inputs")

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def bell(self) -> bool:
        """Whether any membership is a bell."""
        return bool(np.count_nonzero(self.slopes != GAUSSIAN))

    def for_kernels(self) -> tuple[Floats, Floats, Floats]:
        """Centres, 1 / widths and slopes, as the compiled code takes them."""
        return _owned(self.centres), _owned(1 / self.widths), _owned(self.slopes)

    def checked(self, X: ArrayLike) -> Floats:
        """X as an array, which must have a column for each input."""
        rows, n_inputs = np.asarray(X, np.float64), self.centres.shape[1]
        if rows.ndim != 2 or rows.shape[1] != n_inputs:
            raise ValueError(f"X must be rows of {n_inputs} inputs, not of shape {rows.shape}")
        return rows

    def strengths(self, X: Floats) -> Floats:
        """Normalised firing, as [rule, row]."""
        strengths = np.empty((len(self) + 2, len(X)))
        _compiled_fire(_owned(self.checked(X).T), *self.for_kernels(), strengths)
        return strengths[:-2]

    def memberships(self, X: Floats) -> Floats:
        """Each row's membership of each condition, as [row, rule, input]."""
        squared = ((X[:, None] - self.centres) / self.widths) ** 2
        gaussian = self.slopes == GAUSSIAN
        return np.where(gaussian, np.exp(-squared / 2), 1 / (1 + squared**self.slopes))

    def distances(self, X: Floats) -> Floats:
        """The distance from each row to its nearest rule's centre, in that rule's widths."""
        centres, inv_widths, slopes = self.for_kernels()
        rows, no_outputs = _owned(self.checked(X)), np.empty((0, 0, 0))
        peaks = infer(rows, centres, inv_widths, np.full_like(slopes, GAUSSIAN), no_outputs)[1]
        return np.sqrt(-2 * peaks)

    def pack(self) -> Floats:
        """Flatten to a vector that may take any values: centres, log widths, bells' log slopes."""
        shapes = [self.widths, self.slopes] if self.bell else [self.widths]
        return np.concatenate([self.centres, *np.log(shapes)], axis=None)

    def unpack(self, vector: Floats) -> Self:
        """Premises of this size and kind, from the start of a vector laid out as `pack` does."""
        n_parts = 3 if self.bell else 2
        parts = vector[: n_parts * self.centres.size].reshape(-1, *self.centres.shape)
        slopes = np.exp(parts[2]) if self.bell else self.slopes
        return type(self)(parts[0], np.exp(parts[1]), slopes)


@dataclass(frozen=True, eq=False)
class SugenoSystem:
    """A Sugeno fuzzy inference system.

    Each output is the mean of the rules' conclusions, weighted by their firing.
    """

    premises: Premises
    consequents: Floats
    """For each [output, rule]: a constant, then in a first-order system a slope for each input."""
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    ranges: Floats | None = None
    """A (low, high) row for each input, then for each output."""

    def __post_init__(self) -> None:
        n_rules, n_inputs = self.premises.centres.shape
        if self.consequents.shape[1:] not in [(n_rules, 1), (n_rules, 1 + n_inputs)]:
            raise ValueError(f"consequents of shape {self.consequents.shape} do not fit the rules")

    def predict(self, X: ArrayLike) -> Floats:
        """The outputs, as [row, output]. A DataFrame's columns are matched to `inputs` by name."""
        if self.inputs and hasattr(X, "columns"):
            X = X[list(self.inputs)]  # type: ignore[index]
        return self._infer(X)[0]

    def outputs_and_distances(self, X: Floats) -> tuple[Floats, Floats]:
        """`predict` and the premises' `distances`, which Gaussians give on the way."""
        outputs, peaks = self._infer(X)
        return outputs, self.premises.distances(X) if self.premises.bell else np.sqrt(-2 * peaks)

    def _infer(self, X: ArrayLike) -> tuple[Floats, Floats]:
        rows = _owned(self.premises.checked(X))
        return infer(rows, *self.premises.for_kernels(), _owned(self.consequents))

    def conclusions(self, X: Floats) -> Floats:
        """What each rule would say alone, as [output, rule, row]."""
        constants, slopes = self.consequents[..., :1], self.consequents[..., 1:]
        return constants + slopes @ X.T[: slopes.shape[2]]

    def for_inputs(self, offset: Floats, scale: Floats) -> Self:
        """The same system over x, where this one takes (x − offset) / scale."""
        old, consequents = self.premises, self.consequents.copy()
        if consequents.shape[2] > 1:
            consequents[..., 1:] /= scale
            consequents[..., 0] -= consequents[..., 1:] @ offset
        premises = Premises(offset + scale * old.centres, scale * old.widths, old.slopes)
        return replace(self, premises=premises, consequents=consequents)

    def for_outputs(self, matrix: Floats, offset: Floats) -> Self:
        """The system that gives y @ matrix + offset, where this one gives the row y."""
        consequents = np.tensordot(matrix.T, self.consequents, 1)
        consequents[..., 0] += offset[:, None]
        return replace(self, consequents=consequents)


def _owned(array: ArrayLike) -> Floats:
    """The one kind of array that the kernels are compiled for."""
    plain = np.ascontiguousarray(array, np.float64)
    return plain if plain.flags.writeable else plain.copy()
