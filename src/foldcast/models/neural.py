"""Two small networks over a window of steps, for the leaderboard.

A row of `x` is a flattened (steps, channels) window, and `native["channels"]` says how to unfold it.
"""

import threading
from copy import deepcopy
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import nn

from foldcast.models.base import Sample, Setup
from foldcast.models.unsaved import Unsaved
from foldcast.stopping import raise_if_stopped

_WIDTH = 16
_BATCH = 256
_PREDICTED_AT_ONCE = 4096
_UPDATES, _CHECK_EVERY, _PATIENCE = 600, 25, 8
_CHECKED_SHARE, _MOST_CHECKED = 0.15, 8192
_SEEDING = threading.Lock()  # layers draw their first weights from one generator for the whole process


class _Recurrent(nn.Module):
    def __init__(self, steps: int, channels: int, outputs: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, _WIDTH, batch_first=True)
        self.head = nn.Linear(2 * _WIDTH, outputs)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        states = self.lstm(windows)[0]
        return self.head(torch.cat([states[:, -1], states.mean(dim=1)], dim=1))


class _Convolutional(nn.Module):
    def __init__(self, steps: int, channels: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(channels, _WIDTH, 5, stride=2, padding=2),
            nn.GELU(),
            nn.Conv1d(_WIDTH, _WIDTH, 5, stride=2, padding=2),
            nn.GELU(),
            nn.Flatten(),
        )
        self.head = nn.Linear(_WIDTH * -(-steps // 4), outputs)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(windows.transpose(1, 2)))


@dataclass(frozen=True)
class _Network(Unsaved):
    library: ClassVar[str] = "torch"
    shape: ClassVar[type[_Recurrent | _Convolutional]]

    network: nn.Module
    channels: int
    classes: int
    centre: float
    spread: float
    """Of a value's labels, which the network learns standardised."""

    @classmethod
    def fit(cls, train: Sample, setup: Setup, threads: int, watch: Sample | None = None) -> Self:
        """Keeps the weights that did best on the last of the training rows, which it does not learn from."""
        torch.set_num_threads(threads)
        channels, features = setup.native["channels"], train.x.shape[1]
        with _SEEDING, torch.random.fork_rng(devices=[]):
            torch.manual_seed(setup.seed)
            network = cls.shape(features // channels, channels, setup.classes or 1)
        centre, spread = (0.0, 1.0) if setup.classes else (float(train.y.mean()), float(train.y.std()))
        y, weight = torch.tensor((train.y - centre) / spread), torch.tensor(train.weight)

        def loss(rows: np.ndarray) -> torch.Tensor:
            output = network(_windows(train.x[rows], channels))
            if setup.classes:
                errors = nn.functional.cross_entropy(output, y[rows].long(), reduction="none")
            else:
                errors = (output[:, 0] - y[rows]) ** 2
            return (errors * weight[rows]).mean()

        learnt = max(1, int(len(y) * (1 - _CHECKED_SHARE)))
        checked = np.arange(learnt, len(y), 1 + (len(y) - learnt) // _MOST_CHECKED)
        batches = np.random.default_rng(setup.seed).integers(learnt, size=(_UPDATES, _BATCH))
        optimiser = torch.optim.AdamW(network.parameters(), lr=0.005)
        best, best_check, best_weights = np.inf, 0, network.state_dict()
        for check, some in enumerate(batches.reshape(-1, _CHECK_EVERY, _BATCH)):
            raise_if_stopped()
            for batch in some:
                optimiser.zero_grad()
                loss(batch).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
            with torch.no_grad():
                error = float(loss(checked))
            if error < best:
                best, best_check, best_weights = error, check, deepcopy(network.state_dict())
            elif check - best_check >= _PATIENCE:
                break
        network.load_state_dict(best_weights)
        return cls(features, network, channels, setup.classes, centre, spread)

    def predict(self, x: np.ndarray, threads: int) -> np.ndarray:
        with torch.no_grad():
            parts = _windows(x, self.channels).split(_PREDICTED_AT_ONCE)
            output = torch.cat([self.network(part) for part in parts])
        return (output.softmax(dim=1) if self.classes else output * self.spread + self.centre).numpy()


class Lstm(_Network):
    shape = _Recurrent


class Cnn(_Network):
    shape = _Convolutional


def _windows(x: np.ndarray, channels: int) -> torch.Tensor:
    return torch.from_numpy(np.nan_to_num(x).reshape(len(x), -1, channels))
