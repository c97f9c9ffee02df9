"""NIfTI volumes, through nibabel."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.imageglobals import LoggingOutputSuppressor
from numpy.typing import NDArray

from heartage_signal.compiled import Floats
from heartage_signal.ct.scan import check_shape, describe_shape
from heartage_signal.errors import RecordingError, ScanError
from heartage_signal.io import NIFTI_SUFFIXES
from heartage_signal.io.fields import reading

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}  # an unstated unit is the millimetre


def is_nifti(name: str) -> bool:
    return name.lower().endswith(NIFTI_SUFFIXES)


def holds_labels(path: Path) -> bool:
    """Unscaled bytes, which cannot hold Hounsfield units. A damaged file may be a scan."""
    try:
        image = _open(path)
    except RecordingError:
        return False
    return bool(image.get_data_dtype().itemsize == 1 and image.dataobj.slope == 1)


def read(path: Path) -> tuple[NDArray[Any], Floats]:
    """The scaled values, and their affine in millimetres."""
    image = _open(path)
    with reading("the NIfTI file"):
        shape = image.shape[:3] if set(image.shape[3:]) <= {1} else image.shape
        check_shape(shape)
        if not (image.header["sform_code"] or image.header["qform_code"]):
            raise ScanError("it states no orientation (neither sform nor qform), so its slices cannot be told")
        if image.get_data_dtype().kind not in "iuf":
            raise ScanError("it holds colours or complex numbers")
        spacing, stated = np.linalg.norm(image.affine[:3, :3], axis=0), image.header.get_zooms()[:3]
        if not np.allclose(spacing, stated, rtol=0.01):
            raise ScanError(
                f"its affine has voxels of {describe_shape(spacing)}, and its pixdim of {describe_shape(stated)}"
            )
        scale = _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
        return np.asarray(image.dataobj).reshape(shape, order="F"), np.diag([scale] * 3 + [1]) @ image.affine


def write(path: Path, values: NDArray[Any], affine: Floats) -> None:
    image = nibabel.Nifti1Image(values, affine)
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)


def _open(path: Path) -> Any:
    with reading("the NIfTI file", quote=False), LoggingOutputSuppressor():
        path.open("rb").close()  # nibabel reports an unreadable file as one of an unknown type
        return nibabel.load(path, mmap=False)
