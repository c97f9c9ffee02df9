"""GE MUSE XML."""

import base64
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from heartage_signal.errors import RecordingError
from heartage_signal.io.fields import (
    age_on,
    from_channels,
    mv_per_unit,
    parse_date,
    parse_number,
    parse_sex,
    stated_age,
)
from heartage_signal.recording import Recording


def read(root: Element, path: Path) -> Recording:
    strip = next(
        (one for one in root.iter("Waveform") if one.findtext("WaveformType", "").strip().lower() == "rhythm"), None
    )
    if strip is None:
        raise RecordingError("the MUSE file holds no rhythm strip; a median beat is not enough")
    leads = strip.findall("LeadData")

    def channel(number: int) -> tuple[NDArray[Any], float, float]:
        lead = leads[number]
        counts = np.frombuffer(
            base64.b64decode(lead.findtext("WaveFormData", "")), f"<i{int(lead.findtext('LeadSampleSize', '2'))}"
        )
        if (promised := int(lead.findtext("LeadSampleCountTotal", "0"))) > len(counts):
            raise RecordingError(f"it is cut short: a lead promises {promised} samples, and has {len(counts)}")
        gain = float(lead.findtext("LeadAmplitudeUnitsPerBit", "").replace(",", "."))  # in the cart's own locale
        return counts, gain * mv_per_unit(lead.findtext("LeadAmplitudeUnits", "")), 0.0

    age = stated_age(root.findtext("PatientDemographics/PatientAge"), root.findtext("PatientDemographics/AgeUnits"))
    if age is None:
        days = ("TestDemographics/AcquisitionDate", "PatientDemographics/DateofBirth")
        age = age_on(*(parse_date(root.findtext(day), "%m-%d-%Y") for day in days))
    highpass = parse_number(strip.findtext("HighPassFilter"))
    return from_channels(
        [lead.findtext("LeadID", "") for lead in leads],
        float(strip.findtext("SampleBase", "")) * 10.0 ** int(strip.findtext("SampleExponent", "0")),
        channel,
        age=age,
        sex=parse_sex(root.findtext("PatientDemographics/Gender")),
        highpass_hz=highpass and highpass / 100,  # stored in hundredths
        lowpass_hz=parse_number(strip.findtext("LowPassFilter")),
    )
