"""Raw ECG recordings to named measures."""

from heartage_signal.errors import RecordingError
from heartage_signal.recording import Recording

__all__ = ["Recording", "RecordingError"]
