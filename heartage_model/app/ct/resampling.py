"""What workers do for the encoder: they read scans and put them on its grid, for which they need no torch."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heartage_model.app.output import replacing
from heartage_signal.ct import read_ct
from heartage_signal.ct.learn.grid import Channels, Grid
from heartage_signal.ct.learn.perturbations import perturbed


@dataclass(frozen=True, eq=False)
class Resampled:
    path: str
    channels: Channels
    fingerprint: str
    notes: tuple[str, ...]


def resample(grid: Grid, path: str) -> Resampled:
    notes = grid.admit(scan := read_ct(path))
    return Resampled(path, grid.channels(scan), scan.fingerprint, notes)


def resample_damaged(grid: Grid, skipped: frozenset[str], path: str) -> list[Channels] | None:
    """A scan and then its damaged copies; None for one with a `skipped` fingerprint."""
    if (scan := read_ct(path)).fingerprint in skipped:
        return None
    grid.admit(scan)
    return [grid.channels(scan), *map(grid.channels, perturbed(scan))]


@dataclass(frozen=True)
class Stored:
    file: Path
    fingerprint: str


@dataclass(frozen=True)
class Store:
    """Keeps each scan on disk during a training, so that it is resampled once."""

    folder: Path
    grid: Grid

    def __call__(self, path: str) -> Stored:
        changed = os.path.getmtime(path) if os.path.exists(path) else None  # noqa: PTH110, PTH204 - never raises
        file = self.folder / f"{hashlib.sha256(ascii((path, changed, self.grid)).encode()).hexdigest()[:32]}.npz"
        if not file.exists():
            scan = resample(self.grid, path)
            with replacing(file) as draft:
                np.savez(draft, channels=scan.channels, fingerprint=scan.fingerprint)
        with np.load(file) as arrays:
            return Stored(file, str(arrays["fingerprint"]))


@dataclass(frozen=True)
class StoredChannels:
    files: Sequence[Path]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, row: int) -> Channels:
        with np.load(self.files[row]) as arrays:
            return arrays["channels"]
