"""How uncertain the averaged beat is, from the scatter of the single beats."""

import math

import numpy as np

from heartage_signal.compiled import Float32s, Floats, kernel
from heartage_signal.stacking import BeatStack

MAX_DIRECTION_ERROR_DEG = 15.0  # standard error; a stricter limit would cost more than 3% of normal ECGs an axis


def has_direction(stack: BeatStack, mixture: Float32s, span: slice, *, above_chord: bool = False) -> bool:
    """Whether the area vector over a span of milliseconds, in the axes that `mixture` forms, stands out from noise."""
    first, last = _samples(stack, span)
    areas = np.zeros((len(stack.mv) + 1, len(mixture)))
    return (
        math.degrees(_direction_error(stack.mv, stack.weights, mixture, first, last, above_chord, areas))
        <= MAX_DIRECTION_ERROR_DEG
    )


def noise_covariance(stack: BeatStack, span: slice) -> Floats:
    """(lead, lead) in mV²: the noise that is left in the averaged beat over a span of milliseconds."""
    first, last = _samples(stack, span)
    residuals = stack.mv[:, :, first : last + 1] - stack.template[:, first : last + 1]
    products = (residuals @ residuals.transpose(0, 2, 1)).reshape(len(residuals), -1)
    share = stack.weights @ stack.weights
    return (stack.weights**2 @ products).reshape(len(stack.template), -1) / ((1 - share) * (last - first + 1))


def _samples(stack: BeatStack, span: slice) -> tuple[int, int]:
    return max(round(stack.sample_at(span.start)), 0), min(round(stack.sample_at(span.stop)), stack.mv.shape[2] - 1)


@kernel
def _direction_error(
    mv: Float32s, weights: Floats, mixture: Float32s, first: int, last: int, above_chord: bool, areas: Floats
) -> float:
    """Radians: the standard error of the mean area in a direction across its own, over its length."""
    mean, axes = areas[-1], len(mixture)
    for beat in range(len(mv)):
        for lead in range(mv.shape[1]):
            area = -0.5 * (mv[beat, lead, first] + mv[beat, lead, last]) * (last - first + 1) * above_chord
            for value in mv[beat, lead, first : last + 1]:
                area += value
            for axis in range(axes):
                areas[beat, axis] += mixture[axis, lead] * area
                mean[axis] += weights[beat] * mixture[axis, lead] * area
    power, across, share = 1e-20, 0.0, 0.0
    for axis in range(axes):
        power += mean[axis] ** 2
    for beat in range(len(mv)):
        along, whole = 0.0, 0.0
        for axis in range(axes):
            along, whole = along + areas[beat, axis] * mean[axis], whole + areas[beat, axis] ** 2
        across, share = across + weights[beat] * (whole - along**2 / power), share + weights[beat] ** 2
    return np.sqrt(max(across, 0.0) * share / (1 - share) / (axes - 1) / power)
