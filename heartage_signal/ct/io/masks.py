"""A folder of masks: one NIfTI file per structure, named as TotalSegmentator names them."""

import os
from itertools import product
from pathlib import Path

import numpy as np

from heartage_signal.ct.io import naming, nifti
from heartage_signal.ct.scan import Mask, Scan, canonical, describe_shape
from heartage_signal.ct.structures import MASK_NAMES, SOURCES
from heartage_signal.errors import ScanError
from heartage_signal.io import record_name

GRID_TOLERANCE_VOXELS = 0.25  # anywhere in the volume; NIfTI holds positions in single precision


def read_masks(folder: str | os.PathLike[str], scan: Scan) -> dict[str, Mask]:
    """Those that a measure uses, by name. Their axes may be in another order than the scan's, but not off its grid."""
    with naming(Path(folder)):
        if not (files := mask_files(Path(folder))):
            raise ScanError("it holds no mask of a name that we know, such as heart.nii.gz")
    masks = {}
    for name, (file, *others) in files.items():
        with naming(file):
            if others:
                raise ScanError(f"{others[0].name} is a mask of the same name")
            masks[name] = _read_mask(file, scan, several_labels=[name] in SOURCES["calcium"])
    return masks


def mask_files(folder: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for file in sorted(folder.iterdir()):
        if is_mask_name(file.name):
            files.setdefault(record_name(file.name).lower(), []).append(file)
    return files


def is_mask_name(name: str) -> bool:
    return nifti.is_nifti(name) and record_name(name).lower() in MASK_NAMES


def _read_mask(file: Path, scan: Scan, *, several_labels: bool) -> Mask:
    """Calcium is often labelled by artery."""
    values, affine = canonical(*nifti.read(file))
    if values.shape != scan.hu.shape:
        raise ScanError(
            f"the mask is on another grid: {describe_shape(values.shape)} voxels, "
            f"where the scan has {describe_shape(scan.hu.shape)}"
        )
    corners = np.array(list(product(*[(0, length - 1) for length in values.shape], [1]))).T
    if abs(np.linalg.solve(scan.affine, affine @ corners) - corners).max() > GRID_TOLERANCE_VOXELS:
        off_mm = np.linalg.norm((affine - scan.affine) @ corners, axis=0).max()
        raise ScanError(f"the mask is on another grid: its voxels lie up to {off_mm:.3g} mm from the scan's")
    mask = Mask.from_array(values)
    labels = values[mask.box].T[mask.inside.T]
    if len(labels) and not (
        labels.min() > 0 and (labels.min() == labels.max() or (several_labels and (labels % 1 == 0).all()))
    ):
        raise ScanError("it holds several labels or probabilities, where a mask has 0 and one positive value")
    return mask
