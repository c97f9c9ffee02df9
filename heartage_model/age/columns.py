"""The model's input: one array per measure, one entry per recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Sex = Literal["male", "female"]
SEXES: tuple[Sex, ...] = ("male", "female")


@dataclass(frozen=True, eq=False)
class People:
    measures: Mapping[str, Any]  # arrays or a table's columns, NaN where withheld
    age: Floats  # NaN where unknown
    sex: NDArray[Any]  # "male", "female", or anything else for unknown

    def __len__(self) -> int:
        return len(self.age)

    def measure(self, name: str) -> Floats:
        return np.asarray(self.measures[name], float) if name in self.measures else np.full(len(self), np.nan)

    def quadratic(self, coefficients: Mapping[Sex, Any]) -> Floats:
        """Each person's b0 + b1 age + b2 age², with the coefficients of their sex; NaN where that is unknown."""
        values = np.full(len(self), np.nan)
        for sex, (b0, b1, b2) in coefficients.items():
            values = np.where(self.sex == sex, b0 + self.age * (b1 + self.age * b2), values)
        return values


def age_powers(age: Floats) -> Floats:
    """The rows [1, x, x²]."""
    return np.vander(age, 3, increasing=True)
