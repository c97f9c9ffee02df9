"""The errors that bad input raises. Their messages are written for users."""


class RecordingError(ValueError):
    """A file or array that cannot be used as an ECG recording."""


class UnmeasurableError(RecordingError):
    """A readable recording that holds no heartbeats to measure."""


class SheetError(RecordingError):
    """Delimited text or a spreadsheet that cannot be read as rows of cells."""


class ScanError(RecordingError):
    """A CT scan, mask or encoder file that cannot be used."""
