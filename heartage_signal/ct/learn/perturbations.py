"""Damage to a scan, for testing how an encoder bears it. It is done to Hounsfield units, before any resampling."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heartage_signal.ct.scan import AIR_HU, Scan

Volume = NDArray[Any]


def scale_intensity(factor: float, hu: Volume, rng: np.random.Generator) -> Volume:
    return hu * np.float32(factor)


def drop_slices(share: float, hu: Volume, rng: np.random.Generator) -> Volume:
    """Random slices become air."""
    damaged = hu.copy(order="K")
    damaged[:, :, rng.choice(hu.shape[2], round(share * hu.shape[2]), replace=False)] = AIR_HU
    return damaged


def mask_box(share: float, hu: Volume, rng: np.random.Generator) -> Volume:
    """A box with this share of the volume, at a random place, becomes air."""
    sides = np.round(share ** (1 / 3) * np.array(hu.shape)).astype(int)
    corner, damaged = rng.integers(hu.shape - sides + 1), hu.copy(order="K")
    damaged[tuple(map(slice, corner, corner + sides))] = AIR_HU
    return damaged


PERTURBATIONS: dict[str, Callable[[Volume, np.random.Generator], Volume]] = {
    **{f"intensity_x{factor:g}": partial(scale_intensity, factor) for factor in (0.9, 1.1)},
    **{f"slice_dropout_{share:.0%}": partial(drop_slices, share) for share in (0.05, 0.2)},
    **{f"spatial_mask_{share:.0%}": partial(mask_box, share) for share in (0.05, 0.2)},
}


def perturbed(scan: Scan) -> Iterator[Scan]:
    """In the order of `PERTURBATIONS`. A scan always gets the same damage."""
    rng = np.random.default_rng(int(scan.fingerprint, 16))
    return (replace(scan, hu=damage(scan.hu, rng)) for damage in PERTURBATIONS.values())
