"""A DICOM CT series, with a file per slice or many frames in one, through pydicom."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid

from heartage_signal.compiled import Floats
from heartage_signal.ct.scan import MIN_SLICES, Scan, check_shape
from heartage_signal.errors import RecordingError, ScanError
from heartage_signal.io.fields import check_size, parse_number, reading

MAX_FILES, MAX_MIB = 10_000, 1100
HEAD_BYTES = 256  # the class of a file stands within them
GEOMETRY_TOLERANCE = 1e-3  # of direction cosines, and of pixel spacing in mm
POSITION_TOLERANCE = 0.1  # of the slice spacing; positions are written with few digits
MAX_SPACING_PER_THICKNESS = 1.5  # beyond it, much of the body lies between the slices
_SUFFIXES = (".dcm", ".dicom", ".ima")
_CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
_PROJECTIONS = ("MIP", "MINIP", "MAXIMUM", "MINIMUM")
_HOUNSFIELD_TYPES = ("", "HU", "HU_MOD", "US")  # US is "unspecified", which some scanners write for HU
_NO_AGENT = ("", "NONE", "NO", "N", "0", "-", "N/A", "NA", "NO CONTRAST", "NON-CONTRAST", "NATIVE")
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True, eq=False)
class _Slice:
    dataset: Any
    file: str
    frame: int | None
    position_mm: Floats
    directions: Floats  # (2, 3): along a row, and down a column
    pixel_mm: Floats  # in the same order
    thickness_mm: float | None
    slope: float
    intercept: float

    @property
    def name(self) -> str:
        return self.file if self.frame is None else f"{self.file} (frame {self.frame + 1})"


def may_hold_slices(path: Path) -> bool:
    """False for a file that is plainly something else."""
    try:
        return _may_be_ct(path) and bool(_slices(path))
    except ScanError:
        return True


def _may_be_ct(path: Path) -> bool:
    """By its first bytes. A file that is named as DICOM and names no other class may be a damaged slice."""
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError:
        return True
    if head[128:132] == b"DICM" or path.suffix.lower() in _SUFFIXES:
        return uid.CTImageStorage.encode() in head or b"1.2.840.10008." not in head
    return False


def read(path: Path) -> Scan:
    files = sorted(file for file in path.iterdir() if not file.name.startswith(".")) if path.is_dir() else [path]
    if len(files) > MAX_FILES:
        raise ScanError(f"it holds more than the limit of {MAX_FILES:,} files for one series")
    by_file = [frames for file in files if file.is_file() and _may_be_ct(file) and (frames := _slices(file))]
    if not (slices := [one for frames in by_file for one in frames]):
        raise ScanError("it is no NIfTI file, and holds no DICOM CT slices")
    _require_one_series(slices)
    if len(slices) < MIN_SLICES:
        raise ScanError("it holds a single slice: give the folder of the whole series")
    first = slices[0]
    check_shape((first.dataset.Columns, first.dataset.Rows, len(slices)))
    normal = np.cross(*first.directions)
    slices.sort(key=lambda one: one.position_mm @ normal)
    affine = np.eye(4)
    affine[:3] = np.column_stack([*first.directions * first.pixel_mm[:, None], _step(slices), slices[0].position_mm])
    hu = np.empty((len(slices), first.dataset.Rows, first.dataset.Columns), np.float32)
    planes = dict(zip(slices, hu, strict=True))
    for frames in by_file:
        with _reading(frames[0].file):
            for one, pixels in zip(frames, _pixels(frames[0].dataset), strict=True):
                planes[one][:] = pixels * np.float32(one.slope) + np.float32(one.intercept)
    return Scan.from_array(
        hu.T,
        _LPS_TO_RAS @ affine,
        thickness_mm=first.thickness_mm,
        kvp=parse_number(_group(first.dataset, first.frame, "CTXRayDetailsSequence").get("KVP")),
        names_contrast=bool(first.dataset.get("ContrastBolusAgentSequence"))
        or str(first.dataset.get("ContrastBolusAgent") or "").strip().upper() not in _NO_AGENT,
    )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        with reading("the DICOM file", quote=False), warnings.catch_warnings(action="ignore"):  # they quote the fields
            yield
    except RecordingError as error:
        raise ScanError(f"{name}: {error}") from None


def _slices(file: Path) -> list[_Slice]:
    """In the order of the file's frames. There are none in a localiser, which is a projection."""
    with _reading(file.name):
        check_size(file, MAX_MIB)
        meta = pydicom.filereader.read_file_meta_info(file)
        if meta.MediaStorageSOPClassUID not in _CT_CLASSES:
            return []
        if meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian:
            raise ScanError("it is deflated, so its size cannot be checked: save it uncompressed")
        dataset = pydicom.dcmread(file, stop_before_pixels=True)
        if "LOCALIZER" in (dataset.get("ImageType") or ""):
            return []
        if any(word in str(dataset.get("ImageType")).upper() for word in _PROJECTIONS):
            raise ScanError("it is a maximum or minimum intensity projection, not a slice")
        if not (dataset.Rows and dataset.Columns):
            raise ScanError("it holds no image")
        frames = range(len(dataset.get("PerFrameFunctionalGroupsSequence", [])))
        return [_slice(dataset, file.name, frame) for frame in frames] or [_slice(dataset, file.name, None)]


def _slice(dataset: Any, file: str, frame: int | None) -> _Slice:
    def stated(sequence: str, keyword: str, *shape: int) -> Any:
        if (value := _group(dataset, frame, sequence).get(keyword)) is None:
            raise ScanError(f"it states no {keyword}")
        return np.array(value, float).reshape(shape)

    unit = str(_group(dataset, frame, "PixelValueTransformationSequence").get("RescaleType") or "")
    if unit.upper() not in _HOUNSFIELD_TYPES:
        raise ScanError(f"its values are in {unit[:16]!r}, not Hounsfield units")
    return _Slice(
        dataset,
        file,
        frame,
        stated("PlanePositionSequence", "ImagePositionPatient", 3),
        stated("PlaneOrientationSequence", "ImageOrientationPatient", 2, 3),
        stated("PixelMeasuresSequence", "PixelSpacing", 2)[::-1],  # DICOM gives the step between rows first
        parse_number(_group(dataset, frame, "PixelMeasuresSequence").get("SliceThickness")) or None,
        float(stated("PixelValueTransformationSequence", "RescaleSlope")),
        float(stated("PixelValueTransformationSequence", "RescaleIntercept")),
    )


def _group(dataset: Any, frame: int | None, sequence: str) -> Any:
    """Where a frame's attributes stand: in its own functional group, in the shared one, or in the file itself."""
    if frame is not None:
        for groups in (dataset.PerFrameFunctionalGroupsSequence[frame], *dataset.SharedFunctionalGroupsSequence):
            if groups.get(sequence):
                return groups.get(sequence)[0]
    return dataset


def _require_one_series(slices: list[_Slice]) -> None:
    first = slices[0]
    for one in slices:
        alike = {
            "series": one.dataset.get("SeriesInstanceUID") == first.dataset.get("SeriesInstanceUID"),
            "image sizes": (one.dataset.Rows, one.dataset.Columns) == (first.dataset.Rows, first.dataset.Columns),
            "orientations": abs(one.directions - first.directions).max() < GEOMETRY_TOLERANCE,
            "pixel sizes": abs(one.pixel_mm - first.pixel_mm).max() < GEOMETRY_TOLERANCE,
        }
        if differing := [what for what, same in alike.items() if not same]:
            raise ScanError(
                f"it mixes {differing[0]}, as in {first.name} and {one.name}: each needs a folder of its own"
            )


def _step(slices: list[_Slice]) -> Floats:
    """From one slice to the next, which must be the same throughout."""
    positions = np.array([one.position_mm for one in slices])
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)

    def pair(gap: Any) -> str:
        return f"{slices[gap].name} and {slices[gap + 1].name}"

    if not gaps.min() > GEOMETRY_TOLERANCE:
        raise ScanError(f"{pair(gaps.argmin())} lie at the same position: copies, or several cardiac phases")
    usual, thickness = np.quantile(gaps, 0.5, method="lower"), slices[0].thickness_mm
    if gaps.max() > 1.5 * usual:
        raise ScanError(
            f"slices are missing between {pair(gaps.argmax())}, which lie {gaps.max():.3g} mm apart, not {usual:.3g}"
        )
    if thickness and usual > MAX_SPACING_PER_THICKNESS * thickness:
        raise ScanError(f"slices are missing: they are {thickness:.3g} mm thick, and lie {usual:.3g} mm apart")
    strays = np.linalg.norm(positions - np.linspace(positions[0], positions[-1], len(slices)), axis=1)
    if strays.max() > POSITION_TOLERANCE * usual:
        raise ScanError(f"its slices are unevenly spaced: {slices[strays.argmax()].name} is {strays.max():.2g} mm off")
    return (positions[-1] - positions[0]) / (len(slices) - 1)


def _pixels(dataset: Any) -> Iterator[NDArray[Any]]:
    syntax = dataset.file_meta.TransferSyntaxUID
    if not pydicom.pixels.get_decoder(syntax).is_available:
        raise ScanError(f"it is compressed as {syntax.name}: install python-gdcm to read that")
    return pydicom.pixels.iter_pixels(dataset.filename)
