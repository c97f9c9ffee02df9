"""What the intervals alone say about a series of beats. An interval is NaN where it is unknown."""

import numpy as np

from heartage_signal.compiled import Flags, Floats

NEIGHBOURS = 5  # each way, for the usual interval
EARLY_SHARE = (0.12, 0.25)  # how much too soon a premature beat comes: the more, the more the rhythm itself varies
EARLY_STEPS = 3.5  # typical beat-to-beat changes
MAX_NN_RATIO = 1.6  # a longer interval is a pause or a missed beat


def middle(values: Floats) -> float:
    """The median of the values that are not NaN, or NaN. Several times faster than NumPy's on short series."""
    known = np.sort(values[values == values])
    return 0.5 * float(known[len(known) // 2] + known[(len(known) - 1) // 2]) if len(known) else np.nan


def usual_intervals(rr: Floats) -> Floats:
    """The local cycle length. Intervals are paired first, so that a short one and its pause cancel."""
    pairs = 0.5 * (rr[1:] + rr[:-1])
    pairs = np.where(pairs == pairs, pairs, middle(rr))
    if not len(pairs):
        return rr
    width = min(2 * NEIGHBOURS + 1, len(pairs))
    firsts = np.minimum(np.maximum(np.arange(-NEIGHBOURS, len(rr) - NEIGHBOURS), 0), len(pairs) - width)
    return np.sort(pairs[firsts[:, None] + np.arange(width)], axis=1)[:, width // 2]


def premature(rr: Floats, usual: Floats) -> Flags:
    """Beats whose interval drops abruptly below the usual one. Breathing shortens intervals gradually."""
    share = middle(abs(rr[1:] - rr[:-1]) / usual[1:]) * EARLY_STEPS
    limit = 1 - (min(max(share, EARLY_SHARE[0]), EARLY_SHARE[1]) if share == share else EARLY_SHARE[1])
    early = rr < limit * usual
    abrupt = np.ones(len(rr), bool)
    abrupt[1:] = ~(rr[1:] >= limit * rr[:-1])
    abrupt[1:] |= early[:-1] & abrupt[:-1]  # the second of a couplet
    return early & (abrupt | (rr < (2 * limit - 1) * usual))


def normal_to_normal(rr: Floats, usual: Floats, normal: Flags) -> Flags:
    """Beats that end an interval between two normal beats."""
    keep = normal & (rr < MAX_NN_RATIO * usual)
    keep[1:] &= normal[:-1]
    keep[0] = False
    return keep
