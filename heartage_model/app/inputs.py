"""The recordings that the user's paths stand for, in a stable order."""

import hashlib
import json
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from heartage_model.errors import InputError
from heartage_signal import RecordingError
from heartage_signal.io import is_recording, main_file
from heartage_signal.io.wfdb_header import read_header

PathLike = str | os.PathLike[str]
MAX_DEPTH = 64  # folders within folders


class PathList(ABC):
    """The list is made once and kept on disk, so that a million paths take no memory."""

    def __init__(self, paths: PathLike | Iterable[PathLike], noun: str, hint: str = "") -> None:
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        self.count = self.passed_over = 0
        self._spool, digest = tempfile.SpooledTemporaryFile(2**20), hashlib.sha256()  # noqa: SIM115
        named = list(
            dict.fromkeys(str(main_file(path)) if not Path(path).is_dir() else str(Path(path)) for path in given)
        )
        if named and not any(map(os.path.lexists, named)):  # a slip of the keyboard must not replace an earlier output
            raise InputError(f"{named[0]}: no such file or folder")
        for path in named:
            for found in self._walk(path, ()) if Path(path).is_dir() else [path]:
                line = json.dumps(found).encode() + b"\n"
                self._spool.write(line)
                digest.update(line)
                self.count += 1
        self.digest = digest.hexdigest()
        if not self.count:
            self._spool.close()
            among = f" among {self.passed_over} files{hint}" if self.passed_over else ""
            raise InputError(f"{', '.join(named) or 'the empty list of paths'}: no {noun} found{among}")

    def __iter__(self) -> Iterator[str]:
        self._spool.seek(0)
        return map(json.loads, self._spool)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def _walk(self, folder: str, ancestors: tuple[Path, ...]) -> Iterator[str]:
        if (real := Path(folder).resolve()) in ancestors:  # a link back up
            return
        if len(ancestors) > MAX_DEPTH:
            raise InputError(f"{folder}: folders nest deeper than {MAX_DEPTH}")
        try:
            with os.scandir(folder) as entries:
                kinds = {entry.name: _kind(entry) for entry in entries if not entry.name.startswith(".")}
        except OSError:
            yield folder  # reading it fails too, so it gets a row that says why
            return
        for path, is_folder in self._choose(folder, kinds):
            yield from self._walk(path, (*ancestors, real)) if is_folder else [path]

    @abstractmethod
    def _choose(self, folder: str, kinds: dict[str, str]) -> Iterator[tuple[str, bool]]:
        """The inputs among a folder's entries, and, marked True, the folders to look into."""


class Inputs(PathList):
    """ECG recordings."""

    def __init__(self, paths: PathLike | Iterable[PathLike], *, csv: bool = False) -> None:
        self._csv = csv
        super().__init__(paths, "recordings", "" if csv else "; CSV files count only with --unit")

    def _choose(self, folder: str, kinds: dict[str, str]) -> Iterator[tuple[str, bool]]:
        headers = {name.removesuffix(".hea") for name in kinds if name.endswith(".hea")}
        with_signals = {name.rpartition(".")[0] for name in kinds if not name.endswith(".hea")}
        segments = {segment for stem in headers - with_signals for segment in _segments(Path(folder, f"{stem}.hea"))}
        for name in sorted(kinds):
            path, (stem, _, suffix) = os.path.join(folder, name), name.rpartition(".")  # noqa: PTH118 - faster
            if kinds[name] == "folder":
                yield path, True
            elif suffix == "hea":
                yield from [] if stem in segments else [(path, False)]
            elif headers and suffix in ("dat", "mat", "xyz", "atr"):  # parts of WFDB records
                continue
            elif kinds[name] == "file" and is_recording(Path(path), csv=self._csv):
                yield path, False
            elif stem not in headers:
                self.passed_over += 1


def file_digest(path: Path | None) -> str | None:
    if path is None:
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _kind(entry: os.DirEntry[str]) -> str:
    """A broken link counts as a file, so that it is reported; a pipe or device is never opened."""
    try:
        return "folder" if entry.is_dir() else "file" if entry.is_file() or not Path(entry).exists() else "other"
    except OSError:
        return "file"


def _segments(header: Path) -> list[str]:
    """The records that are only parts of this one."""
    try:
        return (
            [segment.name for segment in getattr(read_header(header).fields, "segments", ())]
            if header.is_file()
            else []
        )
    except RecordingError:
        return []
