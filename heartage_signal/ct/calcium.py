"""Calcified lesions by Agatston's rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from heartage_signal.compiled import Flags
from heartage_signal.ct.scan import Mask, Scan

WEIGHT_STEPS_HU = (130, 200, 300, 400)  # a lesion's weight is the number of these that its peak reaches
THRESHOLD_HU = WEIGHT_STEPS_HU[0]
MIN_LESION_MM2 = 1.0
STANDARD_SLICE_MM = 3.0
IN_SLICE = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))  # pixels that share an edge or a corner


@dataclass(frozen=True)
class Calcium:
    volume_mm3: float
    agatston_score: float


def score_calcium(scan: Scan, region: Mask) -> Calcium:
    """Each lesion's area times its weight, summed over the axial slices and scaled to slices 3 mm apart."""
    weights = lesion_weights(scan.hu[region.box], float(scan.spacing_mm[:2].prod()), region.inside)
    return Calcium(
        volume_mm3=np.count_nonzero(weights) * scan.voxel_mm3,
        agatston_score=int(weights.sum()) * scan.voxel_mm3 / STANDARD_SLICE_MM,
    )


def lesion_weights(hu: NDArray[Any], pixel_mm2: float, inside: Flags | None = None) -> NDArray[np.uint8]:
    """For each voxel, the weight of the lesion that it belongs to, or 0."""
    dense = hu.T >= THRESHOLD_HU
    if inside is not None:
        dense &= inside.T
    weights = np.zeros(dense.shape, np.uint8)
    if dense.any():
        lesions = ndimage.label(dense, IN_SLICE)[0][dense]
        by_lesion = np.zeros(lesions.max() + 1, np.intp)
        np.maximum.at(by_lesion, lesions, np.searchsorted(WEIGHT_STEPS_HU, hu.T[dense], "right"))
        by_lesion[np.bincount(lesions) * pixel_mm2 < MIN_LESION_MM2 * (1 - 1e-5)] = 0  # spacings are single precision
        weights[dense] = by_lesion[lesions]
    return weights.T
