"""Times to an event or to censoring, and the labels that they give at a horizon."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heartage_model.age.columns import Floats
from heartage_model.errors import InputError
from heartage_model.variables import as_answers, as_numbers

Flags = NDArray[np.bool_]
Convention = Literal["with_fu", "ignore_fu"]
CONVENTIONS: tuple[Convention, ...] = ("with_fu", "ignore_fu")


class UndefinedError(InputError):
    """A statistic that these rows cannot give."""


@dataclass(frozen=True, eq=False)
class FollowUp:
    time: Floats
    event: Flags

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Any) -> "FollowUp":
        return FollowUp(self.time[rows], self.event[rows])

    def censored_at(self, limit: float | None) -> "FollowUp":
        return self if limit is None else FollowUp(np.minimum(self.time, limit), self.event & (self.time <= limit))

    def labels(self, horizon: float, convention: Convention) -> tuple[Flags, Flags]:
        """The rows that count, and for those, whether the event came by the horizon.

        `with_fu` counts those who had it or were followed that long; `ignore_fu` takes everyone else as event-free.
        """
        positive = self.event & (self.time <= horizon)
        counted = positive | (self.time >= horizon) | (convention == "ignore_fu")
        if not positive.any() or positive[counted].all():
            raise UndefinedError(
                "nobody was followed that long without an event" if positive.any() else "there is no event by then"
            )
        return counted, positive[counted]


def read_follow_up(
    table: pd.DataFrame, time: str, event: str, usable: Flags, censor_at: float | None
) -> tuple[FollowUp, Flags]:
    """The follow-up of the `usable` rows that have one, and which rows those are."""
    times, events = as_numbers(table[time]), as_answers(table[event])
    if (times < 0).any():
        raise InputError(f"{time} is negative in {(times < 0).sum()} rows, first in row {table.index[times < 0][0]}")
    rows = usable & np.isfinite(times) & np.isfinite(events)
    if not rows.any():
        raise InputError("no row has all of the columns asked for")
    follow_up = FollowUp(times[rows], events[rows] == 1).censored_at(censor_at)
    if not follow_up.event.any():
        raise InputError(f"there are no events: {event} is never 1 in the {rows.sum()} usable rows")
    return follow_up, rows


def check_horizons(horizons: list[float], censor_at: float | None) -> None:
    for horizon in [*horizons, *([] if censor_at is None else [censor_at])]:
        if not 0 < horizon < np.inf:
            raise InputError(f"a horizon must be a positive time, not {horizon:g}")
    if censor_at is not None and max(horizons, default=0) > censor_at:
        raise InputError(f"the horizon {max(horizons):g} lies after the censoring at {censor_at:g}")
