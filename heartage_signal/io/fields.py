"""What every format has to say in its own words: units, sex, age, and which channels are ECG leads."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heartage_signal.errors import RecordingError
from heartage_signal.leads import standard_name
from heartage_signal.recording import Recording, Sex

MAX_AGE_YEARS = 120
ANONYMISED_DAY, ANONYMISED_BIRTH_YEAR = date(1985, 1, 1), 1900  # what anonymisers write in place of the dates
WHOLE_READ_S = 600.0  # a longer recording stays on disk, and is read a window at a time

SECONDS_PER_UNIT = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3, "us": 1e-6}
_MV_PER_UNIT = {
    "v": 1e3, "volt": 1e3, "mv": 1.0, "millivolt": 1.0, "uv": 1e-3, "microvolt": 1e-3, "nv": 1e-6, "nanovolt": 1e-6,
}  # fmt: skip
_SEXES: dict[str, Sex] = {"m": "male", "male": "male", "f": "female", "female": "female"}
_UNNAMED_ECG = re.compile(r"ecg|ekg|^(lead|ml|mcl|cm|cc|cs|v|d)[\s_]*\d?$", re.IGNORECASE)


def mv_per_unit(unit: str) -> float:
    """The factor from a voltage unit, however it is spelt, to millivolts."""
    spelling = unit.strip().casefold().replace("\N{GREEK SMALL LETTER MU}", "u").removesuffix("s")
    if spelling not in _MV_PER_UNIT:
        raise RecordingError(f"the unit {unit[:20]!r} is not a voltage that we know (V, mV, uV, nV)")
    return _MV_PER_UNIT[spelling]


def parse_sex(text: str | None) -> Sex | None:
    return _SEXES.get((text or "").strip().lower())


def plausible_age(years: float) -> float | None:
    """None for the codes that stand in for an unknown age, such as NaN, -1 and 300."""
    return years if 0 <= years <= MAX_AGE_YEARS else None


def age_on(day: date | None, born: date | None) -> float | None:
    """Completed years: a fraction would give the birth date away."""
    if day is None or born is None or day == ANONYMISED_DAY or born.year <= ANONYMISED_BIRTH_YEAR:
        return None
    return plausible_age(float(day.year - born.year - ((day.month, day.day) < (born.month, born.day))))


def choose_channels(labels: Sequence[str], rates: Sequence[float]) -> tuple[dict[int, str], tuple[str, ...]]:
    """Channel number to lead name for the channels to read, which share one rate, and notes on the choice.

    Without any standard lead, channels that are labelled as some ECG serve for beat annotation.
    """
    channels = {number: name for number, label in enumerate(labels) if (name := standard_name(label))}
    if not channels:
        unnamed = [number for number, label in enumerate(labels) if _UNNAMED_ECG.search(label.strip())]
        channels = {number: f"ECG {i}" for i, number in enumerate(unnamed[:12], 1)}
    if not channels:
        found = ", ".join(repr(label[:20]) for label in labels[:16]) or "none"
        raise RecordingError(f"no channel is named as an ECG lead (I, II, ..., V6); the channels are: {found}")
    shares = Counter(rates[number] for number in channels)
    rate = max(shares, key=lambda rate: (shares[rate], rate))
    if not math.isfinite(rate):
        raise RecordingError("the sampling rate is not a number")
    others = [name for number, name in channels.items() if rates[number] != rate]
    notes = (f"left out {', '.join(others)}: sampled at another rate than the other leads",) if others else ()
    return {number: name for number, name in channels.items() if rates[number] == rate}, notes


@contextmanager
def reading(what: str, *, quote: bool = True) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into our error.

    `quote` is False for parsers whose messages may repeat patient details from the file.
    """
    try:
        yield
    except RecordingError:
        raise
    except OSError as error:
        raise RecordingError(f"cannot read {what}: {error.strerror or 'the data is damaged'}") from error
    except Exception as error:
        detail = f" ({str(error).splitlines()[0][:160]})" if quote and str(error) else ""
        raise RecordingError(f"{what} is damaged or not valid{detail}") from (error if quote else None)


def check_size(path: Path, limit_mib: int) -> None:
    if path.stat().st_size > limit_mib << 20:
        raise RecordingError(f"the file is larger than the limit of {limit_mib} MiB for its format")


def parse_date(text: str | None, pattern: str) -> date | None:
    try:
        return datetime.strptime((text or "").strip(), pattern).date()
    except ValueError:
        return None


def parse_number(text: object) -> float | None:
    """A finite number, or None for a field that is absent or garbled."""
    try:
        return number if math.isfinite(number := float(str(text))) else None
    except ValueError:
        return None


def stated_age(value: object, unit: str | None) -> float | None:
    """Years from an age in years (also `a`), months, weeks or days."""
    number, per_year = (
        parse_number(value),
        {"y": 1, "a": 1, "m": 12, "w": 52.18, "d": 365.25}.get((unit or "y")[0].lower()),
    )
    return None if number is None or per_year is None else plausible_age(number / per_year)


def from_channels(
    labels: Sequence[str], fs: float, channel: Callable[[int], tuple[NDArray[Any], float, float]], **fields: Any
) -> Recording:
    """A recording from a format whose channels come one by one, as (counts, mV per count, mV at count 0)."""
    channels, _ = choose_channels(labels, [fs] * len(labels))
    values, gains, offsets = zip(*map(channel, channels), strict=True)
    if len({len(one) for one in values}) > 1:
        raise RecordingError("its leads differ in length; a simultaneous rhythm strip of all leads is needed")
    if not all(math.isfinite(gain) and gain for gain in gains) or not np.isfinite(offsets).all():
        raise RecordingError("a lead's voltage scale is zero or not a number")
    return Recording.from_counts(
        np.column_stack(values),
        fs=fs,
        leads=tuple(channels.values()),
        mv_per_count=np.array(gains, float),
        zero_count=-np.array(offsets, float) / gains,
        **fields,
    )
