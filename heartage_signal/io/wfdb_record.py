"""WFDB records, in every storage format, single- or multi-segment."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import wfdb

from heartage_signal.errors import RecordingError
from heartage_signal.io.fields import WHOLE_READ_S, choose_channels, mv_per_unit, reading
from heartage_signal.io.wfdb_header import Header, read_header
from heartage_signal.recording import MISSING_COUNT, Counts, Recording

DEFAULT_GAIN = 200.0  # counts per unit that WFDB assumes; only a working scale, marked as uncalibrated
_BYTES_PER_SAMPLE = {
    "8": 1, "80": 1, "212": 3 / 2, "310": 4 / 3, "311": 4 / 3, "16": 2, "61": 2, "160": 2, "24": 3, "32": 4,
}  # fmt: skip
_FLAC_FORMATS = ("508", "516", "524")
_WIDE_FORMATS = ("8", "24", "32", "524")  # their values may not fit 16 bits


def read(path: Path) -> Recording:
    """Read the ECG leads of a record; other channels, and their files, are not touched."""
    header = read_header(path)
    segments = _segment_headers(header)
    signals = (segments[0] if segments else header).fields.signals
    channels, notes = choose_channels([s.name or "" for s in signals], [s.samples_per_frame or 1 for s in signals])
    used = [signals[channel] for channel in channels]
    units = np.array([mv_per_unit(signal.units or "mV") for signal in used])

    if segments:
        names = {signal.name for signal in used}
        parts = [(part, [s for s in part.fields.signals if s.name in names]) for part in segments]
        for part, part_signals in parts:
            _count_frames(part, part_signals)
        calibrated = all(s.adc_gain for part, some in parts for s in some if part.fields.n_frames)
        frames = sum(segment.n_frames for segment in header.fields.segments)
        files = [part.path.name for part in segments] + [s.file_name for _, some in parts for s in some]
        gains, zeros = np.ones(len(used)), np.zeros(len(used))  # segments may differ, so wfdb converts each
    else:
        calibrated = all(signal.adc_gain for signal in used)
        frames, files = _count_frames(header, used), [signal.file_name for signal in used]
        gains = np.array([signal.adc_gain or DEFAULT_GAIN for signal in used])
        zeros = np.array([float(signal.baseline or 0) for signal in used])

    per_frame = used[0].samples_per_frame or 1
    source = _SignalFiles(header, list(channels), files, per_frame)
    fields: dict[str, Any] = {
        "fs": float(header.fields.fs) * per_frame,
        "leads": tuple(channels.values()),
        "mv_per_count": units / gains,
        "zero_count": zeros,
        "calibrated": calibrated,
        "age": header.age,
        "sex": header.sex,
    }
    recording = Recording(source.load, frames * per_frame, notes=notes, **fields)
    if recording.duration_s > WHOLE_READ_S:
        return recording
    counts = source.load(0, recording.n_samples)
    if not segments:
        notes += _checksum_notes(counts, used, recording.leads)
    return Recording.from_counts(counts, notes=notes, **fields)


@dataclass(frozen=True)
class _SignalFiles:
    header: Header
    channels: list[int]
    files: list[str]
    per_frame: int

    def load(self, start: int, stop: int) -> Counts:
        with reading(f"the signal file {self.files[-1]}"):
            return self._map_plain(start, stop) if self._is_plain() else self._decode(start, stop)

    def _is_plain(self) -> bool:
        """Whether the file already is the array that we want, which saves wfdb's copy and second parse."""
        signals = getattr(self.header.fields, "signals", ())
        stored = [i for i, signal in enumerate(signals) if signal.file_name == self.files[0]]
        return stored == self.channels and all(
            signals[i].format == "16" and not signals[i].skew and (signals[i].samples_per_frame or 1) == 1
            for i in stored
        )

    def _map_plain(self, start: int, stop: int) -> Counts:
        width = len(self.channels)
        offset = (self.header.fields.signals[self.channels[0]].byte_offset or 0) + 2 * width * start
        values = np.fromfile(self.header.beside(self.files[0]), "<i2", width * (stop - start), offset=offset)
        return values.astype(np.int16, copy=False).reshape(stop - start, width)

    def _decode(self, start: int, stop: int) -> Counts:
        signals = getattr(self.header.fields, "signals", None)
        narrow = signals is not None and not any(signals[i].format in _WIDE_FORMATS for i in self.channels)
        first = start // self.per_frame
        with self.header.readable(self.files) as path:
            record = wfdb.read_record(
                path,
                layout="expanded",
                kind="physical" if signals is None else "digital",
                resolution=16 if narrow else 32,
                channels=self.channels,
                start=first,
                stop=None if signals and self.header.fields.n_frames is None else -(-stop // self.per_frame),
            )
        counts = np.empty((stop - start, len(self.channels)), np.int16 if narrow else np.float32)
        for column, values in enumerate(record.signals.values):
            part = values[start - first * self.per_frame :][: stop - start].astype(counts.dtype, copy=False)
            counts[:, column] = np.ma.filled(part, MISSING_COUNT if narrow else np.nan)
        return counts


def _segment_headers(header: Header) -> list[Header]:
    """The headers of a multi-segment record's segments, its layout first; empty for a single segment."""
    if not hasattr(header.fields, "segments"):
        return []
    names = dict.fromkeys(segment.name for segment in header.fields.segments if segment.name != "~")
    segments = [read_header(header.beside(f"{name}.hea")) for name in names]
    if not segments or any(hasattr(segment.fields, "segments") for segment in segments):
        raise RecordingError("its segments are all gaps, or are themselves lists of segments")
    return segments


def _count_frames(header: Header, used: list[Any]) -> int:
    """The record's length, checked against the files before anything of that size is allocated."""
    frames = header.fields.n_frames
    for name, signal in {signal.file_name: signal for signal in used if signal.format != "0"}.items():
        per_frame = sum(s.samples_per_frame or 1 for s in header.fields.signals if s.file_name == name)
        path = header.beside(name)
        with reading(f"the signal file {name}"):
            size = path.stat().st_size
            if signal.format in _FLAC_FORMATS:
                import soundfile

                found = (soundfile.info(path).frames - (signal.byte_offset or 0)) // (signal.samples_per_frame or 1)
            elif signal.format in _BYTES_PER_SAMPLE:
                found = int(max(size - (signal.byte_offset or 0), 0) / _BYTES_PER_SAMPLE[signal.format]) // per_frame
            else:
                raise RecordingError(f"{signal.format} is not a WFDB storage format")
        if frames and found < frames:
            raise RecordingError(
                f"{name} is cut short: the header promises {frames} samples per signal, it has {found}"
            )
        frames = frames or found
    return frames or 0


def _checksum_notes(counts: Counts, signals: list[Any], leads: tuple[str, ...]) -> tuple[str, ...]:
    # Summing long rows is many times faster than summing columns. Overflow is the checksum's own modulus.
    width, whole = counts.shape[1], len(counts) // 64 * 64
    values = counts if counts.dtype == np.int16 else np.nan_to_num(counts).astype(np.int32)
    folded = values[:whole].reshape(-1, 64 * width).sum(axis=0, dtype=values.dtype).reshape(64, width)
    sums = (folded.sum(axis=0) + values[whole:].sum(axis=0)).tolist()
    wrong = [
        lead
        for column, (lead, signal, total) in enumerate(zip(leads, signals, sums, strict=True))
        if signal.checksum is not None
        and (signal.checksum - total) % 65536
        and _is_as_stored(counts[:, column], signal)
    ]
    return (f"the checksum of {', '.join(wrong)} differs from the header's: the file may be altered",) if wrong else ()


def _is_as_stored(column: Counts, signal: Any) -> bool:
    """False where skew, a recoded gap or rounding to float32 has changed the values that the checksum covers."""
    limit = -MISSING_COUNT if column.dtype == np.int16 else 2**24
    return not signal.skew and (signal.format == "16" or bool(np.all(np.abs(column.astype(np.float32)) < limit)))
