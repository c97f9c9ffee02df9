"""What the boundary network sees: curves that do not depend on the leads' number, sign, direction or gain."""

import numpy as np

from heartage_signal.averaging import AverageBeat
from heartage_signal.compiled import Float32s, kernel
from heartage_signal.interpolation import gaussian_taps, smooth

STEP_MS = 4
CENTRE, LENGTH = 120, 320  # steps: 480 ms before the QRS centre and 800 ms after
TRACES = 10
BLURS_MS = (4, 10, 20)  # the scales of QRS, P and T
_BLUR_TAPS = [gaussian_taps(ms / STEP_MS) for ms in BLURS_MS]
# Below these, as shares of the QRS size (per step for slopes), differences mean nothing.
FAST_FLOOR, SLOW_FLOOR, LEVEL_FLOOR = 6e-4, 2e-4, 5e-3
NOISIER, QUIET_MV = 2.0, 0.003  # times the typical lead's noise; noise that never matters
QRS_REACH, TURN_LAG = 15, 3  # steps


def to_steps(beat: AverageBeat) -> Float32s:
    """The beat on the network's grid, with a lead that is much noisier than the rest turned down.

    Step i is centred on millisecond 4 i + 1.5.
    """
    noise = beat.noise_mv + QUIET_MV
    gains = np.minimum(NOISIER * np.sort(noise)[len(noise) // 2] / noise, 1) / STEP_MS
    return (beat.mv[:, 0::4] + beat.mv[:, 1::4] + beat.mv[:, 2::4] + beat.mv[:, 3::4]) * gains.astype(np.float32)[
        :, None
    ]


def spatial_traces(steps: Float32s, centre: int, rr_ms: float) -> Float32s:
    """(TRACES, LENGTH) for a beat with its QRS centre at step `centre`; zero beyond the beat's ends."""
    fine, medium, broad = (smooth(steps, taps) for taps in _BLUR_TAPS)
    traces = np.zeros((TRACES, LENGTH), np.float32)
    _traces(fine, medium, broad, centre, rr_ms, np.zeros((9, steps.shape[1]), np.float32), traces)
    # The first six are powers over their floors. NumPy's logarithm is vectorised, numba's is not.
    traces[:6] = np.log1p(traces[:6]) * np.float32(0.125)
    return traces


@kernel
def _traces(
    fine: Float32s, medium: Float32s, broad: Float32s, centre: int, rr_ms: float, sums: Float32s, traces: Float32s
) -> None:
    edge = TURN_LAG + 1
    count = fine.shape[1] - 2 * edge
    for lead in range(len(fine)):
        a, b, c = fine[lead, edge - 1 :], medium[lead], broad[lead, edge - 1 :]
        for i in range(count):
            slope, level = b[i + edge + 1] - b[i + edge - 1], b[i + edge]
            earlier, later = b[i + 2] - b[i], b[i + 2 * edge] - b[i + 2 * edge - 2]
            sums[0, i] += (a[i + 2] - a[i]) ** 2
            sums[1, i] += (a[i + 2] + a[i] - a[i + 1] - a[i + 1]) ** 2
            sums[2, i] += slope * slope
            sums[3, i] += (later - earlier) ** 2
            sums[4, i] += (c[i + 2] - c[i]) ** 2
            sums[5, i] += level * level
            sums[6, i] += slope * level
            sums[7, i] += earlier * later
            sums[8, i] += earlier * earlier + later * later
    power = 1e-20
    for i in range(centre - edge - QRS_REACH, centre - edge + QRS_REACH):
        power = max(power, sums[5, i])
    fast, slow, low = power * (2 * FAST_FLOOR) ** 2, power * (2 * SLOW_FLOOR) ** 2, power * LEVEL_FLOOR**2
    for i in range(max(centre - CENTRE - edge, 0), min(count, LENGTH - CENTRE + centre - edge)):
        lag = i + edge - centre
        at = CENTRE + lag
        traces[0, at], traces[1, at] = sums[0, i] / fast, sums[1, i] / fast
        traces[2, at], traces[3, at], traces[4, at] = sums[2, i] / slow, sums[3, i] / slow, sums[4, i] / slow
        traces[5, at] = sums[5, i] / low
        traces[6, at] = sums[6, i] / np.sqrt((sums[2, i] + slow) * (sums[5, i] + low))  # leaving or nearing zero
        traces[7, at] = 2 * sums[7, i] / (sums[8, i] + slow)  # 1 on a straight path, -1 at a reversal
        traces[8, at] = lag / (abs(lag) + 2 * QRS_REACH)
        traces[9, at] = 2 * lag * STEP_MS / rr_ms
