"""Raw ECG recordings to named measures."""

from heartage_signal.analysis import Analysis
from heartage_signal.annotation import Annotations, annotate
from heartage_signal.catalog import MEASURES
from heartage_signal.errors import RecordingError, UnmeasurableError
from heartage_signal.features import MEASURES_VERSION, Features
from heartage_signal.io import read_ecg
from heartage_signal.pipeline import analyse, extract_features
from heartage_signal.recording import Recording

__all__ = [
    "MEASURES",
    "MEASURES_VERSION",
    "Analysis",
    "Annotations",
    "Features",
    "Recording",
    "RecordingError",
    "UnmeasurableError",
    "analyse",
    "annotate",
    "extract_features",
    "read_ecg",
]
