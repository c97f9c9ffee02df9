"""The model file: versioned JSON that a person can read and write."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from heartage_model.age.columns import SEXES, Sex
from heartage_model.age.composite import Composite, Part, Positive
from heartage_model.age.ecg_age import EcgAgeModel
from heartage_model.age.norms import Norms
from heartage_model.errors import InputError

FORMAT_VERSION = 1
PRIOR_SD_YEARS = 7.5
MAX_FILE_BYTES = 16 * 2**20  # over fifty times the shipped model
SHIPPED_FILE = Path(__file__).with_name("shipped_model.json")
SIGNIFICANT_DIGITS = 7


class Likelihood(Part, frozen=True, kw_only=True):
    """y ~ N(B [1, x, x²] + θ (a - x), Λ) for body age x and heart age a; one row per composite."""

    trend: dict[Sex, tuple[tuple[float, float, float], ...]]  # B
    per_year: dict[Sex, tuple[float, ...]]  # θ
    repeat_covariance: tuple[tuple[float, ...], ...]  # Λ
    oldest_age: float | None = None  # the trend stays level beyond the ages that it was fitted on

    def __post_init__(self) -> None:
        size = len(self.repeat_covariance)
        rows = [*self.repeat_covariance, *(part.get(sex, ()) for part in (self.trend, self.per_year) for sex in SEXES)]
        if not size or {len(row) for row in rows} != {size}:
            raise ValueError(
                "trend and per_year, for male and female, and repeat_covariance need one row per composite"
            )
        covariance = np.array(self.repeat_covariance)
        if not np.allclose(covariance, covariance.T) or np.linalg.eigvalsh(covariance)[0] <= 0:
            raise ValueError("repeat_covariance must be symmetric and positive definite")


class Model(Part, frozen=True, kw_only=True):
    format_version: int
    measures_version: int
    description: str = ""
    prior_sd_years: Positive = PRIOR_SD_YEARS
    composites: Annotated[tuple[Composite, ...], Meta(min_length=1, max_length=100)]
    likelihood: Likelihood | None = None  # absent from typed-in composites, until `fit` estimates it
    ecg_age: EcgAgeModel | None = None
    norms: Norms = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.likelihood and len(self.likelihood.repeat_covariance) != len(self.composites):
            raise ValueError("the likelihood needs one row per composite")

    @property
    def measures(self) -> list[str]:
        """Those that the composites use."""
        return list(dict.fromkeys(term.measure for composite in self.composites for term in composite.terms))

    def fitted_likelihood(self) -> Likelihood:
        if self.likelihood is None:
            raise InputError("the model has composites but no likelihood: estimate it with `heartage fit --composites`")
        return self.likelihood

    def check_version(self, measures_version: Any) -> None:
        if measures_version != self.measures_version:
            raise InputError(
                f"the measures are of version {measures_version}, but the model takes version {self.measures_version}: "
                "extract them again with the heartage release that the model came from, or refit it with `heartage fit`"
            )

    def to_json(self) -> str:
        rounded = json.loads(
            msgspec.json.encode(self), parse_float=lambda text: float(f"{float(text):.{SIGNIFICANT_DIGITS}g}")
        )
        # A list of numbers stays on one line.
        return (
            re.sub(r"\[\n[-+\d.e,\s]*\]", lambda found: json.dumps(json.loads(found[0])), json.dumps(rounded, indent=1))
            + "\n"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.to_json(), encoding="utf-8")


class _Stamp(msgspec.Struct):
    format_version: int


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """Read a model file; without a path, the shipped model."""
    if path is None:
        return _shipped_model()
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: a model file may take at most {MAX_FILE_BYTES >> 20} MiB")
        text = Path(path).read_text(encoding="utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Stamp).format_version) != FORMAT_VERSION:
            raise InputError(
                f"{path}: its format_version is {version}; this release of heartage reads {FORMAT_VERSION}"
            )
        return msgspec.json.decode(text, type=Model)
    except OSError as error:
        raise InputError(f"{path}: cannot read the model file: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a valid model file: {error}") from error


ModelLike = Model | str | os.PathLike[str] | None


def as_model(model: ModelLike) -> Model:
    return model if isinstance(model, Model) else load_model(model)


@cache
def _shipped_model() -> Model:
    return load_model(SHIPPED_FILE)
