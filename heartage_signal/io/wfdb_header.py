"""WFDB headers: parsed by wfdb, after the checks and repairs that it lacks."""

import codecs
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import wfdb

from heartage_signal.errors import RecordingError
from heartage_signal.io.fields import parse_sex, plausible_age, reading
from heartage_signal.recording import Sex

MAX_HEADER_BYTES = 2**20  # a header of 10,000 segments takes a fifth of this

_RECORD_LINE = re.compile(r"^[ \t]*[^#\s][^\r\n]*", re.MULTILINE)
_PLAIN_NAME = re.compile(r"[-\w]+(/\d+)?", re.ASCII)
_PLAIN_START = re.compile(r"([\d:.]+( \d\d?/\d\d?/\d{4})?)?")
_AGE = re.compile(r"^\W*age\W*?[:=]\s*(\d+(?:[.,]\d+)?)\s*(?:y\w*)?\s*(?:$|<)", re.IGNORECASE | re.MULTILINE)
_SEX = re.compile(r"(?:^|<)\W*(?:sex|gender)\W*?[:=][ \t]*(\w+)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Header:
    path: Path
    fields: Any  # wfdb's SingleSegmentHeader or MultiSegmentHeader
    repaired: str | None  # the text to give wfdb, where it would refuse the file's own

    @property
    def age(self) -> float | None:
        found = _AGE.search("\n".join(self.fields.comments))
        return plausible_age(float(found[1].replace(",", "."))) if found else None

    @property
    def sex(self) -> Sex | None:
        found = _SEX.search("\n".join(self.fields.comments))
        return parse_sex(found[1]) if found else None

    def beside(self, name: str) -> Path:
        """The file that the header names, which must lie in or under the header's folder."""
        parts = PureWindowsPath(name)  # reads both kinds of slash, and drives
        if parts.anchor or ".." in parts.parts or ":" in name:
            raise RecordingError(f"the header names {name[:80]!r}, which is outside its folder")
        return self.path.parent / name

    @contextmanager
    def readable(self, files: list[str]) -> Iterator[Path]:
        """A path at which wfdb can read this record: its own, or a repaired header linked to the same files."""
        if self.repaired is None:
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            for name in set(files):
                link = Path(folder, name)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(self.beside(name).absolute())
            copy = Path(folder, "repaired-record.hea")
            copy.write_text(self.repaired, encoding="utf-8", errors="surrogateescape")
            yield copy


def read_header(path: Path) -> Header:
    with reading(f"the header {path.name}"):
        with path.open("rb") as file:
            content = file.read(MAX_HEADER_BYTES + 1)
        if len(content) > MAX_HEADER_BYTES:
            raise RecordingError(f"the header is larger than the limit of {MAX_HEADER_BYTES >> 20} MiB")
        text = content.decode("utf-8-sig", "surrogateescape")  # other bytes reach wfdb unchanged
        # wfdb takes a byte-order mark for part of the name, and `::` in a path for a chain of URLs.
        misread = content.startswith(codecs.BOM_UTF8) or "::" in str(path.absolute())
        draft = Header(path, None, _repair(text) or (text if misread else None))
        with draft.readable([]) as readable:
            return Header(path, wfdb.read_header(readable), draft.repaired)


def _repair(text: str) -> str | None:
    """The text with a plain record name and no start time, if those fields, which we never use, are irregular."""
    line = _RECORD_LINE.search(text)
    if line is None:
        raise RecordingError("the header is empty")
    name, *fields = line[0].split()
    if name.startswith("{"):  # wfdb's JSON form
        return None
    if not fields or not fields[0].isdecimal():
        raise RecordingError("not a WFDB header: its first line does not give a record name and a number of signals")
    if len(fields) < 2:
        raise RecordingError("the header gives no sampling rate")
    if _PLAIN_NAME.fullmatch(name) and _PLAIN_START.fullmatch(" ".join(fields[3:])):
        return None
    # `name/3` heads a list of three segments, but `folder/100` is a record in a folder.
    following = _RECORD_LINE.search(text, line.end())
    segments = re.search(r"/\d+$", name) if following and len(following[0].split()) == 2 else None
    return f"{text[: line.start()]}record{segments[0] if segments else ''} {' '.join(fields[:3])}{text[line.end() :]}"
