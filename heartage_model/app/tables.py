"""The one reader of users' tables: CSV, TSV, Excel, Parquet and JSON, as people save them."""

import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from heartage_model.app.cells import unescape_formula
from heartage_model.app.inputs import PathLike
from heartage_model.errors import InputError
from heartage_signal import RecordingError
from heartage_signal.io.fields import check_size, reading
from heartage_signal.io.sheets import DECIMAL_COMMA, MAX_COLUMNS, MISSING, Row, numbers, open_sheet, read_text, tidy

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
_YEARS = r"(?i)\s*(y|yrs?|years?)$"
_LABELS = ("sex", "subject", "group", "status", "notes", "age_blocked_by")
_Cells = tuple[
    list[str], list[Any], pd.Index
]  # the header, an Arrow array of text for each column, and the line numbers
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


def read_table(path: PathLike, required: Collection[str], known: Collection[str] = ()) -> pd.DataFrame:
    """Every cell as text, indexed by line number, with the header as written in `attrs["headers"]`.

    The header is the row that best names the `required` and `known` columns.
    """
    path = Path(path)
    try:
        with reading("the table", quote=False):
            is_parquet = path.suffix.lower() in _PARQUET_SUFFIXES
            header, cells, lines = _parquet(path) if is_parquet else _sheet(path, required, known)
            if not len(lines):
                raise RecordingError("it has a header but no rows")
            table = _frame(header, cells, lines)
    except RecordingError as error:
        raise InputError(f"{path}: {error}") from error
    if absent := [name for name in required if name not in table]:
        raise InputError(f"{path}: it has no column named {' or '.join(absent)}")
    return table


def with_numbers(table: pd.DataFrame, names: Collection[str], source: PathLike) -> pd.DataFrame:
    """The table with those of these columns that it has as floats, and NA or the like emptied in labels."""
    columns = dict(table.items())
    has_decimal_commas = cache(lambda: any(column.str.fullmatch(DECIMAL_COMMA).any() for _, column in table.items()))
    for name in columns.keys() & set(names):
        try:
            columns[name] = pc.cast(pa.array(table[name].replace("", None)), pa.float64()).to_numpy(
                zero_copy_only=False
            )
        except pa.ArrowInvalid:
            # An age that is no number costs its row the result, not the table its use.
            cells = table[name].str.replace(_YEARS, "", regex=True) if name == "age" else table[name]
            try:
                unreadable = UNREADABLE_AGE if name == "age" else None
                columns[name] = numbers(cells.tolist(), table.index.tolist(), name, has_decimal_commas, unreadable)
            except RecordingError as error:
                raise InputError(f"{source}: {error}") from error
    for name in columns.keys() & set(_LABELS) - set(names):
        columns[name] = table[name].mask(table[name].str.lower().isin(MISSING - {"none"}), "")
    return pd.DataFrame(columns, table.index)


def as_typed(column: pd.Series) -> np.ndarray:
    """Numbers where that loses nothing, so that `00123`, long IDs and codes such as 1.1 and 1.10 stay text."""
    if column.str.fullmatch(r"-?(?:0|[1-9]\d{0,9})(?:\.\d+)?(?:e-\d+)?|").all():
        given = column.replace("", None)
        values = given.astype("float64[pyarrow]")
        if values.nunique() == given.nunique():
            return values.to_numpy(float, na_value=np.nan)
    return column.to_numpy(object)


def parse_sexes(cells: pd.Series, codes: Mapping[str, str] | None, source: PathLike) -> pd.Series:
    """`male`, `female`, empty or unreadable. Databases disagree on what a number means, so those need `codes`."""
    spellings = {cell: tidy(cell).lower().removesuffix(".0").rstrip(".") for cell in cells.unique()}
    known = _SEXES | dict(codes or {})
    if not codes and (digits := sorted(text for text in spellings.values() if text.isdecimal())):
        raise InputError(
            f"{source}: sex is coded as numbers ({', '.join(digits[:4])}), which is ambiguous. "
            "Say what they mean, as in --sex-codes 0=male,1=female"
        )
    return cells.map(
        {cell: "" if text in MISSING else known.get(text, UNREADABLE_SEX) for cell, text in spellings.items()}
    )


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


def _frame(header: list[str], cells: list[Any], lines: Any) -> pd.DataFrame:
    columns, headers = {}, {}
    for number, (title, texts) in enumerate(zip(header, cells, strict=True), 1):
        column = pd.Series(pd.array(pc.utf8_trim_whitespace(texts), dtype="str"), lines)
        if not (name := column_name(title)) and not (column != "").any():
            continue
        if (name := name or f"column_{number}") in columns:
            raise RecordingError(f"more than one column is named {name}")
        escaped = column.str.startswith("'").any()
        columns[name], headers[name] = (
            column.map(unescape_formula) if escaped else column,
            unescape_formula(title.strip()) or name,
        )
    table = pd.DataFrame(columns)
    table.attrs["headers"] = headers
    return table


def _sheet(path: Path, required: Collection[str], known: Collection[str]) -> _Cells:
    if path.suffix.lower() in _EXCEL_SUFFIXES:
        readings = _worksheets(path)
    else:
        readings = _json(path) if path.suffix.lower() == ".json" else read_text(path, MAX_TEXT_MIB)
    expected = {*required, *known, "age", "sex", "path"}

    def score(cells: list[str]) -> int:
        names = set(map(column_name, cells))
        return len(names & expected) + len(expected) * bool(required and names.issuperset(required))

    if (sheet := open_sheet(readings, score)) is None:
        raise RecordingError(f"no row near its top names the columns {', '.join(required or list(known)[:3])}")
    lines: list[int] = []
    pieces: list[list[Any]] = [[] for _ in sheet.header]
    for chunk in sheet.chunks():
        lines += chunk.lines
        for piece, texts in zip(pieces, chunk.columns, strict=True):
            piece.append(pa.array(texts, pa.large_string()))
    return sheet.header, [pa.chunked_array(piece, pa.large_string()) for piece in pieces], pd.Index(lines)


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


def _parquet(path: Path) -> _Cells:
    import pyarrow.parquet

    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        width, length = file.metadata.num_columns, file.metadata.num_rows
        if width > MAX_COLUMNS or width * length > MAX_PARQUET_CELLS:
            raise RecordingError(f"it has more than {MAX_COLUMNS} columns or {MAX_PARQUET_CELLS:,} cells")
        table = file.read()
    if nested := [field.name for field in table.schema if pa.types.is_nested(field.type)]:
        raise RecordingError(f"the column {nested[0]} holds lists or records; a column for each value is needed")
    cells = [column.cast(pa.large_string()).fill_null("") for column in table.columns]
    return table.column_names, cells, pd.RangeIndex(1, length + 1)
