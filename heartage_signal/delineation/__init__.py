"""Stage 6: wave boundaries of the averaged beat, common to all leads."""

from dataclasses import dataclass

from heartage_signal.averaging import AverageBeat
from heartage_signal.delineation.network import Network, quartiles, shipped_network
from heartage_signal.delineation.traces import CENTRE, STEP_MS, spatial_traces, to_steps

# The shortest waves and segments that are physically possible; they keep the boundaries in order.
MIN_P_MS, MIN_QRS_MS, MIN_JT_MS = 30, 40, 80
EDGE_STEPS = 6  # too near the window's ends for the traces to mean anything


@dataclass(frozen=True)
class WaveBoundaries:
    """Milliseconds from the start of the averaged beat. The P wave's mean nothing unless the rhythm has one."""

    p_on: float
    p_off: float
    qrs_on: float
    qrs_off: float
    t_off: float
    doubt_ms: tuple[float, ...]  # for each of the five, the interquartile range of the network's belief
    p_evidence: float  # log odds that one P wave precedes each QRS
    pacing_evidence: float  # and that a pacing spike does

    @property
    def p(self) -> slice:
        return slice(round(self.p_on), round(self.p_off))

    @property
    def qrs(self) -> slice:
        return slice(round(self.qrs_on), round(self.qrs_off))

    @property
    def t(self) -> slice:
        """The ST segment and the T wave."""
        return slice(round(self.qrs_off), round(self.t_off))


def delineate(beat: AverageBeat, rr_ms: float, network: Network | None = None) -> WaveBoundaries:
    """Each boundary is the median of the network's belief about it."""
    steps, centre = to_steps(beat), beat.centre // STEP_MS
    scores = (network or shipped_network()).scores(spatial_traces(steps, centre, rr_ms))
    first = CENTRE - centre
    scores = scores[:, first + EDGE_STEPS : first + steps.shape[1] - EDGE_STEPS]
    low, middle, high = ((quartiles(scores[:-2]) + EDGE_STEPS) * STEP_MS + (STEP_MS - 1) / 2).T.tolist()
    p_on, p_off, qrs_on, qrs_off, t_off = middle
    qrs_on = min(max(qrs_on, 2 * MIN_P_MS), beat.centre)
    qrs_off = min(max(qrs_off, qrs_on + MIN_QRS_MS), beat.mv.shape[1] - MIN_JT_MS - 1)
    p_off = min(max(p_off, MIN_P_MS), qrs_on)
    return WaveBoundaries(
        p_on=min(p_on, p_off - MIN_P_MS),
        p_off=p_off,
        qrs_on=qrs_on,
        qrs_off=qrs_off,
        t_off=max(t_off, qrs_off + MIN_JT_MS),
        doubt_ms=tuple(b - a for a, b in zip(low, high, strict=True)),
        p_evidence=float(scores[-2].max()),
        pacing_evidence=float(scores[-1].max()),
    )
