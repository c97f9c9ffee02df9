"""Stage 1: which leads and which spans of the raw samples can be used."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heartage_signal.compiled import Flags, Floats, kernel
from heartage_signal.errors import UnmeasurableError
from heartage_signal.leads import LIMB_LEADS, STANDARD_LEADS
from heartage_signal.recording import MISSING_COUNT, Counts, Recording

BLOCK_S = 0.2
MIN_DURATION_S = 2.0  # room for two beats
FLAT_BLOCKS = 10  # no live lead is constant for 2 s, even at 30 beats a minute
RAIL_S = 0.15  # this long at one extreme value is saturation, however gently it was reached
CLIP_DROP_MV = 0.08  # a rounded peak falls less than this within the length of its own top
CLIP_BLOCKS = 3  # peaks that share their exact height this often do not do so by chance
CLIP_REACH_BLOCKS = 3  # a clipped peak spoils its beat, about 0.6 s each way
MAX_LOST_SHARE = 0.5  # a lead that is damaged for longer costs more beats than it is worth

MISSING, FLAT, CLIPPED = 1, 2, 3
_FAULT_NAMES = {MISSING: "missing", FLAT: "flat", CLIPPED: "clipped"}


@dataclass(frozen=True, eq=False)
class Quality:
    """`channels` are the live leads that carry independent information: two limb leads and the chest leads."""

    channels: tuple[int, ...]
    leads: tuple[str, ...]  # their names
    faults: dict[str, str]  # lead: "flat", "clipped" or "missing". A clipped lead still serves for timing
    blank: Flags  # (channel in use, block): no signal there
    spoiled: Flags  # (block,): some channel in use is blank or clipped
    block_samples: int


def assess_quality(recording: Recording) -> Quality:
    """Find gaps, flat spans and clipping in one pass over the samples."""
    if recording.duration_s < MIN_DURATION_S:
        raise UnmeasurableError(f"the recording lasts {recording.duration_s:.2g} s; {MIN_DURATION_S:g} s are needed")
    counts, block = recording.counts, round(BLOCK_S * recording.fs)
    lows, highs = block_extremes(counts, block)
    damage = np.zeros(lows.shape, np.uint8)
    _mark_blank(lows, highs, _missing_value(counts), damage)
    _mark_clipped(counts, block, lows, highs, CLIP_DROP_MV / abs(recording.mv_per_count), damage)

    faults = _lead_faults(damage, recording.leads) if damage.any() else {}
    live = [lead for lead in recording.leads if faults.get(lead) in (None, "clipped")]
    if not live:
        raise UnmeasurableError(f"every lead is {' or '.join(sorted(set(faults.values())))}")
    limb = sorted((lead for lead in LIMB_LEADS if lead in live), key=lambda lead: lead in faults)
    in_use = [lead for lead in STANDARD_LEADS if lead in live and lead not in limb[2:]] or live
    channels = [recording.leads.index(lead) for lead in in_use]
    damage = damage[channels]
    for row, lead in zip(damage, in_use, strict=True):
        if lead in faults:
            row[row == CLIPPED] = 0
    return Quality(
        tuple(channels), tuple(in_use), faults, (damage > 0) & (damage != CLIPPED), damage.max(axis=0) > 0, block
    )


def block_extremes(counts: Counts, block: int) -> tuple[Floats, Floats]:
    """The lowest and highest count (lead, block). A block with a gap has the missing value as its lowest."""
    leads = counts.shape[1]
    lows, highs = np.empty((2, leads, -(-len(counts) // block)))
    # Rows are taken 8 at a time, so that the comparisons run over a long contiguous span.
    scratch = np.empty((2, 8 * leads), counts.dtype)
    _block_extremes(counts.reshape(-1), block * leads, counts.dtype.type(_missing_value(counts)), scratch, lows, highs)
    return lows, highs


def _missing_value(counts: Counts) -> float:
    return float(MISSING_COUNT) if counts.dtype == np.int16 else -np.inf


def _lead_faults(damage: NDArray[np.uint8], leads: tuple[str, ...]) -> dict[str, str]:
    """Leads that are damaged for most of the time in which any lead has a signal."""
    blank = (damage == MISSING) | (damage == FLAT)
    recorded = ~blank.all(axis=0) if not blank.all() else np.ones(damage.shape[1], bool)
    reach = np.ones(2 * CLIP_REACH_BLOCKS + 1)
    faults = {}
    for lead, row, gaps in zip(leads, damage[:, recorded], blank[:, recorded], strict=True):
        if np.mean(np.convolve(gaps, reach, "same") > 0) > MAX_LOST_SHARE:
            faults[lead] = _FAULT_NAMES[int(np.bincount(row[gaps]).argmax())]
        elif np.mean(np.convolve(row > 0, reach, "same") > 0) > MAX_LOST_SHARE:
            faults[lead] = _FAULT_NAMES[CLIPPED]
    return faults


@kernel
def _block_extremes(flat: Counts, size: int, missing: Any, scratch: Counts, lows: Floats, highs: Floats) -> None:
    low, high, leads = scratch[0], scratch[1], len(lows)
    for block in range(lows.shape[1]):
        values = flat[block * size : (block + 1) * size]
        width = min(len(low), len(values))
        for i in range(width):
            low[i] = high[i] = values[i] if np.isfinite(values[i]) else missing
        for start in range(width, len(values), width):
            part = values[start : start + width]
            for i in range(len(part)):
                value = part[i] if np.isfinite(part[i]) else missing
                low[i] = value if value < low[i] else low[i]
                high[i] = value if value > high[i] else high[i]
        for lead in range(leads):
            least, most = low[lead], high[lead]
            for i in range(lead + leads, width, leads):
                least, most = min(least, low[i]), max(most, high[i])
            lows[lead, block], highs[lead, block] = least, most


@kernel
def _mark_blank(lows: Floats, highs: Floats, missing: float, damage: NDArray[np.uint8]) -> None:
    blocks = lows.shape[1]
    for lead in range(len(lows)):
        run = 0
        for block in range(blocks + 1):
            if block < blocks and lows[lead, block] == highs[lead, block] and lows[lead, block] != missing:
                run += 1
                continue
            if run >= FLAT_BLOCKS:  # the blocks on each side hold the steps into and out of the flat span
                for flat in range(max(block - run - 1, 0), min(block + 1, blocks)):
                    damage[lead, flat] = FLAT
            run = 0
        for block in range(blocks):
            if lows[lead, block] == missing:
                damage[lead, block] = MISSING


@kernel
def _has_flat_top(counts: Counts, lead: int, start: int, size: int, level: float, min_drop: float) -> int:
    """2 for a long stay at `level`, 1 for a short one with steep sides, else 0."""
    found, i, last = 0, start, len(counts) - 1
    while i < min(start + size, last):
        run = 0
        while i + run <= last and run < size and counts[i + run, lead] == level:
            run += 1
        if run >= size * RAIL_S / BLOCK_S:
            return 2
        if run >= 2:
            before, after = counts[max(i - run, 0), lead], counts[min(i + 2 * run - 1, last), lead]
            if min(abs(before - level), abs(after - level)) > min_drop:
                found = 1
        i += run + 1
    return found


@kernel
def _mark_clipped(
    counts: Counts, size: int, lows: Floats, highs: Floats, min_drops: Floats, damage: NDArray[np.uint8]
) -> None:
    for lead in range(len(lows)):
        row = damage[lead]
        for sign in (-1.0, 1.0):
            extremes = highs[lead] if sign > 0 else lows[lead]
            level, times = -sign * np.inf, 0
            for block in range(len(row)):
                if row[block] != MISSING and row[block] != FLAT:
                    if sign * extremes[block] > sign * level:
                        level, times = extremes[block], 0
                    times += extremes[block] == level
            for block in range(len(row)):
                if row[block] == 0 and extremes[block] == level and times > 1:
                    top = _has_flat_top(counts, lead, block * size, size, level, min_drops[lead])
                    if top == 2 or (top == 1 and times >= CLIP_BLOCKS):
                        row[block] = CLIPPED
