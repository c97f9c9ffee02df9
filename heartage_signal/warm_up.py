"""Running every kernel once. Worker processes that compile at the same time can corrupt numba's cache."""

from functools import cache

import numpy as np

from heartage_signal import screening
from heartage_signal.catalog import select_families
from heartage_signal.leads import INDEPENDENT_LEADS
from heartage_signal.measure import LONG_S
from heartage_signal.pipeline import analyse
from heartage_signal.recording import Recording


@cache
def warm_up() -> None:
    """Compile or load the kernels for both sample types, on just enough pulses to reach them all."""
    ms = np.arange(0, 600, 2)
    beat = sum(
        height * np.exp(-0.5 * ((ms - at) / width) ** 2)
        for at, width, height in ((60, 20, 90), (200, 9, 900), (430, 40, 200))
    )
    counts = np.outer(np.tile(beat, 55), np.linspace(1, 2, len(INDEPENDENT_LEADS)))
    ones = np.ones(len(INDEPENDENT_LEADS))
    for dtype in (np.int16, np.float32):
        pulses = Recording.from_counts(
            counts.astype(dtype), fs=500.0, leads=INDEPENDENT_LEADS, mv_per_count=ones / 1000, zero_count=0 * ones
        )
        analysis = analyse(pulses)
    # The pulses may be taken for any rhythm, and each rhythm skips some of the screens.
    screening.atrial_repetition(analysis.stack, analysis.waves)
    screening.rhythm_signs(analysis.beats, analysis.stack, analysis.waves, 0.0)
    for family in select_families():
        if any(
            measure.needs.seconds < LONG_S for measure in family.measures
        ):  # the others bring no kernel, but astropy
            family.compute(analysis)
