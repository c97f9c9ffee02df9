"""Generated chests made of ellipsoids and tubes, with their masks. The numbers are chosen, not taken from people.

Positions are millimetres from the middle of the chest. The heart, its wall, the aorta, the lungs and the plaque vary
independently, and ribs, spine, valves and the aortic wall hold calcium that is not coronary.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from heartage_signal.compiled import Floats
from heartage_signal.ct.io import nifti
from heartage_signal.ct.scan import AIR_HU, Box, Mask, Scan
from heartage_signal.ct.structures import CHAMBERS

Vector = Sequence[float] | Floats

EXTENT_MM = np.array([256.0, 208.0, 144.0])
LUNG_HU, FAT_HU, BLOOD_HU, MUSCLE_HU, MARROW_HU, BONE_HU = -820, -90, 40, 55, 220, 650
ARTERY_MM, ARTERY_MASK_MM = 2.0, 4.0  # radii
WITHOUT_PLAQUE = 0.35
# In the heart's frame (towards the apex, towards the right ventricle, upwards): centre and semi-axes.
_VENTRICLE = ((16, -10, -4), (42, 32, 32))
_CAVITIES = {
    "right_ventricle": ((12, 16, -6), (40, 27, 30)),
    "left_atrium": ((-34, -16, 10), (21, 23, 21)),
    "right_atrium": ((-32, 22, -4), (22, 22, 25)),
}


@dataclass(frozen=True, eq=False)
class Phantom:
    scan: Scan
    masks: dict[str, Mask]
    plaques: int
    wall_mm: float

    def write(self, scan_file: Path, mask_folder: Path) -> None:
        for folder in (scan_file.parent, mask_folder):
            folder.mkdir(parents=True, exist_ok=True)
        for name, mask in self.masks.items():
            whole = np.zeros(self.scan.hu.shape, np.uint8, order="F")
            whole[mask.box] = mask.inside
            nifti.write(mask_folder / f"{name}.nii.gz", whole, self.scan.affine)
        nifti.write(scan_file, self.scan.hu, self.scan.affine)


def chest_phantom(seed: int | tuple[int, ...] = 0, *, spacing_mm: Vector = (1.0, 1.0, 3.0)) -> Phantom:
    rng, spacing = np.random.default_rng(seed), np.asarray(spacing_mm, float)
    canvas = _Canvas(spacing, rng.uniform(-1, 1, 3) * (8, 4, 4))
    depth = _paint_chest(canvas, rng)
    wall_mm = rng.uniform(6, 13)
    centre = np.array([-12, depth - 66, -2]) + rng.uniform(-3, 3, 3)
    turn = Rotation.from_euler("yz", (rng.uniform(10, 25), rng.uniform(125, 145)), degrees=True).as_matrix()
    heart = _Frame(centre, turn * (1, -1, 1), rng.uniform(0.82, 1.1))
    canvas.paint(heart.ellipsoid((0, 2, 0), (68, 54, 48)), FAT_HU)
    _paint_aorta(canvas, rng, heart, depth)
    arteries = _paint_heart(canvas, rng, heart, wall_mm)
    plaques = 0 if rng.random() < WITHOUT_PLAQUE else int(np.ceil(rng.lognormal(1.3, 0.9)))
    for place in rng.choice(arteries, plaques):
        canvas.calcify(place, rng.uniform(1.2, 2.6), rng.uniform(250, 900))

    # Smoothing mixes tissues at their edges and makes the noise grainy, as reconstruction does.
    hu = canvas.hu + np.float32(rng.uniform(22, 38)) * rng.standard_normal(canvas.hu.shape[::-1], np.float32).T
    for view in (hu, hu.swapaxes(0, 1)):
        view[1:-1] = view[1:-1] / 2 + (view[2:] + view[:-2]) / 4
    return Phantom(Scan.from_array(hu.round().astype(np.int16), canvas.affine), canvas.masks(), plaques, wall_mm)


@dataclass(frozen=True, eq=False)
class _Ellipsoid:
    centre: Floats
    axes: Floats  # a semi-axis in each column


@dataclass(frozen=True, eq=False)
class _Frame:
    centre: Floats
    turn: Floats
    scale: float

    def ellipsoid(self, centre: Vector, semi_axes: Vector) -> _Ellipsoid:
        turn = self.scale * self.turn
        return _Ellipsoid(self.centre + turn @ np.asarray(centre), turn @ np.diag(semi_axes))


def _upright(centre: Vector, semi_axes: Vector) -> _Ellipsoid:
    return _Ellipsoid(np.asarray(centre, float), np.diag(semi_axes).astype(float))


def _tube(x: float, y: float, across: float, deep: float) -> _Ellipsoid:
    return _upright((x, y, 0), (across, deep, 1e4))


class _Canvas:
    """What is painted later covers what is there, in the image and in the labels."""

    def __init__(self, spacing_mm: Floats, shift_mm: Floats) -> None:
        shape = np.round(EXTENT_MM / spacing_mm).astype(int)
        self.affine = np.diag([*spacing_mm, 1])
        self.affine[:3, 3] = shift_mm - spacing_mm * (shape - 1) / 2
        self.hu = np.full(shape, AIR_HU, np.float32, order="F")
        self._labels = np.zeros(shape, np.uint8, order="F")
        self._numbers: dict[str, int] = defaultdict(lambda: len(self._numbers), {"": 0})
        self.positions = [
            (self.affine[axis, 3] + spacing_mm[axis] * index).astype(np.float32)
            for axis, index in enumerate(np.indices(shape, sparse=True))
        ]

    def paint(self, shape: _Ellipsoid, hu: float, name: str = "", where: Any = True) -> None:
        box, distances = self._distances(shape)
        inside = (distances < 1) & np.broadcast_to(where, self.hu.shape)[box]
        np.copyto(self.hu[box], hu, where=inside)
        np.copyto(self._labels[box], self._numbers[name], where=inside)

    def calcify(self, place: Floats, radius_mm: float, peak_hu: float) -> None:
        box, distances = self._distances(_upright(place, [2.5 * radius_mm] * 3))
        self.hu[box] += peak_hu * np.exp(-(2.5**2) * distances)

    def masks(self) -> dict[str, Mask]:
        masks = {name: Mask.from_array(self._labels == number) for name, number in self._numbers.items() if name}
        return masks | {"heart": Mask.union([mask for name, mask in masks.items() if name.startswith("heart_")])}

    def _distances(self, shape: _Ellipsoid) -> tuple[Box, NDArray[np.float32]]:
        """The box around it, and there the squared distance from its centre, which is 1 on its surface."""
        reach = np.linalg.norm(shape.axes, axis=1)
        box = tuple(
            slice(*np.searchsorted(positions.ravel(), (middle - half, middle + half)).tolist())
            for positions, middle, half in zip(self.positions, shape.centre, reach, strict=True)
        )
        z, y, x = np.ix_(*[(self.positions[axis].ravel()[box[axis]] - float(shape.centre[axis])) for axis in (2, 1, 0)])
        form = np.linalg.inv(shape.axes @ shape.axes.T).tolist()
        in_plane = form[0][0] * x * x + 2 * form[0][1] * x * y + form[1][1] * y * y
        return box, (in_plane + z * (2 * form[0][2] * x + 2 * form[1][2] * y) + form[2][2] * z * z).T


def _paint_chest(canvas: _Canvas, rng: np.random.Generator) -> float:
    """Returns the distance from the middle to the sternum."""
    width, depth = rng.uniform(98, 122), rng.uniform(76, 88)
    x, y, z = canvas.positions
    canvas.paint(_tube(0, 0, width + 26, depth + 22), FAT_HU)
    canvas.paint(_tube(0, 0, width + 15, depth + 13), MUSCLE_HU)
    ribs = np.asfortranarray((z + 0.3 * y + rng.uniform(0, 26)) % 26 < 9) & (y < 0.75 * depth)
    canvas.paint(_tube(0, 0, width + 8, depth + 8), BONE_HU * rng.uniform(0.6, 1.1), where=ribs)
    canvas.paint(_tube(0, 0, width + 2, depth + 2), MUSCLE_HU)
    for name, side in (("lung_right", x > 0), ("lung_left", x <= 0)):
        canvas.paint(_tube(0, 0, width, depth), LUNG_HU + rng.uniform(-50, 50), name, side)
    dome = rng.uniform(-62, -30)
    for side, drop in ((1, 0), (-1, 10)):
        canvas.paint(_upright((side * 0.45 * width, 0, dome - drop - 55), (0.55 * width, 0.85 * depth, 55)), MUSCLE_HU)
    canvas.paint(_tube(0, 0, rng.uniform(20, 30), depth), FAT_HU)
    canvas.paint(_tube(0, depth + 5, 15, 5), MARROW_HU)
    canvas.paint(_tube(0, 12 - depth, 18, 16), BONE_HU)
    canvas.paint(_tube(0, 12 - depth, 16, 14), MARROW_HU * rng.uniform(0.6, 1.2))
    return depth


def _paint_aorta(canvas: _Canvas, rng: np.random.Generator, heart: _Frame, depth: float) -> None:
    radius = rng.uniform(13, 20)
    descending = np.array([-20 - 0.75 * radius, 24 - depth])
    canvas.paint(_tube(descending[0], descending[1], 0.75 * radius + 3, 0.75 * radius + 3), FAT_HU)
    canvas.paint(_tube(descending[0], descending[1], 0.75 * radius, 0.75 * radius), BLOOD_HU, "aorta")
    root = heart.centre + np.array([14, 2, 14])
    canvas.paint(_tube(root[0], root[1], radius, radius), BLOOD_HU, "aorta", canvas.positions[2] > root[2])
    for angle in rng.uniform(0, 2 * np.pi, rng.poisson(2)):
        wall = descending + 0.75 * radius * np.array([np.cos(angle), np.sin(angle)])
        canvas.calcify(np.append(wall, rng.uniform(-60, 60)), rng.uniform(1.5, 3), rng.uniform(250, 900))


def _paint_heart(canvas: _Canvas, rng: np.random.Generator, heart: _Frame, wall_mm: float) -> Floats:
    """Returns points along the coronary arteries."""
    shapes = {}
    for chamber, (middle, usual) in _CAVITIES.items():
        shapes[chamber] = heart.ellipsoid(middle, np.multiply(usual, rng.uniform(0.9, 1.1, 3)))
        canvas.paint(shapes[chamber], BLOOD_HU, CHAMBERS[chamber])
    centre, semi_axes = _VENTRICLE[0], np.multiply(_VENTRICLE[1], rng.uniform(0.92, 1.08, 3))
    canvas.paint(ventricle := heart.ellipsoid(centre, semi_axes), MUSCLE_HU, "heart_myocardium")
    canvas.paint(heart.ellipsoid(centre, semi_axes - wall_mm / heart.scale), BLOOD_HU, CHAMBERS["left_ventricle"])
    if rng.random() < 0.25:  # on the mitral valve
        canvas.calcify(ventricle.centre - 0.9 * ventricle.axes[:, 0], rng.uniform(2, 3), rng.uniform(300, 900))

    def around(shape: _Ellipsoid, first: Vector, last: Vector) -> Floats:
        directions = np.linspace(first, last, 24)
        outwards = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ shape.axes.T
        return shape.centre + outwards * (1 + ARTERY_MASK_MM / np.linalg.norm(outwards, axis=1, keepdims=True))

    arteries = np.concatenate([
        around(ventricle, (-0.3, 0.1, 1), (1, 0.1, 0.3)),  # anterior descending
        around(ventricle, (-0.3, -0.2, 1), (-0.3, -1, -0.5)),  # circumflex
        around(shapes["right_ventricle"], (-0.3, 0.5, 1), (-0.3, 1, -0.6)),  # right
    ])  # fmt: skip
    for radius, hu in ((ARTERY_MASK_MM, FAT_HU), (ARTERY_MM, BLOOD_HU)):
        for place in arteries:
            canvas.paint(_upright(place, [radius] * 3), hu, "coronary_arteries")
    return arteries
