"""The 14 three-dimensional shape features, as pyradiomics defines them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from skimage.measure import marching_cubes

from heartage_signal.compiled import Flags, Floats, kernel
from heartage_signal.ct.scan import Mask
from heartage_signal.errors import ScanError

# Our names, and pyradiomics' for an axial scan.
SHAPE_FEATURES = {
    "mesh_volume_mm3": "MeshVolume",
    "voxel_volume_mm3": "VoxelVolume",
    "surface_area_mm2": "SurfaceArea",
    "surface_to_volume_per_mm": "SurfaceVolumeRatio",
    "sphericity": "Sphericity",
    "max_diameter_mm": "Maximum3DDiameter",
    "max_axial_diameter_mm": "Maximum2DDiameterSlice",
    "max_coronal_diameter_mm": "Maximum2DDiameterColumn",
    "max_sagittal_diameter_mm": "Maximum2DDiameterRow",
    "major_axis_mm": "MajorAxisLength",
    "minor_axis_mm": "MinorAxisLength",
    "least_axis_mm": "LeastAxisLength",
    "elongation": "Elongation",
    "flatness": "Flatness",
}


def shape_features(mask: Mask, spacing_mm: ArrayLike) -> dict[str, float]:
    if mask.voxels < 2:
        raise ScanError("a shape needs two voxels or more")
    spacing = np.asarray(spacing_mm, float)
    points, triangles = _surface(mask.inside)
    vertices = points * spacing
    first, second, third = vertices[triangles.T]
    normals = np.cross(second - first, third - first)
    volume, area = abs((first * normals).sum()) / 6, np.linalg.norm(normals, axis=1).sum() / 2
    least, minor, major = _axis_lengths(mask.inside, spacing)
    values = (
        volume,
        mask.voxels * spacing.prod(),
        area,
        area / volume,
        (36 * np.pi * volume**2) ** (1 / 3) / area,
        pdist(vertices[ConvexHull(vertices).vertices]).max(),
        *(_widest_in_a_plane(vertices, axis) for axis in (2, 1, 0)),
        major,
        minor,
        least,
        minor / major,
        least / major,
    )
    return dict(zip(SHAPE_FEATURES, map(float, values), strict=True))


def _surface(inside: Flags) -> tuple[Floats, np.ndarray]:
    """Vertices in voxels, and triangles."""
    points, triangles, _, _ = marching_cubes(np.pad(inside, 1), 0.5, method="lorensen")
    return points.astype(float), triangles


def _axis_lengths(inside: Flags, spacing: Floats) -> Floats:
    """Four standard deviations of the voxels' positions along each principal axis, shortest first."""
    covariance = np.cov(np.nonzero(inside), bias=True) * np.outer(spacing, spacing)
    return 4 * np.sqrt(np.maximum(np.linalg.eigvalsh(covariance), 0))


def _widest_in_a_plane(vertices: Floats, axis: int) -> float:
    """The largest distance between vertices that share their position on this axis."""
    points = np.roll(vertices, -axis, axis=1)  # plane, line, place on the line
    points = points[np.lexsort(points.T[::-1])]
    new_line = (np.diff(points[:, :2], axis=0) != 0).any(axis=1)
    ends = points[np.append(True, new_line) | np.append(new_line, True)]  # only a line's ends can be farthest apart
    return _farthest_in_a_plane(ends)


@kernel
def _farthest_in_a_plane(points: Floats) -> float:
    """The points are sorted by their first coordinate, which names the plane."""
    squared = 0.0
    for one in range(len(points)):
        for other in range(one + 1, len(points)):
            if points[other, 0] != points[one, 0]:
                break
            squared = max(squared, (points[one, 1] - points[other, 1]) ** 2 + (points[one, 2] - points[other, 2]) ** 2)
    return squared**0.5
