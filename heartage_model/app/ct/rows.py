"""A table with a row for each scan, on the cohort runner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from heartage_model.app import summary
from heartage_model.app.ct.inputs import Scans
from heartage_model.app.ct.subjects import ScanIndex
from heartage_model.app.inputs import PathLike, file_digest
from heartage_model.app.output import OUTPUT_SUFFIXES, check_output
from heartage_model.app.rows import NOTE_SEPARATOR, Columns, describe_failure, printable, rounded, text_column
from heartage_model.app.run import announce_passed_over, deliver, progress_bar, say
from heartage_model.app.tables import as_typed, read_table
from heartage_model.app.workers import SCANS, cluster, run_in_order
from heartage_model.outcomes.splits import PATIENT_COLUMNS
from heartage_signal.ct import BIOMARKERS
from heartage_signal.io import record_name

Result = TypeVar("Result")
_TITLES = dict(zip(BIOMARKERS, ("heart ml", "aorta ml", "lung ml", "myoc. ml", "Ca mm3", "Agatston"), strict=True))


@dataclass(frozen=True)
class ScanRow:
    path: str
    status: str
    notes: tuple[str, ...]
    labels: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ScanTask(Generic[Result]):
    """Gives the result of its work on a scan, or else a failed row."""

    work: Callable[[str], Result]

    def __call__(self, path: str) -> Result | ScanRow:
        try:
            return self.work(path)
        except Exception as error:  # one bad scan never stops a cohort
            return self.failed(path, describe_failure(path, error))

    def failed(self, path: str, reason: str) -> ScanRow:
        return ScanRow(path, "failed", (reason,))

    def over(self, paths: Iterable[str], count: int, **workers: Any) -> Iterator[Result | ScanRow]:
        return chain.from_iterable(run_in_order(self, paths, count, pace=SCANS, **workers))


def with_progress(results: Iterable[Result], count: int) -> Iterator[Result]:
    """For runs that write no table: with a bar, and naming the scans that fail."""
    with progress_bar(count) as advance:
        for result in results:
            if isinstance(result, ScanRow):
                say(result.notes[0] if result.notes[0].startswith(result.path) else f"{result.path}: {result.notes[0]}")
            advance(1)
            yield result


class ScanTable(ABC):
    """Every column of the subjects table is carried along, so that outcomes stand beside what is measured."""

    labels: tuple[str, ...]  # the columns of text beside the notes
    shown_prefix = ""  # of the biomarkers' columns, which a terminal shows
    piece_rows = 1

    def __init__(self, scans: Scans, subjects: PathLike | None, numbers: Sequence[str]) -> None:
        self.scans, self.numbers, self._source = scans, numbers, None if subjects is None else Path(subjects)
        self._index, self._carried = None, {}
        if subjects is not None:
            table = read_table(subjects, ["record"], ["subject"])
            table, taken = table[table.record != ""], {"status", "notes", *self.labels, *numbers}
            self._index = ScanIndex(table, Path(subjects), scans)
            for name, column in table.drop(columns=["record", "path"], errors="ignore").items():
                values = column.to_numpy(object) if name in PATIENT_COLUMNS else as_typed(column)
                empty = np.array(["" if values.dtype == object else np.nan], values.dtype)
                self._carried[f"subjects_{name}" if name in taken else str(name)] = np.concatenate([values, empty])

    @abstractmethod
    def rows(self, paths: Iterable[str], count: int, **workers: Any) -> Iterator[ScanRow]: ...

    def frame(self, jobs: int | None, executor: Executor | None) -> pd.DataFrame:
        return pd.DataFrame(self._columns(list(self.rows(self.scans, self.scans.count, jobs=jobs, executor=executor))))

    def deliver(
        self, output: Path | None, settings: dict[str, Any], jobs: int | None, scheduler: str | None, resume: bool
    ) -> int:
        announce_passed_over(self.scans.passed_over)
        if output:
            check_output(output, OUTPUT_SUFFIXES, [self._source])
        if self._index and self._index.unmatched:
            say(f"{self._source}: {self._index.unmatched:,} of its rows match no scan")

        def pieces(skip: int) -> Iterator[tuple[Columns, int]]:
            with cluster(scheduler) as (executor, slots):
                paths = islice(self.scans, skip, None)
                rows = self.rows(paths, self.scans.count - skip, jobs=jobs or slots, executor=executor)
                while piece := list(islice(rows, self.piece_rows)):
                    yield self._columns(piece), len(piece)

        settings = settings | {"inputs": self.scans.digest, "subjects": file_digest(self._source)}
        return deliver(
            pieces, self.scans.count, output, settings, resume=resume, describe=partial(_describe, self.shown_prefix)
        )

    def _columns(self, rows: list[ScanRow]) -> Columns:
        matches = [self._index.match(row.path) for row in rows] if self._index else []
        places = [-1 if match.row is None else match.row for match in matches]
        notes = [[*row.notes, matches[number].note if matches else ""] for number, row in enumerate(rows)]
        values = rounded(np.array([[row.values.get(name, np.nan) for name in self.numbers] for row in rows]))
        return {
            "record": text_column(printable(record_name(Path(row.path).absolute())) for row in rows),
            "path": text_column(printable(row.path) for row in rows),
            "status": text_column(row.status for row in rows),
            "notes": text_column(printable(NOTE_SEPARATOR.join(filter(None, some))) for some in notes),
            **{name: text_column(printable(row.labels.get(name, "")) for row in rows) for name in self.labels},
            **{name: column[places] for name, column in self._carried.items()},
            **dict(zip(self.numbers, values.T, strict=True)),
        }


def _describe(prefix: str, columns: Columns, alone: bool, first: bool) -> str:
    lines = summary.record_lines(
        columns, {prefix + name: title for name, title in _TITLES.items()}, header=first, all_notes=alone
    )
    return lines + f"\nAdd -o TABLE for all {len(columns)} columns. {summary.DISCLAIMER}\n" * alone
