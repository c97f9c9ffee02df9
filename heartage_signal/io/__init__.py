"""Reading recordings: one module per format, one dispatcher, one returned type."""

import os
from pathlib import Path

from heartage_signal.errors import RecordingError
from heartage_signal.io.wfdb_record import read_wfdb
from heartage_signal.recording import Recording


def read_ecg(path: str | os.PathLike[str]) -> Recording:
    """Read a recording from a WFDB header or stem."""
    path = Path(path)
    header = path if path.suffix == ".hea" else path.with_name(path.name + ".hea")
    try:
        return read_wfdb(header)
    except RecordingError as error:
        raise RecordingError(f"{path}: {error}") from error
