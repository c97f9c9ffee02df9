"""How a measure is declared: its name, unit, definition, and what it needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from heartage_signal.analysis import Analysis
from heartage_signal.leads import INDEPENDENT_LEADS
from heartage_signal.trust import Condition

Values = Mapping[str, float | str]
"""A family's results by name. A string in place of a number is the reason for withholding it."""

Group = Literal["standard", "shape", "per_lead", "extended_hrv"]


@dataclass(frozen=True)
class Needs:
    seconds: float = 0
    fs: float = 0
    beats: int = 0  # in the average
    intervals: int = 0  # normal-to-normal
    leads: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()

    def out_of_reach(self, seconds: float, fs: float) -> str:
        """Why no recording of this length and rate could give the measure; empty if one could."""
        if seconds < self.seconds:
            return f"the analysed signal is shorter than {self.seconds:g} s"
        return f"the sampling rate is under {self.fs:g} Hz" if fs < self.fs else ""

    def unmet(self, analysis: Analysis) -> str:
        """Why this recording does not; empty if it does."""
        trust = analysis.trust
        for condition in self.conditions:
            if condition in trust.doubts:
                return trust.doubts[condition]
        if trust.lead_faults and (
            reasons := [trust.lead_faults[lead] for lead in self.leads if lead in trust.lead_faults]
        ):
            return " and ".join(dict.fromkeys(reasons))
        if analysis.average_beat.beats < self.beats:
            return f"fewer than {self.beats} beats could be averaged"
        if self.intervals and len(analysis.nn_series[1]) < self.intervals:
            return f"there are fewer than {self.intervals} intervals between normal beats"
        return ""


@dataclass(frozen=True)
class Measure:
    name: str
    label: str
    unit: str
    definition: str
    needs: Needs
    paper: str = ""  # its symbol in Ball et al. 2014


@dataclass(frozen=True, eq=False)
class Family:
    """Measures that are computed together. `compute` runs only if the needs of one of them are met."""

    title: str
    compute: Callable[[Analysis], Values]
    measures: tuple[Measure, ...]
    group: Group = "standard"


NOTHING = Needs()
QRST_SHAPE = Needs(leads=INDEPENDENT_LEADS, conditions=("proportions", "qrs", "t_wave"))
QRST_VOLTAGE = Needs(leads=INDEPENDENT_LEADS, conditions=("proportions", "scale", "qrs", "t_wave"))
LONG_S, LONG_BEATS = 60, 50
