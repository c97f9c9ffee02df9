"""A table of measures with subject, age, sex and group, sorted into the sets that fitting needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heartage_model.age.columns import SEXES, People
from heartage_model.age.estimator import AGE_LIMITS, YOUNGEST_AGE
from heartage_model.errors import InputError

COLUMNS = ("subject", "age", "sex", "group")
HEALTHY, DISEASED = "healthy", "diseased"
TEST_EVERY = 4
MAX_REPEAT_YEARS = 1.0  # further apart, the heart itself may have aged


@dataclass(frozen=True, eq=False)
class Study:
    """`rows` are the usable recordings; `first` marks each subject's first, `test` the held-out healthy ones."""

    rows: pd.DataFrame
    left_out: dict[str, int]  # recordings, by reason

    def people(self, chosen: pd.Series | NDArray[np.int64]) -> People:
        return as_people(self.rows.loc[chosen])

    def only(self, chosen: pd.Series) -> "Study":
        return Study(self.rows[chosen], self.left_out)

    @property
    def healthy(self) -> pd.Series:
        """The healthy subjects' recordings that fitting may see."""
        return (self.rows.group == HEALTHY) & ~self.rows.test

    @property
    def diseased(self) -> pd.Series:
        return self.rows.group == DISEASED

    def repeats(self, max_years: float = MAX_REPEAT_YEARS) -> tuple[People, People]:
        """The earlier and the later recording of each pair of successive ones of a healthy subject."""
        rows = self.rows[self.healthy].sort_values("age", kind="stable")
        previous = rows[["subject", "age"]].assign(row=rows.index).groupby("subject").shift()
        paired = (rows.age - previous.age) <= max_years
        return self.people(previous.row[paired].to_numpy(np.int64)), self.people(rows.index[paired].to_numpy())


def as_people(rows: pd.DataFrame) -> People:
    numbers = rows.select_dtypes("number")
    measures = dict(zip(numbers.columns, numbers.to_numpy(float, na_value=np.nan).T, strict=True))
    return People(measures, rows.age.to_numpy(float), rows.sex.to_numpy(object))


def prepare_study(table: pd.DataFrame, required: list[str], *, hold_out: bool) -> Study:
    """Keep the adults with all `required` measures; hold out every fourth healthy subject in order of age."""
    if absent := [name for name in (*COLUMNS, *required) if name not in table]:
        raise InputError(f"the table lacks the column{'s' * (len(absent) > 1)} {', '.join(absent)}")
    if words := [name for name in ("age", *required) if not pd.api.types.is_numeric_dtype(table[name])]:
        raise InputError(f"the column {words[0]} holds text, where numbers are needed")
    text = {
        name: table[name].astype("string").fillna("").str.normalize("NFKC").str.strip(" .")
        for name in ("subject", "sex", "group")
    }
    rows = table.assign(subject=text["subject"], sex=text["sex"].str.lower(), group=text["group"].str.lower())
    rows = rows.reset_index(drop=True)
    blocks = rows.get("age_blocked_by", pd.Series("", rows.index)).astype("string").fillna("")
    lacking = ~np.isfinite(rows[required].astype(float))
    left_out, usable = {}, pd.Series(True, rows.index)
    for reason, faulty in {
        "no subject or group": (rows.subject == "") | (rows.group == ""),
        "a copy of an earlier row": rows.duplicated(["subject", "group", *required]) & bool(required),
        "sex is not male or female": ~rows.sex.isin(SEXES),
        f"age unknown or under {YOUNGEST_AGE:g}": ~rows.age.between(YOUNGEST_AGE, AGE_LIMITS[1]),
        "no heart age may be given (age_blocked_by)": blocks != "",
        f"a measure is withheld (most often {lacking.sum().idxmax() if required else ''})": lacking.any(axis=1),
    }.items():
        if count := int((usable & faulty).sum()):
            left_out[reason] = count
        usable &= ~faulty.astype(bool)
    rows = rows[usable].copy()
    first = ~rows.duplicated(["subject", "group"])
    by_age = rows[first & (rows.group == HEALTHY)].sort_values("age", kind="stable").subject
    held_out = by_age.iloc[TEST_EVERY - 1 :: TEST_EVERY] if hold_out else []
    return Study(rows.assign(first=first, test=rows.subject.isin(held_out) & (rows.group == HEALTHY)), left_out)


def require(study: Study, found: int, needed: int, what: str) -> None:
    if found < needed:
        losses = "".join(f"; {count} recordings were left out: {reason}" for reason, count in study.left_out.items())
        labels = ", ".join(study.rows.group.unique()[:8])
        groups = f"; its groups are: {labels}" if labels and not {HEALTHY, DISEASED} <= set(study.rows.group) else ""
        raise InputError(f"fitting needs at least {needed} {what}, and the table has {found}{groups}{losses}")
