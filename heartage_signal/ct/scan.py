"""A CT volume in Hounsfield units, and a mask on its grid. Axes run to the patient's right, front and head (RAS)."""

import hashlib
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from nibabel import orientations
from numpy.typing import ArrayLike, NDArray

from heartage_signal.compiled import Flags, Floats
from heartage_signal.errors import ScanError

AIR_HU = -1000
MAX_VOXELS = 2**29  # 512 x 512 x 2048
MIN_SLICES = 2
SPACING_RANGE_MM = (0.05, 20.0)
MAX_SHEAR_DEG = 1.0

Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Scan:
    hu: NDArray[Any]  # (x, y, z); int16, or float32 where the values need it
    affine: Floats  # voxel indices to millimetres
    thickness_mm: float | None = None  # of a slice, where the file states it
    kvp: float | None = None
    names_contrast: bool = False  # the file names a contrast agent

    @classmethod
    def from_array(cls, hu: ArrayLike, affine: ArrayLike, **stated: Any) -> Self:
        """From values in any order of axes, with the affine that takes their indices to RAS millimetres."""
        values, affine = canonical(np.asarray(hu), np.asarray(affine, float))
        if values.dtype != np.int16:
            values = values.astype(np.float32)
            if not np.isfinite(values).all():
                raise ScanError("some of its values are not numbers")
            whole = np.clip(values, -32768, 32767).astype(np.int16)
            values = whole if np.array_equal(whole, values) else values
        return cls(np.asfortranarray(values), affine, **stated)

    @property
    def spacing_mm(self) -> Floats:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def extent_mm(self) -> Floats:
        return self.spacing_mm * self.hu.shape

    @property
    def voxel_mm3(self) -> float:
        return float(self.spacing_mm.prod())

    @property
    def fingerprint(self) -> str:
        """The same for the same voxels under any name or format, and says nothing of the patient."""
        return hashlib.sha256(np.ascontiguousarray(self.hu.T).data).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Mask:
    """Only the box around the structure is kept."""

    box: Box
    inside: Flags

    @classmethod
    def from_array(cls, values: NDArray[Any]) -> Self:
        """Where an array on the grid of a scan's `hu` is not zero."""
        box = bounding_box(values)
        return cls(box, values[box] != 0)

    @classmethod
    def union(cls, masks: list[Self]) -> Self:
        parts = [mask for mask in masks if mask.voxels]
        if len(parts) < 2:
            return (parts or masks)[0]
        edges = np.array([[(side.start, side.stop) for side in mask.box] for mask in parts])
        first, last = edges[:, :, 0].min(axis=0), edges[:, :, 1].max(axis=0)
        inside = np.zeros(last - first, bool, order="F")
        for mask, sides in zip(parts, edges - first[:, None], strict=True):
            inside[tuple(slice(*side) for side in sides)] |= mask.inside
        return cls(tuple(map(slice, first.tolist(), last.tolist())), inside)

    @property
    def voxels(self) -> int:
        return int(np.count_nonzero(self.inside))

    def values(self, scan: Scan) -> NDArray[Any]:
        return scan.hu[self.box].T[self.inside.T]


def bounding_box(values: NDArray[Any]) -> Box:
    """Narrowed one axis after the other, so that only the first search reads the whole volume."""
    box = [slice(0, length) for length in values.shape]
    for axis in (2, 1, 0):
        found = np.flatnonzero(values[tuple(box)].any(axis=tuple({0, 1, 2} - {axis})))
        if not len(found):
            return (slice(0, 0),) * 3
        box[axis] = slice(int(found[0]), int(found[-1]) + 1)
    return tuple(box)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 3 or min(shape) < MIN_SLICES:
        raise ScanError(f"its shape is {describe_shape(shape)}, where one 3-D volume is needed")
    if np.prod(shape, dtype=float) > MAX_VOXELS:
        raise ScanError(f"at {describe_shape(shape)} it is past the limit of {MAX_VOXELS:,} voxels")


def describe_shape(shape: Any) -> str:
    return " x ".join(f"{length:g}" for length in shape)


def canonical(values: NDArray[Any], affine: Floats) -> tuple[NDArray[Any], Floats]:
    """A view with its axes swapped and flipped to the nearest of RAS; nothing is interpolated."""
    check_shape(values.shape)
    if affine.shape != (4, 4) or not np.isfinite(affine).all():
        raise ScanError("its position in space is not a 4 x 4 matrix of numbers")
    spacing, (least, most) = np.linalg.norm(affine[:3, :3], axis=0), SPACING_RANGE_MM
    if spacing.min() < least or spacing.max() > most:
        raise ScanError(f"its voxels of {describe_shape(spacing)} mm are not within {least:g} to {most:g} mm")
    cosine = max(abs(one @ other) for one, other in combinations((affine[:3, :3] / spacing).T, 2))
    if (shear := np.degrees(np.arcsin(min(cosine, 1)))) > MAX_SHEAR_DEG:
        raise ScanError(f"its grid is sheared by {shear:.1f} degrees, as by a tilted gantry: resample it first")
    turns = orientations.io_orientation(affine)
    return orientations.apply_orientation(values, turns), affine @ orientations.inv_ornt_aff(turns, values.shape)
