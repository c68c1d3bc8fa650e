"""Training the network. This is the only module that needs PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import count
from typing import Any

from ...numerics.jit import Floats, Ints
from .network import Weights

try:
    import torch
    from torch import Tensor, nn
except ModuleNotFoundError:
    raise ImportError(
        "training an LSTM needs PyTorch: run `pip install torch`, or install qevo's lstm extra"
    ) from None

_DTYPE = torch.float32  # whatever the caller's default
_AVERAGING = 0.3  # the newest epoch's share in the running mean of the weights
_KERNEL_SIZE = 3  # of the convolution
_VALIDATION_BATCH = 1024


class LSTMNetwork(nn.Module):
    """An LSTM behind an encoder of each row ("ae-lstm"), a convolution ("cnn-lstm"), or nothing."""

    def __init__(self, variant: str, shape: tuple[int, int], hidden_size: int, steps: int) -> None:
        super().__init__()
        window, width = shape
        self.front = self.decoder = None
        if variant == "ae-lstm":
            self.front = nn.Conv1d(width, min(-(-width // 2), hidden_size), 1, dtype=_DTYPE)
            self.decoder = nn.Linear(self.front.out_channels, width, dtype=_DTYPE)
        elif variant == "cnn-lstm":
            self.front = nn.Conv1d(width, hidden_size, min(_KERNEL_SIZE, window), dtype=_DTYPE)
        width = width if self.front is None else self.front.out_channels
        self.lstm = nn.LSTM(width, hidden_size, batch_first=True, dtype=_DTYPE)
        self.head = nn.Linear(hidden_size, steps, dtype=_DTYPE)
        for parameter in self.head.parameters():  # so an untrained network adds nothing
            nn.init.zeros_(parameter)

    def forward(self, block: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and the rows as the LSTM got them."""
        if self.front is not None:
            block = self.front(block.transpose(1, 2)).tanh().transpose(1, 2)
        return self.head(self.lstm(block)[0][:, -1]), block

    def weights(self) -> Weights:
        state = self.state_dict().items()
        return {k: v.cpu().numpy().copy() for k, v in state if not k.startswith("decoder")}


@dataclass(eq=False)
class Trainer:
    """Fits [origin, step] targets, NaN where unknown, from windows of [row, channel]."""

    series: Floats
    targets: Floats
    window: int
    seed: int
    settings: Any
    """An `LSTMForecaster`."""

    def __post_init__(self) -> None:
        self.device = checked_device(self.settings.device)
        rows, targets = (
            torch.as_tensor(part, dtype=_DTYPE, device=self.device)
            for part in (self.series, self.targets[self.window - 1 :])
        )
        self.windows = rows.unfold(0, self.window, 1).transpose(1, 2)  # a view
        self.known, self.labels = (~targets.isnan()).float(), targets.nan_to_num()

    def epochs(self, origins: Ints) -> Iterator[LSTMNetwork]:
        """The running mean of the network: untrained, and then after each epoch."""
        settings, generator = self.settings, torch.Generator().manual_seed(self.seed)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            shape = self.window, self.series.shape[1]
            network = LSTMNetwork(
                settings.variant, shape, int(settings.hidden_size), self.targets.shape[1]
            )
        mean, starts = deepcopy(network).to(self.device), self._starts(origins)
        parameters = list(network.to(self.device).parameters())
        adam = torch.optim.AdamW(
            parameters, settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
        for epoch in count(1):
            yield mean
            shuffled = starts[torch.randperm(len(starts), generator=generator)]
            for batch in shuffled.split(int(settings.batch_size)):
                adam.zero_grad()
                self._loss(network, batch).backward()
                adam.step()
            with torch.no_grad():
                for averaged, latest in zip(mean.parameters(), parameters, strict=True):
                    averaged.lerp_(latest, max(_AVERAGING, 1 / epoch))

    @torch.no_grad()
    def error(self, network: LSTMNetwork, origins: Ints) -> float:
        batches = self._starts(origins).split(_VALIDATION_BATCH)
        total = sum(len(b) * self._huber(network(self.windows[b])[0], b).item() for b in batches)
        return total / len(origins)

    def _starts(self, origins: Ints) -> Tensor:
        return torch.as_tensor(origins - self.window + 1, device=self.device)

    def _loss(self, network: LSTMNetwork, batch: Tensor) -> Tensor:
        block = self.windows.index_select(0, batch)
        outputs, codes = network(block)
        loss = self._huber(outputs, batch)
        if network.decoder is not None:
            loss = loss + nn.functional.mse_loss(network.decoder(codes), block)
        return loss

    def _huber(self, outputs: Tensor, batch: Tensor) -> Tensor:
        return nn.functional.huber_loss(outputs * self.known[batch], self.labels[batch])


@contextmanager
def training_state() -> Iterator[None]:
    """Gradients on, even inside the caller's `no_grad`; and one thread.

    Networks this small gain little from more, and one seed then gives one model.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


def checked_device(name: Any) -> torch.device:
    try:
        return torch.ones(1, device=name).device
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"PyTorch cannot use the device {name!r}: {reason}") from None
