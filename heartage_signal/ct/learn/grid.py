"""A scan as the encoder sees it: four channels on a fixed grid around its middle.

Each channel is made at the scan's own resolution and then averaged over the grid's cells. Averaging Hounsfield units
first would sink a plaque below 130 HU; this way the grid holds as much calcium as the scan did.
"""

from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from heartage_signal.compiled import Float32s
from heartage_signal.ct import screening
from heartage_signal.ct.calcium import lesion_weights
from heartage_signal.ct.scan import AIR_HU, Scan, describe_shape
from heartage_signal.errors import ScanError
from heartage_signal.threads import one_blas_thread

Channels = NDArray[np.float16]
"""(channel, x, y, z): the two windows from 0 to 1, the share that is lesion, and the mean Agatston weight."""

WINDOWS_HU = ((AIR_HU, 1000), (-100, 100))
CHANNELS = len(WINDOWS_HU) + 2
MAX_CELLS, MAX_FIELD_MM = 256, 2000
NOTED_EXCESS, MAX_EXCESS = 1.1, 1.5  # of a scan's extent over the field's, or the other way round

_Cells = Annotated[int, msgspec.Meta(ge=1, le=MAX_CELLS)]
_Length = Annotated[float, msgspec.Meta(ge=1, le=MAX_FIELD_MM)]


class Grid(msgspec.Struct, frozen=True):
    shape: tuple[_Cells, _Cells, _Cells]
    field_mm: tuple[_Length, _Length, _Length]

    @property
    def cell_mm3(self) -> float:
        return float(np.prod(self.field_mm) / np.prod(self.shape))

    def admit(self, scan: Scan) -> tuple[str, ...]:
        """Notes on a scan that the encoder may be given; `ScanError` for one that it may not."""
        if cause := screening.not_hounsfield(scan) or screening.likely_contrast(scan):
            raise ScanError(cause)
        excess = scan.extent_mm / self.field_mm
        if excess.max() > MAX_EXCESS or excess.min() < 1 / MAX_EXCESS**2:
            raise ScanError(
                f"it spans {describe_shape(scan.extent_mm.round())} mm, "
                f"which is unlike the encoder's field of {describe_shape(self.field_mm)} mm"
            )
        return ("its edges lie outside the encoder's field",) if excess.max() > NOTED_EXCESS else ()

    @one_blas_thread()
    def channels(self, scan: Scan) -> Channels:
        """What lies outside the scan counts as air."""
        along_x, along_y, along_z = map(_overlaps, self.shape, self.field_mm, scan.hu.shape, scan.spacing_mm)
        weights = lesion_weights(scan.hu, float(scan.spacing_mm[:2].prod()))
        across_lines = sparse.kron(sparse.csr_array(along_z), sparse.csr_array(along_y), "csr")

        def averaged(values: NDArray[Any]) -> Float32s:
            lines = across_lines @ values.T.reshape(-1, len(values)).astype(np.float32)
            return (lines @ along_x.T).reshape(self.shape[::-1]).T

        windows = [averaged(scan.hu.clip(low, high) - low) / (high - low) for low, high in WINDOWS_HU]
        return np.array([*windows, averaged(weights > 0), averaged(weights)], np.float16)


def _overlaps(cells: int, field_mm: float, voxels: int, voxel_mm: float) -> Float32s:
    """(cell, voxel): the share of each cell that each voxel fills."""
    cell_edges = np.linspace(-field_mm, field_mm, cells + 1)[:, None] / 2
    voxel_edges = (np.arange(voxels + 1) - voxels / 2) * voxel_mm
    shared_mm = np.minimum(cell_edges[1:], voxel_edges[1:]) - np.maximum(cell_edges[:-1], voxel_edges[:-1])
    return (shared_mm.clip(0) * cells / field_mm).astype(np.float32)
