"""DICOM waveforms, through pydicom."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heartage_signal.errors import RecordingError
from heartage_signal.io.fields import (
    age_on,
    check_size,
    from_channels,
    mv_per_unit,
    parse_date,
    parse_number,
    parse_sex,
    reading,
    stated_age,
)
from heartage_signal.leads import CHEST_LEADS
from heartage_signal.recording import Recording

MAX_MIB = 256
# The lead's number ends both SCP-ECG's code (5.6.3-9-61) and MDC's (2:61).
_LEAD_CODE = re.compile(r"(?:5\.6\.3-9-|2:)(\d+)")
_LEADS = dict(
    zip((1, 2, 61, 62, 63, 64, *range(3, 9)), ("I", "II", "III", "aVR", "aVL", "aVF", *CHEST_LEADS), strict=True)
)
_WAVEFORM_CLASSES = b"1.2.840.10008.5.1.4.1.1.9."
_DEFLATED = "1.2.840.10008.1.2.1.99"


def recognises(head: bytes) -> bool:
    """Not images, reports or directories. A file that is no DICOM at all is a damaged one."""
    return _WAVEFORM_CLASSES in head or b"1.2.840.10008." not in head


def read(path: Path) -> Recording:
    import pydicom

    with reading("the DICOM file", quote=False), warnings.catch_warnings(action="ignore"):  # they quote the fields
        check_size(path, MAX_MIB)
        if pydicom.filereader.read_file_meta_info(path).get("TransferSyntaxUID") == _DEFLATED:
            raise RecordingError("it is deflated, so its size cannot be checked; save it uncompressed")
        dataset = pydicom.dcmread(path)
        groups = [
            group for group in dataset.get("WaveformSequence", []) if group.get("WaveformOriginality") != "DERIVED"
        ]
        if not groups:
            raise RecordingError("the DICOM file holds no original waveform")
        group = max(
            groups,
            key=lambda one: (min(one.NumberOfWaveformChannels, 8), one.NumberOfWaveformSamples / one.SamplingFrequency),
        )
        counts = _samples(group, little_endian=dataset.original_encoding[1] is not False)
        channels = list(group.ChannelDefinitionSequence)

        def channel(number: int) -> tuple[NDArray[Any], float, float]:
            one = channels[number]
            if "ChannelSensitivity" not in one:
                return counts[:, number], 1e-3, 0.0
            unit = mv_per_unit(one.ChannelSensitivityUnitsSequence[0].CodeValue)
            gain = float(one.ChannelSensitivity) * float(one.get("ChannelSensitivityCorrectionFactor") or 1)
            return counts[:, number], gain * unit, float(one.get("ChannelBaseline") or 0) * unit

        labels = [_label(one.ChannelSourceSequence[0]) for one in channels]
        leads = [one for one, label in zip(channels, labels, strict=True) if label in _LEADS.values()] or channels
        return from_channels(
            labels,
            float(group.SamplingFrequency),
            channel,
            calibrated=all("ChannelSensitivity" in one for one in leads),
            age=_age(dataset),
            sex=parse_sex(dataset.get("PatientSex")),
            highpass_hz=parse_number(leads[0].get("FilterLowFrequency")),
            lowpass_hz=parse_number(leads[0].get("FilterHighFrequency")),
        )


def _samples(group: Any, *, little_endian: bool) -> NDArray[Any]:
    """(sample, channel), without the padding at the ends. Inside, the padding value is a voltage like any other."""
    kind = {"S": "i", "U": "u"}[group.WaveformSampleInterpretation[0]]
    dtype = np.dtype(f"{'<' if little_endian else '>'}{kind}{group.WaveformBitsAllocated // 8}")
    samples, width = group.NumberOfWaveformSamples, group.NumberOfWaveformChannels
    if (found := len(group.WaveformData) // dtype.itemsize // width) < samples:
        raise RecordingError(f"it is cut short: the header promises {samples} samples per lead, it has {found}")
    counts = np.frombuffer(group.WaveformData, dtype, samples * width).reshape(samples, width)
    if padding := group.get("WaveformPaddingValue"):
        live = counts != np.frombuffer(padding, dtype, 1)[0]
        rows = np.flatnonzero(live.any(axis=1))
        return counts[rows[0] : rows[-1] + 1] if len(rows) else counts
    return counts


def _label(source: Any) -> str:
    code = _LEAD_CODE.fullmatch(source.get("CodeValue") or "")
    return _LEADS.get(int(code[1]), f"code {code[1]}") if code else str(source.get("CodeMeaning") or "")


def _age(dataset: Any) -> float | None:
    day = dataset.get("AcquisitionDateTime") or dataset.get("ContentDate") or dataset.get("StudyDate")
    stated = str(dataset.get("PatientAge") or "")
    age = stated_age(stated[:-1], stated[-1:])
    born = parse_date(str(dataset.get("PatientBirthDate")), "%Y%m%d")
    return age_on(parse_date(str(day)[:8], "%Y%m%d"), born) if age is None else age
