"""Splits by patient: one test set of 20%, and five fixed ways to part the rest into training (70%) and validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from heartage_model.errors import InputError
from heartage_model.outcomes.follow_up import Flags

PARTS, TEST_PARTS = 10, (3, 8)  # patients are dealt out to the parts like cards
VALIDATION_PARTS = (0, 2, 4, 6, 9)
MIN_PATIENTS_WITH_EVENTS = 2 * PARTS


@dataclass(frozen=True, eq=False)
class Fold:
    training: Flags
    validation: Flags
    test: Flags


def patient_folds(patients: Any, event: Flags, strata: Any = None, seed: int = 0) -> list[Fold]:
    """Stratified by whether a patient has any event, and by `strata`. The order of the rows does not matter."""
    rows = pd.DataFrame({"patient": patients, "event": event, "stratum": "" if strata is None else strata})
    people = rows.astype({"stratum": str}).groupby("patient").max()
    if (with_events := people.event.sum()) < MIN_PATIENTS_WITH_EVENTS:
        raise InputError(
            f"splitting needs {MIN_PATIENTS_WITH_EVENTS} patients with an event, and there are {with_events}"
        )
    dealt = people.sample(frac=1, random_state=seed).sort_values(["event", "stratum"], kind="stable")
    part = rows.patient.map(pd.Series(np.arange(len(dealt)) % PARTS, dealt.index)).to_numpy()
    test = np.isin(part, TEST_PARTS)
    return [Fold(~test & (part != held), part == held, test) for held in VALIDATION_PARTS]
