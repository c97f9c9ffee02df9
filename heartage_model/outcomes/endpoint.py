"""Major adverse cardiovascular events, as CARDINAL defines them."""

import pandas as pd

from heartage_model.errors import InputError
from heartage_model.variables import require_columns, spelling

DAYS_PER_YEAR = 365.25
EARLY_REVASCULARISATION_DAYS = 90  # until then, the examination itself may have led to it
_ALWAYS = ("stroke", "infarction", "myocardial infarction", "mi", "death")
_REVASCULARISATIONS = ("revascularisation", "revascularization", "pci", "cabg")


def mace(patients: pd.DataFrame, events: pd.DataFrame, *, limit_years: float = 10) -> pd.DataFrame:
    """`patients` with `time_years` and `event`: the first stroke, infarction, death or late revascularisation.

    `patients` has `patient`, `index_date` and `last_follow_up`; `events` has `patient`, `date` and `kind`. Events
    before the index date are history and do not count. One after the last follow-up does, as from a death registry.
    """
    require_columns(patients, ["patient", "index_date", "last_follow_up"])
    require_columns(events, ["patient", "date", "kind"])
    if patients.patient.duplicated().any():
        raise InputError("a patient has more than one index date")
    if strangers := int((~events.patient.isin(patients.patient)).sum()):
        raise InputError(f"{strangers} events belong to no patient in the table")
    kinds = events.kind.map(spelling)
    if unknown := set(kinds) - {*_ALWAYS, *_REVASCULARISATIONS}:
        raise InputError(f"{min(unknown)!r} is no kind of event; these are: {', '.join(_ALWAYS + _REVASCULARISATIONS)}")

    start = _dates(patients.index_date)
    followed_days = (_dates(patients.last_follow_up) - start).dt.days
    if (followed_days < 0).any():
        raise InputError(f"last_follow_up is before index_date in {(followed_days < 0).sum()} rows")
    days = (_dates(events.date) - start.set_axis(patients.patient).reindex(events.patient).to_numpy()).dt.days
    counts = (days >= 0) & (kinds.isin(_ALWAYS) | (days > EARLY_REVASCULARISATION_DAYS))
    first_days = patients.patient.map(days[counts].groupby(events.patient[counts].to_numpy()).min())
    years = first_days.fillna(followed_days) / DAYS_PER_YEAR
    return patients.assign(
        time_years=years.clip(upper=limit_years), event=(first_days.notna() & (years <= limit_years)).astype(int)
    )


def _dates(column: pd.Series) -> pd.Series:
    """Text must be year first: 01/02/2020 could be either of two days."""
    dates = pd.to_datetime(column.astype("string"), format="ISO8601", errors="coerce")
    if dates.isna().any():
        raise InputError(
            f"{column.name} is missing or not written as YYYY-MM-DD in row {column.index[dates.isna()][0]}"
        )
    return dates.dt.normalize()
