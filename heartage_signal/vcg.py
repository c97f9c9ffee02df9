"""The vectorcardiogram: Kors' regression from the 12-lead ECG to Frank's X, Y and Z."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Kors et al. 1990. Columns are I, II, V1-V6; X points left, Y down, Z back.
KORS = np.array([
    [0.38, -0.07, -0.13, 0.05, -0.01, 0.14, 0.06, 0.54],
    [-0.07, 0.93, 0.06, -0.02, -0.05, 0.06, -0.17, 0.13],
    [0.11, -0.23, -0.43, -0.06, -0.14, -0.20, -0.11, 0.31],
], dtype=np.float32)  # fmt: skip


def kors_transform(independent_leads: NDArray[Any]) -> NDArray[Any]:
    """X, Y and Z from an array whose first axis is I, II, V1-V6."""
    return KORS @ independent_leads


def angle_between(a: NDArray[Any], b: NDArray[Any]) -> float:
    """The angle in degrees between two spatial vectors."""
    (ax, ay, az), (bx, by, bz) = a.tolist(), b.tolist()
    cross = math.hypot(ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx)
    return math.degrees(math.atan2(cross, ax * bx + ay * by + az * bz))


def frontal_axis(lead_i: float, lead_avf: float) -> float:
    """The frontal direction in degrees, 0 left and +90 down. aVF is shorter than I by √3 / 2."""
    return math.degrees(math.atan2(2 * lead_avf / math.sqrt(3), lead_i))
