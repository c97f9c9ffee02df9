"""Rows of cells as people and spreadsheets save them: any separator, titles above the header, decimal commas."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from heartage_signal.compiled import Floats
from heartage_signal.errors import SheetError
from heartage_signal.io.fields import check_size

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_SEARCH_ROWS = 100
MAX_COLUMNS = 2000
CHUNK_ROWS = 10_000
MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", ".", "?", "\N{EN DASH}", "\N{EM DASH}"])
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
DECIMAL_COMMA = r"[-+]?(?:(?:0|\d{4,}),\d+|\d+,(?:\d\d?|\d{4,}))"  # one that cannot separate thousands
# Marks that can only group thousands: spaces, apostrophes, and a comma or point before the other one.
_GROUPING = re.compile(r"(?<=\d)(?:[ ']|,(?=[\d,]+\.)|\.(?=[\d.]+,))(?=\d{3}\b)")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")

Row = tuple[int, list[str]]  # with its line number


@dataclass(frozen=True, eq=False)
class Chunk:
    """Successive rows, by column."""

    lines: tuple[int, ...]
    columns: list[tuple[str, ...]]

    def numbers(self, column: int, name: str, *, unreadable: float | None = None) -> Floats:
        def has_decimal_commas() -> bool:
            return any(re.fullmatch(DECIMAL_COMMA, cell.strip()) for cells in self.columns for cell in cells)

        return numbers(self.columns[column], self.lines, name, cache(has_decimal_commas), unreadable)


@dataclass(frozen=True, eq=False)
class Sheet:
    header: list[str]
    rows: Iterator[Row]

    def chunks(self) -> Iterator[Chunk]:
        """The rows below the header as columns, without empty rows and repeats of the header."""
        width = len(self.header)
        filled = (row for row in self.rows if "".join(row[1]).strip() and row[1] != self.header)
        while rows := list(islice(filled, CHUNK_ROWS)):
            for line, cells in rows:
                if len(cells) > width and "".join(cells[width:]).strip():
                    raise SheetError(f"line {line} has {len(cells)} cells, but the header has {width}")
            columns = list(zip_longest(*(cells[:width] for _, cells in rows), fillvalue=""))
            yield Chunk(tuple(line for line, _ in rows), columns + [("",) * len(rows)] * (width - len(columns)))


def tidy(cell: str) -> str:
    """For comparing: without the spaces, invisible marks and wide letters that typing and pasting leave."""
    return unicodedata.normalize("NFKC", cell.strip("\ufeff\u200b")).strip()


def find_header(rows: Iterable[Row], score: Callable[[list[str]], int]) -> tuple[int, Row | None]:
    """The best score among the first rows, and the first row that has it."""
    best: tuple[int, Row | None] = (0, None)
    for line, cells in islice(rows, HEADER_SEARCH_ROWS):
        if len(cells) > MAX_COLUMNS:
            raise SheetError(f"line {line} has more than {MAX_COLUMNS} cells")
        if (points := score(cells)) > best[0]:
            best = points, (line, cells)
    return best


def open_sheet(sources: Sequence[Callable[[], Iterator[Row]]], score: Callable[[list[str]], int]) -> Sheet | None:
    """Of several readings of a file, the one whose header scores highest; None if none scores."""
    found = [find_header(source(), score) for source in sources]
    best = max(range(len(found)), key=lambda number: found[number][0], default=None)
    if best is None or (header := found[best][1]) is None:
        return None
    return Sheet(header[1], (row for row in sources[best]() if row[0] > header[0]))


def text_readings(content: bytes) -> list[Callable[[], Iterator[Row]]]:
    """Delimited text as read with each separator."""
    import charset_normalizer

    decoded = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if decoded is None:
        raise SheetError("it is not text in UTF-8, UTF-16 or Windows-1252")
    text = str(decoded)

    def rows(separator: str) -> Iterator[Row]:
        reader = csv.reader((line[0] for line in _LINE.finditer(text)), delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                yield reader.line_num, cells
        except csv.Error as error:
            raise SheetError(f"line {reader.line_num} cannot be read: {error}") from error

    return [lambda separator=separator: rows(separator) for separator in SEPARATORS]  # type: ignore[misc]


def read_text(path: Path, limit_mib: int) -> list[Callable[[], Iterator[Row]]]:
    check_size(path, limit_mib)
    return text_readings(path.read_bytes())


def numbers(
    cells: Sequence[str],
    lines: Sequence[int],
    name: str,
    has_decimal_commas: Callable[[], bool],
    unreadable: float | None,
) -> Floats:
    """NaN where a cell is empty. A cell that is no number is an error, unless `unreadable` stands in for it."""
    try:
        return np.array([cell or "nan" for cell in cells], float)
    except ValueError:
        values: dict[str, float] = {}
    for line, cell in zip(lines, cells, strict=True):
        if cell in values:
            continue
        text = tidy(cell).replace("\N{MINUS SIGN}", "-")
        if _THOUSANDS.fullmatch(text) and not has_decimal_commas():
            raise SheetError(
                f"line {line}: {text} in {name} may have a decimal comma or a thousands separator; "
                "save the numbers with a decimal point and no separator"
            )
        try:
            values[cell] = np.nan if text.lower() in MISSING else float(_GROUPING.sub("", text).replace(",", "."))
        except ValueError:
            if unreadable is None:
                raise SheetError(f"line {line}: the value in {name} is not a plain number") from None
            values[cell] = unreadable
    return np.array([values[cell] for cell in cells])
