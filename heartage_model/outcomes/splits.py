"""Splits by patient: one test set of 20%, and five fixed ways to part the rest into training (70%) and validation."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from heartage_model.errors import InputError
from heartage_model.outcomes.follow_up import Flags
from heartage_model.variables import spelling

PARTS, TEST_PARTS = 10, (3, 8)  # patients are dealt out to the parts like cards
VALIDATION_PARTS = (0, 2, 4, 6, 9)
MIN_PATIENTS_WITH_EVENTS = 2 * PARTS
PATIENT_COLUMNS = ("subject", "patient", "patient_id")
ENCODER_SPLIT, LEARNED_FROM = "encoder_split", ("training", "validation")  # a column of embeddings, and its values


@dataclass(frozen=True, eq=False)
class Fold:
    training: Flags
    validation: Flags
    test: Flags


def patient_names(column: pd.Series) -> pd.Series:
    """In one spelling, so that `P01` and `p01` are one patient; empty where unknown."""
    return column.astype(object).map(spelling)


def patient_column(table: Container[Any]) -> str | None:
    return next((name for name in PATIENT_COLUMNS if name in table), None)


def patient_folds(
    patients: Any, event: Flags | None, strata: Any = None, seed: int = 0, barred: Any = False
) -> list[Fold]:
    """Stratified by whether a patient has any event, and by `strata`. The order of the rows does not matter.

    A patient with a `barred` row stays out of the test set, which is smaller if too few are left.
    """
    rows = pd.DataFrame({"patient": patients, "event": False if event is None else event, "barred": barred})
    people = rows.assign(stratum="" if strata is None else strata).astype({"stratum": str}).groupby("patient").max()
    if event is not None and (with_events := people.event.sum()) < MIN_PATIENTS_WITH_EVENTS:
        raise InputError(
            f"splitting needs {MIN_PATIENTS_WITH_EVENTS} patients with an event, and there are {with_events}"
        )
    dealt = people.sample(frac=1, random_state=seed).sort_values(["event", "stratum"], kind="stable")
    parts = np.arange(len(dealt)) % PARTS
    if dealt.barred.any():
        parts = _around_barred(dealt.barred.to_numpy(), np.isin(parts, TEST_PARTS).sum())
        if dealt.event[parts == TEST_PARTS[0]].sum() < len(TEST_PARTS):
            raise InputError("too few patients with an event are left to test on: the encoder learned from the others")
    part = rows.patient.map(pd.Series(parts, dealt.index)).to_numpy()
    test = np.isin(part, TEST_PARTS)
    return [Fold(~test & (part != held), part == held, test) for held in VALIDATION_PARTS]


def _around_barred(barred: Flags, wanted: int) -> np.ndarray:
    """The test set is drawn evenly from those who are free, and everyone else is dealt out to the other parts."""
    free, parts = np.flatnonzero(~barred), np.full(len(barred), TEST_PARTS[0])
    tested = free[np.linspace(0, len(free), min(wanted, len(free)), endpoint=False).astype(int)]
    others = np.delete(np.arange(len(barred)), tested)
    parts[others] = np.resize(np.delete(np.arange(PARTS), TEST_PARTS), len(others))
    return parts
