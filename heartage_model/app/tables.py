"""The one reader of users' tables: CSV, TSV, Excel, Parquet and JSON, as people save them."""

import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from heartage_model.app.cells import unescape_formula
from heartage_model.app.inputs import PathLike
from heartage_model.errors import InputError
from heartage_signal import RecordingError
from heartage_signal.io.fields import check_size, reading
from heartage_signal.io.sheets import MAX_COLUMNS, MISSING, Chunk, Row, open_sheet, read_text, tidy

MAX_TEXT_MIB = 2048  # a million rows of measures take about 1,200
MAX_JSON_MIB = 1024
MAX_EXCEL_MIB = 256  # unpacked
MAX_PARQUET_CELLS = 500_000_000
_EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", *_PARQUET_SUFFIXES, *_EXCEL_SUFFIXES)
_ALIASES = {
    "gender": "sex",
    "age_years": "age",
    "age_y": "age",
    "age_yrs": "age",
    "record_name": "record",
    "subject_id": "subject",
}
_YEARS = re.compile(r"\s*(y|yrs?|years?)\s*$", re.IGNORECASE)
# Unlike an empty cell, one that cannot be read must not let the recording's own age or sex stand in silently.
UNREADABLE_AGE, UNREADABLE_SEX = np.inf, "?"
_SEXES = {
    **dict.fromkeys(("m", "male", "man", "men"), "male"),
    **dict.fromkeys(("f", "w", "female", "woman", "women"), "female"),
}


def column_name(cell: str) -> str:
    """`Age (years)` and `AGE` are `age`."""
    name = re.sub(r"[\W_]+", "_", tidy(cell).lower()).strip("_")
    return _ALIASES.get(name, name)


def read_table(path: PathLike, required: Collection[str], numeric: Collection[str] = ()) -> pd.DataFrame:
    """A table indexed by line number. `numeric` columns and `age` hold floats, and every other one text."""
    path = Path(path)
    try:
        with reading("the table", quote=False):
            table = (
                _parquet(path, numeric) if path.suffix.lower() in _PARQUET_SUFFIXES else _sheet(path, required, numeric)
            )
    except RecordingError as error:
        raise InputError(f"{path}: {error}") from error
    if absent := [name for name in required if name not in table]:
        raise InputError(f"{path}: it has no column named {' or '.join(absent)}")
    return table


def parse_sexes(cells: pd.Series, codes: Mapping[str, str] | None, source: PathLike) -> pd.Series:
    """`male`, `female`, empty or unreadable. Databases disagree on what a number means, so those need `codes`."""
    spellings = {cell: tidy(cell).lower().removesuffix(".0").rstrip(".") for cell in cells.unique()}
    known = _SEXES | dict(codes or {})
    if not codes and (digits := sorted(text for text in spellings.values() if text.isdecimal())):
        raise InputError(
            f"{source}: sex is coded as numbers ({', '.join(digits[:4])}), which is ambiguous. "
            "Say what they mean, as in --sex-codes 0=male,1=female"
        )
    return cells.map({cell: known.get(text, UNREADABLE_SEX) if text else "" for cell, text in spellings.items()})


def parse_sex(text: str) -> str:
    if (sex := _SEXES.get(text.strip().lower())) is None:
        raise InputError(f"sex must be male or female, not {text!r}")
    return sex


def parse_sex_codes(codes: str | Mapping[Any, str] | None) -> dict[str, str] | None:
    """From `0=male,1=female` or a mapping."""
    if codes is None:
        return None
    pairs = [pair.split("=") for pair in codes.split(",")] if isinstance(codes, str) else list(map(list, codes.items()))
    if {len(pair) for pair in pairs} != {2}:
        raise InputError(f"sex codes are written as 0=male,1=female, not {codes!r}")
    return {str(code).strip().lower(): parse_sex(sex) for code, sex in pairs}


def _names(header: list[str]) -> dict[int, str]:
    """Column number to name, for the columns that have one."""
    names = {column: name for column, cell in enumerate(header) if (name := column_name(cell))}
    if len(set(names.values())) < len(names):
        repeated = pd.Series(names)
        raise RecordingError(f"more than one column is named {repeated[repeated.duplicated()].iloc[0]}")
    return names


def _column(name: str, chunk: Chunk, column: int, numeric: Collection[str]) -> Any:
    cells = chunk.columns[column]
    if name == "age":  # one that is no number costs its row the heart age, not the table its use
        return Chunk(chunk.lines, [tuple(_YEARS.sub("", cell) for cell in cells)]).numbers(
            0, name, unreadable=UNREADABLE_AGE
        )
    if name in numeric:
        return chunk.numbers(column, name)
    texts = (unescape_formula(cell.strip()) for cell in cells)
    return pd.array(["" if name != "record" and text.lower() in MISSING else text for text in texts], dtype="str")


def _sheet(path: Path, required: Collection[str], numeric: Collection[str]) -> pd.DataFrame:
    suffix = path.suffix.lower()
    readings = (
        _worksheets(path)
        if suffix in _EXCEL_SUFFIXES
        else _json(path)
        if suffix == ".json"
        else read_text(path, MAX_TEXT_MIB)
    )
    known = {*required, *numeric, "age", "sex", "path"}

    def score(cells: list[str]) -> int:
        names = set(map(column_name, cells))
        return len(names & known) + len(known) * names.issuperset(required)

    if (sheet := open_sheet(readings, score)) is None:
        raise RecordingError(f"no row near its top names the columns {', '.join(required) or 'of any measure'}")
    names = _names(sheet.header)
    chunks = [
        pd.DataFrame(
            {name: _column(name, chunk, c, numeric) for c, name in names.items()},
            list(chunk.lines),
        )
        for chunk in sheet.chunks()
    ]
    if not chunks:
        raise RecordingError("it has a header but no rows")
    return pd.concat(chunks)


def _worksheets(path: Path) -> list[Callable[[], Iterator[Row]]]:
    from python_calamine import CalamineWorkbook

    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_EXCEL_MIB << 20:
        raise RecordingError(f"unpacked, it is larger than the limit of {MAX_EXCEL_MIB} MiB; save it as CSV")
    with CalamineWorkbook.from_path(path) as book:
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        ]
    return [lambda rows=rows: ((line, list(map(_text, row))) for line, row in enumerate(rows, 1)) for rows in sheets]  # type: ignore[misc]


def _json(path: Path) -> list[Callable[[], Iterator[Row]]]:
    """A list of flat objects, as the commands write."""
    check_size(path, MAX_JSON_MIB)
    objects = msgspec.json.decode(path.read_bytes(), type=list[dict[str, str | float | bool | None]])
    header = list({name: None for one in objects for name in one})
    return [lambda: enumerate(chain([header], ([_text(one.get(name)) for name in header] for one in objects)), 1)]


def _text(value: Any) -> str:
    """Spreadsheets hold every number as a float, also the record named 100."""
    return (
        ""
        if value is None or value != value
        else str(int(value) if isinstance(value, float) and value.is_integer() else value)
    )


def _parquet(path: Path, numeric: Collection[str]) -> pd.DataFrame:
    import pyarrow.parquet

    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        if (
            file.metadata.num_columns > MAX_COLUMNS
            or file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS
        ):
            raise RecordingError(f"it has more than {MAX_COLUMNS} columns or {MAX_PARQUET_CELLS:,} cells")
        table = file.read()
    if not len(table):
        raise RecordingError("it has no rows")
    lines, columns = tuple(range(1, len(table) + 1)), {}
    for number, name in _names(table.column_names).items():
        column = table.column(number)
        if (name in numeric or name == "age") and pyarrow.types.is_floating(column.type):
            columns[name] = column.to_numpy().astype(float)
        else:
            columns[name] = _column(name, Chunk(lines, [tuple(map(_text, column.to_pylist()))]), 0, numeric)
    return pd.DataFrame(columns, list(lines))
