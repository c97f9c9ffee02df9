"""HL7 annotated ECG."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from heartage_signal.errors import RecordingError
from heartage_signal.io.fields import (
    SECONDS_PER_UNIT,
    age_on,
    from_channels,
    mv_per_unit,
    parse_date,
    parse_number,
    parse_sex,
    stated_age,
)
from heartage_signal.recording import Recording

_REPORTED_AGE = "21612-7"  # LOINC


def read(root: Element, path: Path) -> Recording:
    # Representative beats lie deeper, in derived series.
    strips = [
        (series, one) for series in root.findall("component/series") for one in series.findall("component/sequenceSet")
    ]
    strips = [(series, one) for series, one in strips if _attribute(series, "code", "code") != "REPRESENTATIVE_BEAT"]
    if not strips:
        raise RecordingError("the aECG file holds no rhythm strip")
    series, strip = max(
        strips, key=lambda pair: (min(len(pair[1]), 8), sum(len(d.text or "") for d in pair[1].iter("digits")))
    )
    leads = [sequence for sequence in strip.iter("sequence") if sequence.find("value/digits") is not None]
    step_s = (
        float(_attribute(strip, ".//increment", "value"))
        * SECONDS_PER_UNIT[_attribute(strip, ".//increment", "unit") or "s"]
    )

    def channel(number: int) -> tuple[NDArray[Any], float, float]:
        gain, origin = (
            float(_attribute(leads[number], part, "value")) * mv_per_unit(_attribute(leads[number], part, "unit"))
            for part in ("value/scale", "value/origin")
        )
        return np.array(leads[number].findtext("value/digits", "").split(), np.float32), gain, origin

    return from_channels(
        [_attribute(lead, "code", "code") for lead in leads],
        round(1 / step_s, 6),
        channel,
        age=_age(root),
        sex=parse_sex(_attribute(root, ".//administrativeGenderCode", "code")),
        highpass_hz=_cutoff_hz(series, "HIGH_PASS"),
        lowpass_hz=_cutoff_hz(series, "LOW_PASS"),
    )


def _attribute(parent: Element, path: str, name: str) -> str:
    element = parent.find(path)
    return "" if element is None else element.get(name, "")


def _coded(parent: Element, tag: str, code: str) -> Element:
    return next((one for one in parent.iter(tag) if _attribute(one, "code", "code") == code), Element(tag))


def _cutoff_hz(series: Element, kind: str) -> float | None:
    settings = _coded(series, "controlVariable", f"MDC_ECG_CTL_VBL_ATTR_FILTER_{kind}")
    return parse_number(
        _attribute(_coded(settings, "controlVariable", "MDC_ECG_CTL_VBL_ATTR_FILTER_CUTOFF_FREQ"), "value", "value")
    )


def _age(root: Element) -> float | None:
    """From the dates, as a reported age may be the one at enrolment."""
    day = next(
        filter(None, (_attribute(root, f"effectiveTime{part}", "value") for part in ("/center", "/low", ""))), ""
    )
    age = age_on(parse_date(day[:8], "%Y%m%d"), parse_date(_attribute(root, ".//birthTime", "value")[:8], "%Y%m%d"))
    reported = _coded(root, "relatedObservation", _REPORTED_AGE)
    return (
        stated_age(_attribute(reported, "value", "value"), _attribute(reported, "value", "unit"))
        if age is None
        else age
    )
