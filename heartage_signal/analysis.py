"""Everything that the stages found in one recording: what measures are computed from, and what users can look into."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from heartage_signal.averaging import AverageBeat, lead_mixture
from heartage_signal.beat_to_beat import WaveShifts, t_wave_shifts
from heartage_signal.beats import CLASS_NAMES, Beats
from heartage_signal.compiled import Float32s, Floats
from heartage_signal.delineation import WaveBoundaries
from heartage_signal.interpolation import gaussian_taps, smooth
from heartage_signal.leads import INDEPENDENT_ROWS, STANDARD_LEADS
from heartage_signal.recording import Recording
from heartage_signal.stacking import BeatStack
from heartage_signal.trust import Trust
from heartage_signal.vcg import kors_transform

if TYPE_CHECKING:
    import pandas as pd

ST_SEGMENT_MS = 40  # the T peak is sought after this
_T_TAPS = gaussian_taps(6.0)


@dataclass(frozen=True, eq=False)
class Analysis:
    recording: Recording  # the window that was analysed
    beats: Beats
    stack: BeatStack
    average_beat: AverageBeat  # zero just before QRS onset
    waves: WaveBoundaries
    trust: Trust

    @cached_property
    def leads(self) -> Float32s:
        """The averaged beat as (12 standard leads, millisecond) in mV; zero for a lead that the recording lacks."""
        return lead_mixture(self.average_beat.leads) @ self.average_beat.mv

    @cached_property
    def xyz(self) -> Float32s:
        """The averaged beat's Kors vectorcardiogram as (3, millisecond) in mV; NaN without all 8 independent leads."""
        xyz = kors_transform(self.leads[INDEPENDENT_ROWS])
        return xyz if len(self.average_beat.leads) == len(INDEPENDENT_ROWS) else xyz * np.nan

    @cached_property
    def t_peak(self) -> int:
        """The millisecond at which the T vector is longest."""
        start = self.waves.t.start + ST_SEGMENT_MS
        power = np.square(self.xyz[:, start : self.waves.t.stop]).sum(axis=0, keepdims=True)
        return start + int(smooth(power, _T_TAPS).argmax())

    @cached_property
    def nn_series(self) -> tuple[Floats, Floats]:
        """The times in seconds, and the lengths in ms, of the normal-to-normal intervals."""
        return self.beats.times_s[self.beats.nn], self.beats.rr_ms[self.beats.nn]

    def t_shifts(self, lead: str) -> WaveShifts:
        """How much later than in the averaged beat the T wave comes in each stacked beat of a lead."""
        leads = self.average_beat.leads
        mixture = (
            np.eye(len(leads), dtype=np.float32)[leads.index(lead)]
            if lead in leads
            else lead_mixture(leads)[STANDARD_LEADS.index(lead)]
        )
        return t_wave_shifts(self.stack, mixture, self.waves.qrs_off, self.waves.t_off)

    def qt_series(self, lead: str = "II") -> Floats:
        """Every beat's QT in ms; NaN where the beat was not matched, or the lead or the T wave cannot be trusted."""
        qt_ms = np.full(len(self.beats.classes), np.nan)
        if lead not in self.trust.lead_faults and "t_end" not in self.trust.doubts:
            qt_ms[self.stack.rows] = self.waves.t_off - self.waves.qrs_on + self.t_shifts(lead).ms
        return qt_ms

    def beat_table(self) -> pd.DataFrame:
        """One row per beat: `time_s`, `beat_class`, `rr_ms`, whether that interval is `nn`, and `qt_ms` in lead II."""
        import pandas as pd

        return pd.DataFrame({
            "time_s": self.recording.start_s + self.beats.times_s,
            "beat_class": pd.Categorical.from_codes(self.beats.classes, CLASS_NAMES),
            "rr_ms": self.beats.rr_ms,
            "nn": self.beats.nn,
            "qt_ms": self.qt_series(),
        })  # fmt: skip
