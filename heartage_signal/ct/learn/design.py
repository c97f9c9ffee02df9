"""Everything about an encoder but its weights. An encoder's file holds it as JSON."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import msgspec
import numpy as np

from heartage_signal.compiled import Floats
from heartage_signal.ct.learn.grid import Grid
from heartage_signal.ct.measures import CALCIUM

FORMAT = 1
PREFIXES = (8, 16, 32, 64, 128, 256, 512, 1024)
CALCIUM_OFFSET = 25.0  # mm3 or Agatston units: far below it errors count as differences, far above it as ratios

Form = Literal["joint", "experts"]
_Count = Annotated[int, msgspec.Meta(ge=1, le=12)]


class Architecture(msgspec.Struct, frozen=True):
    width: Annotated[int, msgspec.Meta(ge=1, le=96)]  # of the first stage; each further one doubles it
    depths: Annotated[tuple[_Count, ...], msgspec.Meta(min_length=2, max_length=4)]
    window: tuple[_Count, _Count, _Count]


@dataclass(frozen=True)
class Size:
    shape: tuple[int, int, int]
    architecture: Architecture


SIZES = {
    "small": Size((32, 32, 16), Architecture(24, (2, 2), (4, 4, 4))),
    "large": Size((160, 160, 64), Architecture(48, (2, 2, 6, 2), (5, 5, 4))),
}


class Target(msgspec.Struct, frozen=True):
    """A biomarker, which is learned as its standardised log(1 + value / offset)."""

    name: str
    offset: float
    mean: float
    sd: float

    @classmethod
    def of(cls, name: str, training_values: Floats) -> Self:
        offset = CALCIUM_OFFSET if name in CALCIUM else 1.0
        logs = np.log1p(training_values / offset)
        return cls(name, offset, float(np.nanmean(logs)), float(np.nanstd(logs)))

    def standardised(self, values: Floats) -> Floats:
        return (np.log1p(values / self.offset) - self.mean) / self.sd

    def restored(self, scores: Floats) -> Floats:
        return self.offset * np.expm1(np.maximum(scores * self.sd + self.mean, 0))


class Design(msgspec.Struct, frozen=True):
    form: Form
    grid: Grid
    architecture: Architecture
    targets: Annotated[tuple[Target, ...], msgspec.Meta(min_length=1, max_length=6)]
    splits: dict[str, str]  # a scan's fingerprint to training, validation or test
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int
