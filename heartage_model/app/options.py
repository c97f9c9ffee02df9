"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Table = Annotated[Path | None, Option("--output", "-o", metavar="TABLE", help="A .csv, .parquet or .json file.")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Worker processes. By default, the cores available.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Resume = Annotated[bool, Option("--resume", help="Finish an interrupted run with the same output and settings.")]
