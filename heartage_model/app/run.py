"""A command's run over a cohort: where its rows go, its progress, and its exit status."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heartage_model.app import summary
from heartage_model.app.output import TableFile, csv_text
from heartage_model.app.rows import Columns, printable
from heartage_model.errors import InputError
from heartage_signal.compiled import on_first_compilation

Pieces = Callable[[int], Iterable[tuple[Columns, int]]]
"""Given the number of records to skip: pieces of the table, each with the number of records that it covers."""
Describe = Callable[[Columns, bool, bool], str]
"""A piece of the table for a terminal, given whether it is the only row, and whether it is the first piece."""

LISTED_FAILURES = 10


def say(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def announce_compilation() -> None:
    on_first_compilation(lambda: say("Compiling for this machine, which takes some seconds after each install..."))


def announce_passed_over(files: int) -> None:
    if files:
        say(f"Passed over {files:,} other file{'s' * (files > 1)}.")


@contextmanager
def progress_bar(total: int, done: int = 0, *, wanted: bool = True) -> Iterator[Callable[[int], None]]:
    """Yields the function that advances it. It is drawn by that call, not a thread, as workers are forked."""
    if not (wanted and total > 1 and sys.stderr.isatty()):
        yield lambda records: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    parts = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(
        *parts, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda records: bar.update(task, advance=records, refresh=True)


def deliver(
    pieces: Pieces,
    records: int,
    output: Path | None,
    settings: dict[str, Any],
    *,
    resume: bool,
    describe: Describe = summary.describe_recordings,
) -> int:
    """Write the table to `output`, or else to the pipe or the terminal. Returns the exit status."""
    if output is None:
        if resume:
            raise InputError("--resume needs the -o of the unfinished run")
        counts = _to_standard_output(pieces, records, describe)
    else:
        counts = _to_file(pieces, records, TableFile(output, settings, resume=resume))
    if records > 1 or output:
        say(summary.closing_count(counts))
    return 1 if counts["status failed"] else 0


def _to_file(pieces: Pieces, records: int, file: TableFile) -> Counter[str]:
    if file.records:
        say(f"Resuming after {file.records:,} of {records:,} records.")
    try:
        with progress_bar(records, file.records) as advance:
            for columns, covered in pieces(file.records):
                _name_failures(columns, file.tally["status failed"])
                file.append(columns, covered, summary.tally(columns))
                advance(covered)
    except BaseException:
        if file.records:
            say(f"Stopped after {file.records:,} of {records:,} records; add --resume to finish the run.")
        else:
            file.discard()
        raise
    file.finish()
    return file.tally


def _to_standard_output(pieces: Pieces, records: int, describe: Describe) -> Counter[str]:
    counts: Counter[str] = Counter()
    terminal = sys.stdout.isatty()
    with progress_bar(records, wanted=not terminal) as advance:
        for columns, covered in pieces(0):
            if not terminal:
                _name_failures(columns, counts["status failed"])
                text = csv_text(columns, header=not counts)
            else:
                text = describe(columns, records == len(columns["record"]) == 1, not counts)
            print(text, end="", flush=True)
            counts += summary.tally(columns)
            advance(covered)
    return counts


def _name_failures(columns: Columns, so_far: int) -> None:
    failed = columns["status"] == "failed"
    for path, notes in list(zip(columns["path"][failed], columns["notes"][failed], strict=True))[
        : max(LISTED_FAILURES - so_far, 0)
    ]:
        cause = notes.split("; no heart age")[0]
        say(cause if cause.startswith(path) else f"{path}: {cause}")
