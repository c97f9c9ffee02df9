"""Reading a table's columns as numbers and as yes or no."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from heartage_model.age.columns import Floats
from heartage_model.errors import InputError

_ANSWERS = {"1": 1.0, "yes": 1.0, "y": 1.0, "true": 1.0, "0": 0.0, "no": 0.0, "n": 0.0, "false": 0.0}
_UNKNOWN = ("", "na", "n/a", "#n/a", "nan", "null", "unknown", "?", "-")


def require_columns(table: pd.DataFrame, names: Iterable[str]) -> None:
    if absent := [name for name in names if name not in table]:
        raise InputError(f"there is no column {absent[0]}; the columns are {', '.join(map(str, table.columns[:30]))}")


def as_numbers(column: pd.Series) -> Floats:
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(f"the column {column.name} holds text, where numbers are needed")
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def spelling(value: Any) -> str:
    """In one case and form; empty for the ways of writing that a value is unknown."""
    text = (
        ""
        if pd.isna(value)
        else unicodedata.normalize("NFKC", str(value)).strip().lower().removesuffix(".0").rstrip(".")
    )
    return "" if text in _UNKNOWN else text


def as_codes(column: pd.Series, code: Callable[[str], float | None], expected: str) -> Floats:
    """Each distinct spelling through `code`, which gives None for one that it does not know. NaN where unknown."""
    places, values = pd.factorize(column, use_na_sentinel=False)
    codes = [code(text) if (text := spelling(value)) else np.nan for value in values]
    if None in codes:
        place = codes.index(None)
        raise InputError(
            f"the column {column.name} holds {str(values[place])[:30]!r} "
            f"in row {column.index[places == place][0]}; expected {expected}"
        )
    return np.array(codes, float)[places]


def as_answers(column: pd.Series) -> Floats:
    return as_codes(column, _ANSWERS.get, "1 or 0, yes or no, true or false")
