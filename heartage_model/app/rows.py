"""From a path to its rows of measures, and from rows to the columns of a table."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heartage_model.errors import InputError
from heartage_signal import MEASURES, MEASURES_VERSION, Features, Recording, RecordingError, extract_features, read_ecg
from heartage_signal.catalog import select_families
from heartage_signal.io import record_name
from heartage_signal.quality import MIN_DURATION_S

Columns = dict[str, NDArray[Any]]
"""A piece of a table: float arrays with NaN, and object arrays of text."""

TEXT_COLUMNS = ("record", "path", "status", "notes", "age_blocked_by", "sex")
PAPER_MEASURES = [name for name, measure in MEASURES.items() if measure.paper]
NOTE_SEPARATOR = "; "
SIGNIFICANT_DIGITS = 6
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters spelt out, so that a file's name can neither steer a terminal nor break a line."""
    return text if text.isprintable() else _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def describe_failure(path: str, error: Exception) -> str:
    if isinstance(error, RecordingError):
        return str(error) if str(error).startswith(path) else f"{path}: {error}"
    if isinstance(error, OSError) and error.strerror:
        return f"{path}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"{path}: there is not enough memory for it"
    return f"{path}: heartage could not process this record, which is a bug: {type(error).__name__}: {error}"


@dataclass(frozen=True, eq=False)
class Row:
    path: str
    status: str
    notes: str
    age_blocked_by: str
    age: float
    sex: str
    values: NDArray[np.float64]  # in the order of `Extraction.measures`


@dataclass(frozen=True)
class Extraction:
    """The settings of a run, and the task that turns a path into rows."""

    fs: float | None = None
    unit: str | None = None
    start_s: float | None = None
    duration_s: float | None = None
    every_s: float | None = None
    per_lead: bool = False
    extended_hrv: bool = False

    def __post_init__(self) -> None:
        for name, least in (("start_s", 0), ("duration_s", MIN_DURATION_S), ("every_s", 1), ("fs", 1)):
            if (value := getattr(self, name)) is not None and not least <= value < math.inf:
                raise InputError(f"{name.removesuffix('_s')} must be {least:g} or more, not {value:g}")

    @cached_property
    def measures(self) -> list[str]:
        families = select_families(per_lead=self.per_lead, extended_hrv=self.extended_hrv)
        return [measure.name for family in families for measure in family.measures]

    def __call__(self, path: str) -> list[Row]:
        try:
            recording = read_ecg(path, fs=self.fs, unit=self.unit)
            return [
                self._row(path, recording, self._extract(recording, *window)) for window in self._windows(recording)
            ]
        except Exception as error:  # one bad record never stops a cohort
            return self.failed(path, describe_failure(path, error))

    def failed(self, path: str, reason: str) -> list[Row]:
        return [Row(path, "failed", reason, "unmeasurable", math.nan, "", np.full(len(self.measures), np.nan))]

    def columns(self, rows: Iterable[Row]) -> Columns:
        """The paper's measures come first, and the many shape samples last."""
        rows = list(rows)
        values = dict(
            zip(
                self.measures,
                rounded(np.array([row.values for row in rows]).reshape(-1, len(self.measures))).T,
                strict=True,
            )
        )
        return {
            "record": text_column(printable(record_name(row.path)) for row in rows),
            **{
                name: text_column(printable(getattr(row, name)) for row in rows)
                for name in ("path", "status", "notes", "age_blocked_by")
            },
            "measures_version": np.full(len(rows), MEASURES_VERSION),
            "age": rounded(np.array([row.age for row in rows], float)),
            "sex": text_column(row.sex for row in rows),
            **{name: values[name] for name in PAPER_MEASURES},
            **values,
        }

    def _windows(self, recording: Recording) -> list[tuple[float | None, float | None]]:
        """With `every_s`, each whole window; a recording shorter than one gives what it has."""
        if self.every_s is None:
            return [(self.start_s, self.duration_s)]
        first, length = self.start_s or 0.0, self.duration_s or self.every_s
        further = max(math.floor((recording.duration_s - first - length) / self.every_s + 1e-9), 0)
        return [(first + number * self.every_s, length) for number in range(further + 1)]

    def _extract(self, recording: Recording, start_s: float | None, duration_s: float | None) -> Features:
        return extract_features(
            recording, start_s=start_s, duration_s=duration_s, per_lead=self.per_lead, extended_hrv=self.extended_hrv
        )

    def _row(self, path: str, recording: Recording, features: Features) -> Row:
        return Row(
            path,
            features.status,
            NOTE_SEPARATOR.join(features.notes),
            features.age_blocked_by,
            math.nan if recording.age is None else recording.age,
            recording.sex or "",
            np.fromiter(features.measures.values(), float, len(self.measures)),
        )


def text_column(texts: Iterable[str]) -> NDArray[Any]:
    return np.array(list(texts), object)


def rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """To the digits that tables hold. The model is given these too, so a saved table gives the same heart age."""
    magnitudes = np.floor(np.log10(np.where(np.isfinite(values) & (values != 0), abs(values), 1)))
    scales = 10.0 ** np.clip(SIGNIFICANT_DIGITS - 1 - magnitudes, 0, 12)
    return np.round(values * scales) / scales
