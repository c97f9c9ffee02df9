"""A recording as CSV, with a column for each lead. Its rate and unit are never guessed."""

import re
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np

from heartage_signal.compiled import Float32s, Floats
from heartage_signal.errors import RecordingError
from heartage_signal.io.fields import (
    SECONDS_PER_UNIT,
    choose_channels,
    from_channels,
    mv_per_unit,
    parse_number,
    reading,
)
from heartage_signal.io.sheets import Sheet, open_sheet, read_text, tidy
from heartage_signal.leads import standard_name
from heartage_signal.recording import MAX_FS_HZ, MIN_FS_HZ, Recording

MAX_MIB = 512  # about an hour and a half of 12 leads at 1 kHz
MAX_SAMPLES = 20_000_000  # gaps included
GAP_LINES = 10  # fewer empty rows in a run are layout, more are missing samples
GAP_STEPS = 2.5  # times rounded to the millisecond step unevenly, but never by this much
_LABEL = re.compile(r"[#'\"\s]*(.*?)(?:[\s_]*[(\[](\w*)[)\]]|[\s_]+(m?s|[munµμ]?v))?['\"]*", re.IGNORECASE | re.DOTALL)
_VOLTAGE = re.compile(r"[munμ]?v", re.IGNORECASE)
_TIME_NAMES = ("t", "time", "elapsed time", "timestamp", "seconds", "sec", "s", "ms")


def recognises(head: bytes) -> bool:
    cells = re.split(r"[,;\t|\r\n ]+", head.replace(b"\0", b"").decode("latin-1"))
    return len({standard_name(_split(cell)[0]) for cell in cells} - {None}) >= 2


def read(path: Path, *, fs: float | None, unit: str | None) -> Recording:
    if unit is None:
        raise RecordingError("a CSV file does not say its unit: give --unit, such as mV, uV, or 200/mV for counts")
    counts, _, symbol = unit.rpartition("/")
    if not (per_unit := parse_number(counts or 1)):
        raise RecordingError(f"the unit {unit!r} is neither a voltage nor counts per voltage, such as 200/mV")
    gain = mv_per_unit(symbol) / per_unit

    with reading("the CSV file", quote=False):
        sheet = open_sheet(
            read_text(path, MAX_MIB), lambda cells: len({standard_name(_split(c)[0]) for c in cells} - {None})
        )
        if sheet is None:
            raise RecordingError("no row near its top names a lead (I, II, ..., V6), so the columns are unknown")
        labels, units = zip(*map(_split, sheet.header), strict=True)
        sheet, units = _below_unit_row(sheet, units)
        leads, _ = choose_channels(labels, [1] * len(labels))
        if other := [units[c] for c in leads if units[c] and not np.isclose(mv_per_unit(units[c]), gain, atol=0)]:
            raise RecordingError(f"its header says {other[0]}, but --unit says {unit}")
        clock = [column for column, label in enumerate(labels) if label.lower() in _TIME_NAMES][:1]
        lines: list[int] = []
        values, times = [], []
        for chunk in sheet.chunks():
            lines += chunk.lines
            values.append(np.array([chunk.numbers(c, lead) for c, lead in leads.items()], np.float32).T)
            times += [chunk.numbers(column, "time", unreadable=np.nan) for column in clock]
        if len(lines) < 2:
            raise RecordingError("the recording holds no samples")

        steps: Floats = np.diff(lines).astype(float)
        steps = np.where(steps > GAP_LINES, steps, 1)
        if clock and np.isfinite(clock_times := np.concatenate(times)).all():
            fs, steps = _from_clock(
                clock_times, SECONDS_PER_UNIT.get((units[clock[0]] or labels[clock[0]]).lower()), fs
            )
        if fs is None:
            raise RecordingError("a CSV file needs a rate: give --fs, or a column `time_s` or `time_ms` of numbers")
        samples = _spread_out(np.concatenate(values), steps)
        return from_channels(list(leads.values()), fs, lambda column: (samples[:, column], gain, 0.0))


def _split(cell: str) -> tuple[str, str]:
    """`V1 (mV)` or `time_ms` as its name and its unit."""
    parts = _LABEL.fullmatch(tidy(cell)[:80])
    return (parts[1], parts[2] or parts[3] or "") if parts else (cell, "")


def _below_unit_row(sheet: Sheet, units: tuple[str, ...]) -> tuple[Sheet, tuple[str, ...]]:
    """Units may have a row of their own under the names, as in PhysioNet's exports."""
    first = list(islice(sheet.rows, 1))
    cells = [tidy(cell).strip("'\"()[]-") for _, row in first for cell in row]
    if not any(_VOLTAGE.fullmatch(cell) or cell.lower() in SECONDS_PER_UNIT for cell in cells):
        return Sheet(sheet.header, chain(first, sheet.rows)), units
    return sheet, tuple(unit or cell for unit, cell in zip(units, chain(cells, repeat("")), strict=False))


def _from_clock(times: Floats, seconds_per_unit: float | None, stated_fs: float | None) -> tuple[float | None, Floats]:
    """The rate, and the samples that each row lies after the one before."""
    steps = np.diff(times)
    if (steps < 0).any() or not steps.any():
        raise RecordingError("its times do not increase from row to row")
    regular = steps <= GAP_STEPS * np.median(steps[steps > 0])
    step = float(steps[regular].mean())
    if seconds_per_unit is None and MIN_FS_HZ <= 1 / step <= MAX_FS_HZ:
        seconds_per_unit = 1.0  # in any other unit these steps would be no ECG's; whole numbers might be a count
    fs = stated_fs if seconds_per_unit is None else float(f"{1 / (step * seconds_per_unit):.6g}")
    if stated_fs and fs and abs(fs / stated_fs - 1) > 0.01:
        raise RecordingError(f"its time column gives {fs:g} Hz, but --fs says {stated_fs:g}")
    return stated_fs or fs, np.where(regular, 1, np.round(steps / step))


def _spread_out(values: Float32s, steps: Floats) -> Float32s:
    if not steps.sum() < MAX_SAMPLES:
        raise RecordingError(f"with its gaps it spans more than {MAX_SAMPLES:,} samples")
    rows = np.concatenate([[0], np.cumsum(steps)]).astype(int)
    samples = np.full((rows[-1] + 1, values.shape[1]), np.nan, np.float32)
    samples[rows] = values
    return samples
