"""A table of scans with their biomarkers, as `ct measure` writes it. No other column of it is looked at."""

from pathlib import Path

import pandas as pd

from heartage_model.app.ct.names import located
from heartage_model.app.inputs import PathLike
from heartage_model.app.tables import read_table, with_numbers
from heartage_model.errors import InputError
from heartage_model.outcomes.splits import PATIENT_COLUMNS, patient_column, patient_names
from heartage_signal.ct import BIOMARKERS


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
    rows = values.assign(path=[located(path, Path(source)) for path in table.path])
    if column := patient_column(table):
        rows["patient"] = patient_names(table[column])
    return rows[usable]
