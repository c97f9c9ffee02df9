"""A table of scans with their biomarkers, as `ct measure` writes it. No other column of it is looked at."""

import os
from pathlib import Path

import pandas as pd

from heartage_model.app.inputs import PathLike
from heartage_model.app.tables import read_table, with_numbers
from heartage_model.errors import InputError
from heartage_model.outcomes.splits import PATIENT_COLUMNS, patient_column
from heartage_signal.ct import BIOMARKERS
from heartage_signal.io.sheets import MISSING, tidy


def read_biomarkers(source: PathLike) -> pd.DataFrame:
    """`path` and the six biomarkers of the rows that have any, and `patient` where the table says who that is."""
    table = with_numbers(read_table(source, ["path"], [*BIOMARKERS, *PATIENT_COLUMNS]), BIOMARKERS, source)
    values = table.reindex(columns=list(BIOMARKERS)).astype(float)
    for name, column in values.items():
        if len(wrong := column[(column < 0) | (column == float("inf"))]):
            raise InputError(
                f"{source}: {name} is {wrong.iloc[0]:g} in line {wrong.index[0]}; leave unknown values empty"
            )
    usable = values.notna().any(axis=1) & (table.path != "")
    if not usable.any():
        raise InputError(f"{source}: no row has a path and any of {', '.join(BIOMARKERS)}")
    rows = values.assign(path=[_located(path, Path(source).parent) for path in table.path])
    if column := patient_column(table):
        names = table[column].map(tidy).str.casefold()
        rows["patient"] = names.mask(names.isin(MISSING), "")
    return rows[usable]


def _located(path: str, table_folder: Path) -> str:
    """A relative path starts in the working folder, else in the table's."""
    beside = table_folder / path
    return str(beside) if not os.path.lexists(path) and os.path.lexists(beside) else path
