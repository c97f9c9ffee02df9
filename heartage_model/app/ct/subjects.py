"""A table whose rows belong to scans, and the list of patients that is kept beside an encoder."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from heartage_model.app.ct.names import NAMING_LEVELS, find_by_name, located
from heartage_model.app.inputs import PathLike
from heartage_model.app.output import write_table
from heartage_model.app.subjects import Match, RecordIndex, record_key
from heartage_model.app.tables import read_table
from heartage_model.outcomes.splits import patient_names
from heartage_signal.ct import ScanError


class ScanIndex(RecordIndex):
    """A row with a `path` belongs to that scan alone, as scans of different patients often share a name."""

    def __init__(self, table: pd.DataFrame, source: Path, scans: Iterable[str]) -> None:
        paths = table.path if "path" in table else [""] * len(table)
        keys = [_key(record, located(path, source)) for record, path in zip(table.record, paths, strict=True)]
        super().__init__(table.record, pd.Series(keys, table.index), source, scans)

    def match(self, path: str) -> Match:
        try:
            self._find(path)
        except ScanError as error:
            return Match(None, str(error))
        return super().match(path)

    def _row(self, path: str) -> int | None:
        with suppress(ScanError):
            return self._find(path)
        return None

    def _find(self, path: str) -> int | None:
        if (row := self._rows.get(os.path.realpath(path))) is not None:
            return row
        return find_by_name(path, lambda parts: self._rows.get(record_key("/".join(parts))), "subjects")


def _key(record: str, path: str) -> str:
    if os.path.exists(path):  # noqa: PTH110 - unlike Path's, it never raises
        return os.path.realpath(path)
    return "/".join(record_key(path or record).split("/")[-NAMING_LEVELS:])


def splits_file(model: PathLike) -> Path:
    """Apart from the weights, so that those can be shared without anyone's ID."""
    return Path(f"{model}.splits.csv")


def write_patient_splits(model: Path, rows: pd.DataFrame) -> None:
    if "patient" in rows:
        people = rows.drop_duplicates("patient")
        write_table(splits_file(model), {name: people[name].to_numpy(object) for name in ("patient", "split")})
    else:
        splits_file(model).unlink(missing_ok=True)


def read_patient_splits(model: PathLike) -> dict[str, str]:
    if not splits_file(model).exists():
        return {}
    table = read_table(splits_file(model), ["patient", "split"])
    return dict(zip(patient_names(table.patient), table.split, strict=True))
