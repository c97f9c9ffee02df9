"""Writing a table piece by piece, so that an interrupted run can go on and an earlier output survives a failed one."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from heartage_model.app.cells import escape_formula, unescape_formula
from heartage_model.app.inputs import PathLike
from heartage_model.app.rows import Columns
from heartage_model.errors import InputError

OUTPUT_SUFFIXES = (".csv", ".parquet", ".json")
PIECE_ROWS = 50_000
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def check_output(path: Path, suffixes: tuple[str, ...], inputs: Iterable[PathLike | None]) -> None:
    """Refuse now what would fail, or destroy an input, after the work is done."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the output's name must end in {' or '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"{path}: the output is a folder")
    if path.exists() and any(one and Path(one).exists() and path.samefile(one) for one in inputs):
        raise InputError(f"{path}: the output is also an input; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: its folder is not writable")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` only once it is whole."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(output: Path, text: str) -> None:
    with replacing(output) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def write_json(output: Path, content: Any) -> None:
    write_text(output, json.dumps(content, indent=1, allow_nan=False))


def csv_text(columns: Columns, *, header: bool) -> str:
    """Numbers in the fewest digits that give them back exactly."""
    cells = [
        _quoted(values) if values.dtype == object else pa.array(values, from_pandas=True).cast(pa.string())
        for values in columns.values()
    ]
    lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace").to_pylist()
    return "\n".join([*[",".join(_quoted(np.array(list(columns), object)).to_pylist())] * header, *lines, ""])


def _quoted(texts: NDArray[Any]) -> Any:
    distinct = pa.array(texts, pa.string()).dictionary_encode()
    cells = map(escape_formula, distinct.dictionary.to_pylist())
    quoted = ['"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell for cell in cells]
    return pa.array(quoted, pa.string()).take(distinct.indices)


def write_table(path: Path, columns: Columns) -> None:
    """A table that is already whole."""
    rows = len(next(iter(columns.values())))
    pieces = (
        {name: values[start : start + PIECE_ROWS] for name, values in columns.items()}
        for start in range(0, rows, PIECE_ROWS)
    )
    with replacing(path) as draft:
        if path.suffix.lower() == ".csv":
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(csv_text(piece, header=not number) for number, piece in enumerate(pieces))
        else:
            _write_typed(
                (
                    pa.table({name: pa.array(values, from_pandas=True) for name, values in piece.items()})
                    for piece in pieces
                ),
                draft,
            )


class TableFile:
    """Rows go to `OUTPUT.partial`; after each piece, a line in `OUTPUT.progress` says how far that file is sound."""

    def __init__(self, path: Path, settings: dict[str, Any], *, resume: bool) -> None:
        self.path, self.records = path, 0
        self.tally: Counter[str] = Counter()
        self._rows, self._progress = (path.with_name(f"{path.name}.{suffix}") for suffix in ("partial", "progress"))
        self._kinds: dict[str, str] = {}
        self._size = 0
        settings = json.loads(json.dumps(settings))
        earlier, checkpoints = self._read_progress()
        if checkpoints and not resume:
            raise InputError(f"{path}: an unfinished run is there. Finish it with --resume, or delete {self._progress}")
        if checkpoints and earlier != settings:
            changed = ", ".join(name for name in settings | earlier if earlier.get(name) != settings.get(name))
            raise InputError(f"{path}: cannot resume, as these differ from the unfinished run's: {changed}")
        for checkpoint in checkpoints:
            self._count(checkpoint)
        with replacing(self._progress) as draft:  # without a last line that was cut off
            draft.write_text("".join(json.dumps(line) + "\n" for line in [settings, *checkpoints]), encoding="utf-8")
        with self._rows.open("ab") as rows:
            rows.truncate(self._size)

    def append(self, columns: Columns, records: int, tally: Counter[str]) -> None:
        with self._rows.open("ab") as rows:
            rows.write(csv_text(columns, header=not self._size).encode())
            checkpoint: dict[str, Any] = {"records": records, "size": rows.tell(), "tally": tally}
        if not self._kinds:
            checkpoint["kinds"] = {name: values.dtype.kind for name, values in columns.items()}
        with self._progress.open("a", encoding="utf-8") as progress:
            progress.write(json.dumps(checkpoint) + "\n")
        self._count(checkpoint)

    def finish(self) -> None:
        if self.path.suffix.lower() == ".csv":
            self._rows.replace(self.path)
        else:
            with replacing(self.path) as draft:
                _write_typed(self._read_back(), draft)
        self.discard()

    def discard(self) -> None:
        self._progress.unlink(missing_ok=True)
        self._rows.unlink(missing_ok=True)

    def _count(self, checkpoint: dict[str, Any]) -> None:
        self.records, self._size = self.records + checkpoint["records"], checkpoint["size"]
        self._kinds = checkpoint.get("kinds", self._kinds)
        self.tally.update(checkpoint["tally"])

    def _read_progress(self) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """The settings, and the checkpoints whose rows did reach the disk."""
        if not (self._progress.exists() and self._rows.exists()):
            return {}, []
        try:
            settings, *checkpoints = map(json.loads, self._progress.read_bytes().split(b"\n")[:-1])
            size = self._rows.stat().st_size
            return dict(settings), [checkpoint for checkpoint in checkpoints if checkpoint["size"] <= size]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self._progress}: the record of an unfinished run is damaged; delete it to start anew"
            ) from error

    def _read_back(self) -> Iterator[Any]:
        import pyarrow.csv

        types = {
            name: {"O": pa.string(), "f": pa.float64(), "i": pa.int64()}[kind] for name, kind in self._kinds.items()
        }
        with self._rows.open("rb") as rows:
            for batch in pyarrow.csv.open_csv(
                rows,
                read_options=pyarrow.csv.ReadOptions(block_size=4 << 20, use_threads=False),
                parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
                convert_options=pyarrow.csv.ConvertOptions(column_types=types),
            ):
                yield pa.table(
                    {
                        name: pa.array(map(unescape_formula, values.to_pylist()), pa.string())
                        if self._kinds[name] == "O"
                        else values
                        for name, values in zip(batch.schema.names, batch.columns, strict=True)
                    }
                )


def _write_typed(tables: Iterator[Any], path: Path) -> None:
    (_write_json_rows if path.suffix.lower() == ".json" else _write_parquet)(tables, path)


def _write_parquet(tables: Iterator[Any], path: Path) -> None:
    import pyarrow.parquet

    first = next(tables)
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_json_rows(tables: Iterator[Any], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        separator = "[\n"
        for table in tables:
            for row in table.to_pylist():
                known = {name: None if value in (np.inf, -np.inf) else value for name, value in row.items()}
                file.write(separator + json.dumps(known, ensure_ascii=False, allow_nan=False))
                separator = ",\n"
        file.write("\n]\n")
