"""What to simulate."""

from dataclasses import dataclass

from heartage_signal.errors import RecordingError
from heartage_signal.recording import MAX_FS_HZ, MIN_FS_HZ

MAX_SAMPLES = 8_000_000  # per lead: over two hours at 1 kHz
_LIMITS = {
    "duration_s": (4, MAX_SAMPLES / MIN_FS_HZ),
    "fs": (MIN_FS_HZ, MAX_FS_HZ),
    "heart_rate_bpm": (25, 180),
    "hf_power_ms2": (0, 5000),
    "lf_power_ms2": (0, 5000),
    "qt_sd_ms": (0, 15),
    "hf_qrs_uv": (0, 500),
    "rotation_deg": (-360, 360),
    "noise_uv": (0, 5000),
    "ectopy": (0, 0.5),
    "age": (0, 120),
}


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The defaults are a healthy adult at rest."""

    shape: str = "healthy"  # or "infarct"
    duration_s: float = 300
    fs: int = 1000
    heart_rate_bpm: float = 65
    hf_power_ms2: float = 400  # a sinusoid in RR at the breathing rate
    lf_power_ms2: float = 500  # another, at 0.1 Hz
    qt_sd_ms: float = 1.0  # beside what follows RR
    hf_qrs_uv: float = 50  # 150-250 Hz RMS, summed over the 12 leads
    rotation_deg: float = 0  # of the limb leads' axes, clockwise
    noise_uv: float = 5  # white, RMS in each independent lead
    ectopy: float = 0  # the share of ventricular beats
    age: float = 45  # for the header only
    sex: str = "male"
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise RecordingError(f"{name} must be from {low:g} to {high:g}, not {getattr(self, name):g}")
        if self.shape not in ("healthy", "infarct") or self.sex not in ("male", "female"):
            raise RecordingError("the shape is healthy or infarct, and the sex male or female")
        if self.duration_s * self.fs > MAX_SAMPLES:
            raise RecordingError(f"at {self.fs} Hz, a simulation lasts at most {MAX_SAMPLES / self.fs:.0f} s")
