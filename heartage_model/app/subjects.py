"""A table of subjects, and which of its rows belongs to which record."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from heartage_model.app.inputs import PathLike
from heartage_model.app.tables import parse_sexes, read_table, with_numbers
from heartage_model.errors import InputError
from heartage_signal.io import WFDB_SIGNAL_SUFFIXES, record_name
from heartage_signal.io.sheets import tidy

CARRIED_COLUMNS = ("subject", "group")  # `fit` and the cohort page need them


@dataclass(frozen=True)
class Match:
    row: int | None
    note: str = ""


class RecordIndex(ABC):
    """Rows under the `names` by which paths find them. A row belongs to one path at most."""

    def __init__(self, records: pd.Series, names: pd.Series, source: PathLike, paths: Iterable[str]) -> None:
        if len(repeats := names[names.duplicated(keep=False)]):
            first, second = repeats.index[repeats == repeats.iloc[0]][:2]
            raise InputError(f"{source}: lines {first} and {second} are both for the record {records[first]}")
        self._rows = dict(zip(names, range(len(names)), strict=True))
        self._claims = Counter(row for path in paths if (row := self._row(path)) is not None)

    @property
    def unmatched(self) -> int:
        """Rows that match no record."""
        return len(self._rows) - len(self._claims)

    def match(self, path: str) -> Match:
        if (row := self._row(path)) is None:
            return Match(None, "the subjects table has no row for it")
        if self._claims[row] > 1:
            return Match(
                None, "the subjects table has one row for several records of this name: give their paths there"
            )
        return Match(row)

    @abstractmethod
    def _row(self, path: str) -> int | None: ...


class Subjects(RecordIndex):
    """A row's `record` is a name, or the end of a path where names repeat. The longest match wins."""

    def __init__(self, source: PathLike, paths: Iterable[str], sex_codes: Mapping[str, str] | None = None) -> None:
        table = with_numbers(read_table(source, ["record"]), ["age"], source)
        for name in {"age", "sex"} - set(table):
            if similar := [other for other in table if name in other.replace("gender", "sex").split("_")]:
                raise InputError(
                    f"{source}: it has no column named {name}; rename {similar[0]} if that is meant, else remove it"
                )
        if not {"age", "sex", *CARRIED_COLUMNS} & set(table):
            raise InputError(f"{source}: it has no column named age or sex")
        table = table[table.record != ""]
        if "sex" in table:
            table = table.assign(sex=parse_sexes(table.sex, sex_codes, source))
        names = table.record.map(record_key)
        if "path" in table:
            names = names.where(~names.duplicated(keep=False) | (table.path == ""), table.path.map(record_key))
        super().__init__(table.record, names, source, paths)
        self.columns = {name: table[name].to_numpy() for name in ("age", "sex", *CARRIED_COLUMNS) if name in table}

    def _row(self, path: str) -> int | None:
        parts = record_key(path).split("/")
        return next(
            (self._rows[key] for first in range(len(parts)) if (key := "/".join(parts[first:])) in self._rows), None
        )


def record_key(path: str) -> str:
    """Without the extension, in one letter case, and with one kind of slash."""
    *folders, name = [
        part for part in tidy(path).casefold().replace("\\", "/").split("/") if part not in ("", ".")
    ] or [""]
    return "/".join([*folders, name[:-4] if name.endswith(WFDB_SIGNAL_SUFFIXES) else record_name(name)])
