"""EDF, EDF+ and BDF, through edfio."""

import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import edfio
import numpy as np

from heartage_signal.errors import RecordingError
from heartage_signal.io.fields import (
    WHOLE_READ_S,
    age_on,
    check_size,
    choose_channels,
    mv_per_unit,
    parse_date,
    parse_sex,
    reading,
)
from heartage_signal.recording import MISSING_COUNT, Counts, Recording

MAX_BDF_MIB = 256  # edfio reads BDF whole; EDF is read a window at a time, and has no limit
MAX_DISCONTINUOUS_SAMPLES = 20_000_000  # per lead, gaps included
_BDF_MARK = b"\xffBIOSEMI"


def recognises(head: bytes) -> bool:
    return True  # the extension is used for nothing else, so a file that is not EDF is a damaged one


def read(path: Path) -> Recording:
    with reading("the EDF file", quote=False):
        edf = _open(path)
        signals = edf.signals
        channels, notes = choose_channels([s.label for s in signals], [s.sampling_frequency for s in signals])
        used = [signals[channel] for channel in channels]
        gains, zeros, calibrated = np.array([_calibration(signal) for signal in used]).T
        patient, exam = edf.local_patient_identification.split(), edf.local_recording_identification.split()
        is_plus = len(patient) >= 4 and exam[:1] == ["Startdate"] and len(exam) > 1
        fields: dict[str, Any] = {
            "fs": float(used[0].sampling_frequency),
            "leads": tuple(channels.values()),
            "mv_per_count": gains,
            "zero_count": zeros,
            "calibrated": bool(calibrated.all()),
            "age": age_on(parse_date(exam[1], "%d-%b-%Y"), parse_date(patient[2], "%d-%b-%Y")) if is_plus else None,
            "sex": parse_sex(patient[1]) if is_plus else None,
            "highpass_hz": _filter_hz("HP", used, max),
            "lowpass_hz": _filter_hz("LP", used, min),
            "notes": notes,
        }
        samples = edf.num_data_records * used[0].samples_per_data_record
        recording = Recording(partial(_load, path, list(channels)), samples, **fields)
        if edf.reserved.endswith("+D") and not edf.is_continuous:
            return Recording.from_counts(_with_gaps(edf, used), **fields)
        if recording.duration_s > WHOLE_READ_S and isinstance(edf, edfio.Edf):
            return recording
        return Recording.from_counts(_counts(used, 0, samples), **fields)


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        head = file.read(256)
    if not head.startswith((_BDF_MARK, b"0 ")):
        raise RecordingError("not an EDF or BDF file")
    if head.startswith(_BDF_MARK):
        check_size(path, MAX_BDF_MIB)
    # edfio only warns of a short file, and shortens the header's count to fit.
    with warnings.catch_warnings(action="ignore"):
        edf = (edfio.read_bdf if head.startswith(_BDF_MARK) else edfio.read_edf)(path, header_encoding="latin-1")
    if (promised := int(head[236:244])) > edf.num_data_records:
        raise RecordingError(
            f"it is cut short: the header promises {promised} data records, it has {edf.num_data_records}"
        )
    return edf


def _load(path: Path, channels: list[int], start: int, stop: int) -> Counts:
    """The file is mapped anew each time, so that the pages of earlier windows are let go."""
    with reading("the EDF file", quote=False):
        signals = _open(path).signals
        return _counts([signals[channel] for channel in channels], start, stop)


def _counts(signals: list[Any], start: int, stop: int) -> Counts:
    fs = signals[0].sampling_frequency
    counts = np.column_stack([signal.get_digital_slice(start / fs, stop / fs) for signal in signals])
    # In EDF the lowest count is a voltage like any other.
    return np.maximum(counts, MISSING_COUNT + 1) if counts.dtype == np.int16 else counts.astype(np.float32)


def _with_gaps(edf: Any, signals: list[Any]) -> Counts:
    """Each data record of an EDF+D file at its own time, with NaN between them."""
    stamps = edf._timekeeping_signal.digital.view(np.uint8).reshape(
        edf.num_data_records, -1
    )  # edfio offers no other way
    onsets = np.array([float(stamp.tobytes().split(b"\x14")[0]) for stamp in stamps])
    length, starts = signals[0].samples_per_data_record, np.round((onsets - onsets[0]) * signals[0].sampling_frequency)
    if not (np.diff(starts) >= length - 1).all() or not starts[-1] + length <= MAX_DISCONTINUOUS_SAMPLES:
        raise RecordingError(f"its data records overlap, or span more than {MAX_DISCONTINUOUS_SAMPLES:,} samples")
    counts = np.full((int(starts[-1]) + length, len(signals)), np.nan, np.float32)
    counts[(starts.astype(int)[:, None] + np.arange(length)).ravel()] = _counts(signals, 0, length * len(starts))
    return counts


def _calibration(signal: Any) -> tuple[float, float, bool]:
    """Millivolts per count, the count at zero, and whether the file states its unit."""
    unit = signal.physical_dimension.replace("Â", "").strip()  # a µ that was saved as UTF-8
    physical, digital = signal.physical_max - signal.physical_min, signal.digital_max - signal.digital_min
    if not physical or not digital or not np.isfinite(physical):
        raise RecordingError(f"the channel {signal.label!r} has an empty physical or digital range")
    gain = physical / digital
    return gain * (mv_per_unit(unit) if unit else 1e-3), signal.digital_min - signal.physical_min / gain, bool(unit)


def _filter_hz(kind: str, signals: list[Any], narrowest: Callable[[list[float]], float]) -> float | None:
    found = [re.search(rf"{kind}:\s*(\d+\.?\d*)\s*(k?)Hz", signal.prefiltering, re.IGNORECASE) for signal in signals]
    stated = [float(match[1]) * (1000 if match[2] else 1) for match in found if match]
    return narrowest(stated) if stated else None
