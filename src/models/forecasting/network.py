"""A trained network's outputs in NumPy, so that a saved model needs no PyTorch."""

from collections.abc import Mapping

import numpy as np

from ...numerics.jit import Floats

Weights = Mapping[str, np.ndarray]
"""Named as PyTorch names them: `front.*` if there is one, `lstm.*` and `head.*`."""


def outputs(weights: Weights, block: Floats) -> Floats:
    """[window, step] from [window, lag, channel]."""
    rows = block.swapaxes(0, 1)
    if "front.weight" in weights:
        taps = weights["front.weight"].T  # [tap, channel, output]
        count = len(rows) - len(taps) + 1
        rows = np.tanh(
            sum(rows[k : k + count] @ tap for k, tap in enumerate(taps)) + weights["front.bias"]
        )
    W, U = weights["lstm.weight_ih_l0"].T, weights["lstm.weight_hh_l0"].T
    bias = weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"]
    hidden = cell = np.zeros((len(block), len(U)), block.dtype)
    for row in rows:
        gates = np.split(row @ W + hidden @ U + bias, 4, axis=1)
        input_gate, forget_gate, cell_gate, output_gate = gates  # i, f, g and o, before activation
        cell = _sigmoid(forget_gate) * cell + _sigmoid(input_gate) * np.tanh(cell_gate)
        hidden = _sigmoid(output_gate) * np.tanh(cell)
    return hidden @ weights["head.weight"].T + weights["head.bias"]


def _sigmoid(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * x)  # several times quicker than expit
