"""What every format has to say in its own words: units, sex, age, and which channels are ECG leads."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date

from heartage_signal.errors import RecordingError
from heartage_signal.leads import standard_name
from heartage_signal.recording import Sex

MAX_AGE_YEARS = 120
WHOLE_READ_S = 600.0  # a longer recording stays on disk, and is read a window at a time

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
    if day is None or born is None:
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
