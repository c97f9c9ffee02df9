"""Philips Sierra XML. sierraecg decodes the counts; the scale and the patient's details come from the tree."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from heartage_signal.errors import RecordingError
from heartage_signal.io.fields import age_on, from_channels, parse_date, parse_number, parse_sex, stated_age
from heartage_signal.recording import Recording

MAX_WAVEFORM_CHARACTERS = 400_000  # 11 s of 12 leads take about 40,000 compressed, 180,000 plain
MAX_CHANNELS = 32


def read(root: Element, path: Path) -> Recording:
    import sierraecg

    waveform, signal = root.find(".//parsedwaveforms"), root.find("dataacquisition/signalcharacteristics")
    if waveform is None or signal is None:
        raise RecordingError("the Philips file holds no waveform")
    if (
        len(waveform.text or "") > MAX_WAVEFORM_CHARACTERS
        or int(signal.findtext("numberchannelsallocated", "0")) > MAX_CHANNELS
    ):
        raise RecordingError("its waveform is larger than any resting ECG of this format")

    def setting(attribute: str, *elements: str) -> float | None:
        stated = [waveform.get(attribute), *map(signal.findtext, elements)]
        return next((number for text in stated if (number := parse_number(text)) is not None), None)

    microvolts = setting("resolution", "resolution", "signalresolution")
    if not microvolts:
        raise RecordingError("the Philips file gives no resolution")
    try:
        leads = sierraecg.read_file(str(path)).leads
    except sierraecg.UnsupportedXmlFileError as error:
        raise RecordingError(str(error)[:120]) from error
    fs = float(leads[0].sampling_freq)
    if (found := min(len(lead.samples) for lead in leads)) < (promised := int(leads[0].duration * fs / 1000)):
        raise RecordingError(f"it is cut short: the header promises {promised} samples per lead, it has {found}")
    counts = _without_calibration_pulse(np.array([lead.samples[:found] for lead in leads]), round(1000 / microvolts))

    patient = "patient/generalpatientdata"
    stated = [stated_age(root.findtext(f"{patient}/age/{unit}"), unit) for unit in ("years", "months", "weeks", "days")]
    day = parse_date(next(root.iter("dataacquisition")).get("date"), "%Y-%m-%d")
    from_birth = age_on(day, parse_date(root.findtext(f"{patient}/age/dateofbirth"), "%Y-%m-%d"))
    return from_channels(
        [lead.label for lead in leads],
        fs,
        lambda number: (counts[number], microvolts / 1000, 0.0),
        age=next((age for age in stated if age is not None), from_birth),
        sex=parse_sex(root.findtext(f"{patient}/sex")),
        highpass_hz=setting("hipass", "hipass"),
        lowpass_hz=setting("lowpass", "lowpass"),
    )


def _without_calibration_pulse(counts: NDArray[Any], one_mv: int) -> NDArray[Any]:
    """The strip may end in a stretch where every lead is exactly 0 or 1 mV."""
    signal = np.flatnonzero(((counts != 0) & (counts != one_mv)).any(axis=0))
    return counts[:, : signal[-1] + 1] if len(signal) else counts
