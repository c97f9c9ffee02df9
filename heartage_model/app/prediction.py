"""Adding who each record belongs to, and their heart age, to a piece of a table."""

import re
from dataclasses import dataclass

import numpy as np

from heartage_model.age.columns import SEXES, People
from heartage_model.age.estimator import AGE_LIMITS, RESULTS, Estimates
from heartage_model.age.model import Model
from heartage_model.app.rows import NOTE_SEPARATOR, Columns, rounded, text_column
from heartage_model.app.subjects import CARRIED_COLUMNS, Subjects
from heartage_model.app.tables import UNREADABLE_AGE
from heartage_model.errors import InputError

NO_HEART_AGE = "no heart age: "
_OUR_NOTES = (NO_HEART_AGE, "the subjects table ", "the age given ", "the sex given ")
_EXPLANATION = re.compile(r"(years|percentile)_of_")


@dataclass(frozen=True, eq=False)
class Prediction:
    """Age and sex come from the options, else the subjects table, else the row itself."""

    model: Model | None  # None adds no heart age
    age: float | None = None
    sex: str | None = None
    subjects: Subjects | None = None
    explain: bool = False

    def __post_init__(self) -> None:
        if self.age is not None and not AGE_LIMITS[0] <= self.age <= AGE_LIMITS[1]:
            raise InputError(f"age must be from {AGE_LIMITS[0]:g} to {AGE_LIMITS[1]:g}, not {self.age:g}")
        if self.model:
            self.model.fitted_likelihood()

    def __call__(self, columns: Columns) -> Columns:
        """What an earlier prediction left in the columns is replaced."""
        columns = {
            name: values for name, values in columns.items() if name not in RESULTS and not _EXPLANATION.match(name)
        }
        notes = [
            [note for note in text.split(NOTE_SEPARATOR) if note and not note.startswith(_OUR_NOTES)]
            for text in columns["notes"]
        ]
        added = self._people(columns, notes)
        explanations: Columns = {}
        if self.model:
            estimates = Estimates(
                self.model, People(columns, added["age"], added["sex"]), list(columns["age_blocked_by"])
            )
            added |= {name: values.round(2) for name, values in estimates.results.items()}
            for row, reason in zip(notes, estimates.reasons, strict=True):
                row += [NO_HEART_AGE + reason] if reason else []
            if self.explain:
                explanations |= {f"years_of_{name}": years.round(6) for name, years in estimates.years().items()}
                explanations |= {
                    f"percentile_of_{name}": share.round(1) for name, share in estimates.percentiles().items()
                }
        columns["notes"] = text_column(map(NOTE_SEPARATOR.join, notes))
        names = list(columns)
        before = {name: columns[name] for name in names[: names.index("sex") + 1]}
        return before | added | {name: values for name, values in columns.items() if name not in added} | explanations

    def _people(self, columns: Columns, notes: list[list[str]]) -> Columns:
        people = {"age": columns["age"].astype(float), "sex": columns["sex"].copy()}
        if self.subjects:
            table = self.subjects.columns
            people |= {
                name: columns.get(name, text_column([""] * len(notes))).copy()
                for name in CARRIED_COLUMNS
                if name in table
            }
            for row, path in enumerate(columns["path"]):
                match = self.subjects.match(path or columns["record"][row])
                notes[row] += [match.note] if match.note else []
                for name in people.keys() & table.keys() if match.row is not None else ():
                    if (value := table[name][match.row]) == value and value != "":
                        people[name][row] = value
        if self.age is not None:
            people["age"][:] = self.age
        if self.sex is not None:
            people["sex"][:] = self.sex
        for row, (age, sex) in enumerate(zip(people["age"], people["sex"], strict=True)):
            if age < AGE_LIMITS[0] or age > AGE_LIMITS[1]:
                notes[row].append(
                    "the age given " + ("is no number" if age == UNREADABLE_AGE else f"({age:g}) is impossible")
                )
                people["age"][row] = np.nan
            if sex not in ("", *SEXES):
                notes[row].append("the sex given is not male or female")
                people["sex"][row] = ""
        return people | {"age": rounded(people["age"])}
