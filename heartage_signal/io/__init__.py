"""Reading recordings: one module per format, one dispatcher, one returned type."""

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from heartage_signal.errors import RecordingError
from heartage_signal.io.fields import reading
from heartage_signal.recording import Recording

HEAD_BYTES = 4096


@dataclass(frozen=True)
class Format:
    """`module` has `read(path)`, and `recognises(head)` for a file's first bytes. It is imported on first use."""

    name: str
    suffixes: tuple[str, ...]
    module: str


WFDB = Format("WFDB", (".hea",), "wfdb_record")
CSV = Format("CSV", (".csv", ".tsv", ".txt"), "csv_record")
DICOM = Format("DICOM", (".dcm", ".dicom", ".ima"), "dicom")
FORMATS = (WFDB, Format("EDF or BDF", (".edf", ".bdf"), "edf"), DICOM, Format("XML", (".xml",), "xml_record"), CSV)
_BY_SUFFIX = {suffix: one for one in FORMATS for suffix in one.suffixes}
NIFTI_SUFFIXES = (".nii", ".nii.gz")
WFDB_SIGNAL_SUFFIXES = (".dat", ".mat")


def read_ecg(path: str | os.PathLike[str], *, fs: float | None = None, unit: str | None = None) -> Recording:
    """Read a recording in any supported format; a WFDB record by its header, signal file or stem.

    `fs` and `unit` are for CSV files, which state neither. Raises `RecordingError`, naming the file and the cause.
    """
    file = main_file(path)
    try:
        with reading("the file"):
            if not file.is_file():
                raise RecordingError("it is a folder, not a recording" if file.is_dir() else "no such file")
            if not file.stat().st_size:
                raise RecordingError("the file is empty")
            found = _format_of(file)
        if found is None:
            raise RecordingError(f"not a supported format ({', '.join(one.name for one in FORMATS)})")
        read = import_module(f"{__name__}.{found.module}").read
        return read(file, fs=fs, unit=unit) if found is CSV else read(file)
    except RecordingError as error:
        raise RecordingError(f"{file}: {error}") from error.__cause__


def main_file(path: str | os.PathLike[str]) -> Path:
    """The file that stands for a recording: for a WFDB stem or signal file, its header."""
    path = Path(path)
    if path.suffix == ".hea" or not path.name:
        return path
    header = path.with_suffix(".hea") if path.suffix in WFDB_SIGNAL_SUFFIXES else path.with_name(f"{path.name}.hea")
    return header if os.path.isfile(header) else path  # noqa: PTH113 - unlike Path's, it never raises


def record_name(path: str | os.PathLike[str]) -> str:
    """The file's name without a format's extension."""
    stem, suffix = os.path.splitext(os.path.basename(path))  # noqa: PTH119, PTH122 - called for every row
    if suffix.lower() == ".gz" and stem.lower().endswith(".nii"):
        return stem[: -len(".nii")]
    return stem if suffix.lower() in _BY_SUFFIX or suffix.lower() in NIFTI_SUFFIXES else stem + suffix


def is_recording(path: Path, *, csv: bool) -> bool:
    """False for a file that is plainly none. One that cannot be opened may be, and reading it will tell."""
    try:
        found = _format_of(path)
        if found is None or found is WFDB or (found is CSV and not csv):
            return found is WFDB
        return bool(import_module(f"{__name__}.{found.module}").recognises(_head(path)))
    except OSError:
        return path.suffix.lower() in _BY_SUFFIX


def _format_of(path: Path) -> Format | None:
    """DICOM files often have no extension, or a UID for a name."""
    return _BY_SUFFIX.get(path.suffix.lower()) or (DICOM if _head(path)[128:132] == b"DICM" else None)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)
