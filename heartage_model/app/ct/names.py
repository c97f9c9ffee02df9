"""What a scan may be called in a table, or by its folder of masks."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from heartage_model.errors import InputError
from heartage_signal.ct import ScanError
from heartage_signal.io import record_name

Found = TypeVar("Found")
NAMING_LEVELS = 4  # patient, study, series, file


def find_by_name(scan: str, look_up: Callable[[list[str]], Found | None], what: str) -> Found | None:
    """By any run of the last names in the scan's path. The longest wins, if it spans all others that are known.

    Otherwise the series `1/2` might be taken for patient 2.
    """
    *above, name = Path(os.path.abspath(scan)).parts[1:] or [""]  # noqa: PTH100 - links keep their names
    parts = [*above, record_name(name)][-NAMING_LEVELS:]
    runs = [range(first, last) for first in range(len(parts)) for last in range(len(parts), first, -1)]
    known = {run: found for run in runs if (found := look_up(parts[run.start : run.stop])) is not None}
    if not known:
        return None
    longest = max(known, key=len)
    for run, found in known.items():
        if not set(run) <= set(longest) and found != known[longest]:
            one, other = ("/".join(parts[some.start : some.stop]) for some in (longest, run))
            raise ScanError(f"there are {what} for both {one} and {other}: name them by the scans' paths")
    return known[longest]


def located(path: str, table: Path) -> str:
    """A path in a table starts in the working folder or in the table's, whichever has it."""
    beside = str(table.parent / path)
    if not path or not os.path.exists(beside):  # noqa: PTH110 - unlike Path's, it never raises
        return path
    if os.path.exists(path) and not Path(path).samefile(beside):  # noqa: PTH110
        raise InputError(f"{table}: {path} is one scan in the working folder and another beside the table")
    return beside
