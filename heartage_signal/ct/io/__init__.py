"""Reading a scan and its masks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from heartage_signal.ct.io import dicom, nifti
from heartage_signal.ct.scan import Scan
from heartage_signal.errors import RecordingError, ScanError


def read_ct(path: str | os.PathLike[str]) -> Scan:
    """A NIfTI file, a folder that holds one DICOM series, or a multi-frame DICOM file."""
    path = Path(path)
    with naming(path):
        if not (path.is_dir() or path.is_file()):
            raise ScanError("no such file or folder")
        if nifti.is_nifti(path.name) and path.is_file():
            return Scan.from_array(*nifti.read(path))
        return dicom.read(path)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except RecordingError as error:
        raise ScanError(f"{path}: {error}") from error.__cause__
    except OSError as error:
        raise ScanError(f"{path}: {error.strerror}") from error
