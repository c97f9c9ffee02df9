"""What makes a scan's densities unfit for calcium scoring. Each check gives its reason, or an empty text."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from heartage_signal.ct.calcium import IN_SLICE, MIN_LESION_MM2, THRESHOLD_HU, WEIGHT_STEPS_HU
from heartage_signal.ct.scan import Mask, Scan
from heartage_signal.ct.structures import CHAMBERS

FAT_HU = -30
ENHANCED_BLOOD_HU = 90  # without contrast, blood is near 45
POOL_HU = (110, 900)
POOL_CELL_MM, POOL_CORE_MM = 3.0, 12.0  # averaged over cells against noise; what is narrower than a core is rib or wall
POOL_MM2 = 1200  # the core of a vertebra, which is as dense as enhanced blood, was 450 in a real chest scan
NORMALISED, NORMALISED_SHARE = (-20, 20), 0.9
LUNG_HU, SHIFTED_TISSUE = (-1100, -500), (900, 1200)  # where 1024 was added, soft tissue is near 1050
BYTE_RANGE = 255
CLIPPED_SHARE, CLIPPED_LEVELS = 0.001, 50
NOISE_LAG_MM = 2.0  # farther than reconstruction spreads noise
BONE_MM2, BONE_REACH_MM = 50.0, 30.0  # dense area outside a mask, and how far out it is sought
FALSE_MM3, FALSE_SHARE = 5.0, 0.2  # false calcium that is tolerated: the larger of the two


def not_hounsfield(scan: Scan) -> str:
    sample = scan.hu[::2, ::2]
    lowest, highest = float(sample.min()), float(sample.max())
    fractional = sample.dtype.kind == "f" and _share(sample, NORMALISED) > NORMALISED_SHARE  # bone may lie far out
    if fractional or NORMALISED[0] <= lowest <= highest <= NORMALISED[1]:
        return "its values are normalised, not Hounsfield units"
    if lowest >= 0 and highest <= BYTE_RANGE and len(np.unique(sample)) > CLIPPED_LEVELS:
        return "its values are normalised to bytes, not Hounsfield units"
    if _share(sample, LUNG_HU) < CLIPPED_SHARE and _share(sample, SHIFTED_TISSUE) > 0.1:
        return "its values are shifted by about 1024 from Hounsfield units"
    if (
        highest < WEIGHT_STEPS_HU[-1]
        and np.mean(sample == highest) > CLIPPED_SHARE
        and len(np.unique(sample)) > CLIPPED_LEVELS
    ):
        return "its values are cut to a display window, not whole Hounsfield units"
    return ""


def likely_contrast(scan: Scan, structures: Mapping[str, Mask] | None = None) -> str:
    """By the file's own word, by the blood inside the masks, or by a large bright pool anywhere."""
    if scan.names_contrast:
        return "the file names a contrast agent"
    for name in ("aorta", *CHAMBERS, "heart"):
        if (mask := (structures or {}).get(name)) and mask.voxels:
            # Contrast may fill only one side of the heart.
            level = np.quantile(mask.values(scan), 0.75 if name == "heart" else 0.5)
            if level > ENHANCED_BLOOD_HU:
                return f"contrast is likely, as blood in the {name.replace('_', ' ')} is at {level:.0f} HU"
    if _largest_bright_pool_mm2(scan) > POOL_MM2:
        return "contrast is likely, as a large area is as bright as enhanced blood"
    return ""


def too_noisy(scan: Scan, tissue: Mask, region: Mask, found_mm3: float) -> str:
    """Whether noise, as it is in `tissue`, would put much of the calcium that was found into `region`."""
    hu, lag = scan.hu[tissue.box], math.ceil(NOISE_LAG_MM / scan.spacing_mm[0])
    soft = tissue.inside & (hu > FAT_HU)
    pairs = (soft[lag:] & soft[:-lag]).T
    if not (found_mm3 and pairs.any()):
        return ""
    steps = hu[lag:].T[pairs].astype(np.float32) - hu[:-lag].T[pairs]
    noise_hu = math.sqrt(np.square(steps[abs(steps) <= 5 * np.median(abs(steps))]).mean() / 2)  # without edges
    if not noise_hu:
        return ""
    above = math.erfc((THRESHOLD_HU - np.median(hu.T[soft.T])) / noise_hu / math.sqrt(2)) / 2
    # Of the noise above the threshold, about this share or less forms lesions of the least area, in simulations.
    lasting = min(scan.spacing_mm[:2].prod() / MIN_LESION_MM2, 1)
    if above * lasting * region.voxels * scan.voxel_mm3 > max(FALSE_MM3, FALSE_SHARE * found_mm3):
        return f"noise of {noise_hu:.0f} HU would pass for calcium without a calcium mask"
    return ""


def reaches_bone(scan: Scan, region: Mask, found_mm3: float) -> str:
    """Whether much of the calcium found is the edge of something large and dense that lies outside `region`."""
    if not found_mm3:
        return ""
    margins = [*np.ceil(BONE_REACH_MM / scan.spacing_mm[:2]).astype(int).tolist(), 0]
    around = tuple(slice(max(side.start - by, 0), side.stop + by) for side, by in zip(region.box, margins, strict=True))
    bodies, count = ndimage.label(scan.hu[around].T >= THRESHOLD_HU, IN_SLICE)
    within = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(region.box, around, strict=True))
    inside = np.bincount(bodies[within[::-1]][region.inside.T], minlength=count + 1)[1:]
    outside = np.bincount(bodies[bodies > 0])[1:] - inside
    bone = (outside > inside) & (outside * scan.spacing_mm[:2].prod() > BONE_MM2)
    if inside[bone].sum() * scan.voxel_mm3 > max(FALSE_MM3, FALSE_SHARE * found_mm3):
        return "the mask for calcium scoring takes in the edge of a bone, or cuts through a large calcification"
    return ""


def _share(values: np.ndarray, between: tuple[int, int]) -> float:
    return np.count_nonzero((values > between[0]) & (values < between[1])) / values.size


def _largest_bright_pool_mm2(scan: Scan) -> float:
    steps = np.clip((POOL_CELL_MM / scan.spacing_mm[:2]).astype(int), 1, scan.hu.shape[:2])
    (across, along), (columns, rows) = steps, scan.hu.shape[:2] // steps
    planes = scan.hu.T[:, : rows * along, : columns * across]
    strips = planes.reshape(len(planes), rows, along, -1).sum(axis=2, dtype=np.float32)
    cells = sum(strips[:, :, first::across] for first in range(across)) / steps.prod()
    cell_mm = steps * scan.spacing_mm[:2]
    core = (1, *np.ceil(POOL_CORE_MM / cell_mm[::-1]).astype(int))
    cores = ndimage.minimum_filter((cells > POOL_HU[0]) & (cells < POOL_HU[1]), core)
    return float(np.bincount(ndimage.label(cores, IN_SLICE)[0][cores]).max(initial=0) * cell_mm.prod())
