"""The one type that every reader returns and the extractor takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from heartage_signal.errors import RecordingError
from heartage_signal.leads import STANDARD_LEADS, standard_name

Sex = Literal["male", "female"]
Counts = NDArray[Any]
"""(sample, lead), C-contiguous and writeable. int16, where `MISSING_COUNT` marks a gap, or float32, where NaN does."""

MISSING_COUNT = -32768
MIN_FS_HZ = 100.0  # below this the QRS complex is not resolved
MAX_FS_HZ = 32_000.0  # above any ECG recorder


@dataclass(frozen=True, eq=False)
class Recording:
    """An ECG as the recorder stored it: millivolts are `(counts - zero_count) * mv_per_count`.

    `load(start, stop)` gives a span of samples, so a day-long file is never in memory whole.
    `leads` holds at most 12 names, in standard spelling where the label is a standard lead.
    """

    load: Callable[[int, int], Counts]
    n_samples: int
    fs: float
    leads: tuple[str, ...]
    mv_per_count: NDArray[np.float64]
    zero_count: NDArray[np.float64]
    calibrated: bool = True  # False when the file gives no gain, so that the voltage scale is arbitrary
    age: float | None = None
    sex: Sex | None = None
    highpass_hz: float | None = None  # the recorder's filters, where the file states them
    lowpass_hz: float | None = None
    notes: tuple[str, ...] = ()
    start_s: float = 0.0  # where a window lies in the recording that it was cut from

    def __post_init__(self) -> None:
        if not MIN_FS_HZ <= self.fs <= MAX_FS_HZ:
            raise RecordingError(f"the sampling rate is {self.fs:g} Hz; {MIN_FS_HZ:g} to {MAX_FS_HZ:g} Hz is needed")
        if not 1 <= len(self.leads) <= len(STANDARD_LEADS):
            raise RecordingError(f"a recording holds 1 to 12 leads, not {len(self.leads)}")
        if len(set(self.leads)) < len(self.leads):
            repeated = sorted({lead for lead in self.leads if self.leads.count(lead) > 1})
            raise RecordingError(f"more than one channel is lead {', '.join(repeated)}")
        if self.n_samples < 1:
            raise RecordingError("the recording holds no samples")

    @classmethod
    def from_counts(cls, counts: Counts, **fields: Any) -> Self:
        """A recording over samples that are already in memory; `fields` are the dataclass's own."""
        counts = np.require(counts, np.int16 if counts.dtype == np.int16 else np.float32, ["C", "W", "A"])
        return cls(load=partial(_rows, counts), n_samples=len(counts), **fields)

    @classmethod
    def from_array(
        cls, mv: ArrayLike, *, fs: float, leads: Sequence[str], age: float | None = None, sex: Sex | None = None
    ) -> Self:
        """A recording from millivolts as (lead, sample) or (sample, lead), with NaN for missing samples."""
        values, leads = np.atleast_2d(np.asarray(mv)), [leads] if isinstance(leads, str) else leads
        if values.ndim != 2 or len(leads) not in values.shape:
            raise RecordingError(f"an array of shape {values.shape} does not hold the {len(leads)} leads named")
        if values.shape[0] == len(leads):
            values = values.T
        channels = ecg_channels(leads)
        if len(channels) < len(leads):
            values = values[:, list(channels)]
        return cls.from_counts(
            values.astype(np.float32, order="C"),
            fs=float(fs),
            leads=tuple(channels.values()),
            mv_per_count=np.ones(len(channels)),
            zero_count=np.zeros(len(channels)),
            age=age,
            sex=sex,
        )

    @property
    def duration_s(self) -> float:
        return self.n_samples / self.fs

    @cached_property
    def counts(self) -> Counts:
        """All samples, read on first use."""
        return self.load(0, self.n_samples)

    def to_millivolts(self) -> NDArray[np.float32]:
        """A (lead, sample) copy in millivolts, with NaN for missing samples."""
        mv = (self.counts - self.zero_count.astype(np.float32)) * self.mv_per_count.astype(np.float32)
        if self.counts.dtype == np.int16:
            mv[self.counts == MISSING_COUNT] = np.nan
        return np.ascontiguousarray(mv.T)

    def window(self, start_s: float = 0.0, duration_s: float | None = None) -> Self:
        """The part from `start_s` on, at most `duration_s` long. Nothing is read until it is used."""
        if not 0 <= start_s < self.duration_s:
            raise RecordingError(f"the window starts at {start_s:g} s, but the recording lasts {self.duration_s:g} s")
        if duration_s is not None and not duration_s > 0:
            raise RecordingError(f"the window's duration must be positive, not {duration_s:g} s")
        first = round(start_s * self.fs)
        length = round(min(self.n_samples - first, np.inf if duration_s is None else duration_s * self.fs))
        return replace(
            self, load=partial(_shifted, self.load, first), n_samples=length, start_s=self.start_s + first / self.fs
        )


def ecg_channels(labels: Sequence[str]) -> dict[int, str]:
    """Channel number to lead name for the standard leads among `labels`; every channel if there are none."""
    standard = {channel: name for channel, label in enumerate(labels) if (name := standard_name(label))}
    return standard or dict(enumerate(labels))


def _rows(counts: Counts, start: int, stop: int) -> Counts:
    return counts[start:stop]


def _shifted(load: Callable[[int, int], Counts], first: int, start: int, stop: int) -> Counts:
    return load(first + start, first + stop)
