"""`heartage ct measure`: biomarkers and shape features for scans with masks."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from heartage_model.app.ct.inputs import MaskFolders, Scans
from heartage_model.app.ct.rows import ScanRow, ScanTable, ScanTask
from heartage_model.app.inputs import PathLike
from heartage_signal.ct import CT_MEASURES, measure_ct, read_ct, read_masks


def measure_scans(
    paths: PathLike | Iterable[PathLike],
    masks: PathLike,
    *,
    subjects: PathLike | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """The table of `heartage ct measure`."""
    with Scans(paths) as scans:
        return Measurements(scans, Path(masks), subjects).frame(jobs, executor)


class Measurements(ScanTable):
    labels = ("masks", "calcium_region")

    def __init__(self, scans: Scans, masks: Path, subjects: PathLike | None) -> None:
        super().__init__(scans, subjects, CT_MEASURES)
        self._task = ScanTask(partial(_measure, MaskFolders.of(masks, scans)))

    def rows(self, paths: Iterable[str], count: int, **workers: Any) -> Iterator[ScanRow]:
        return self._task.over(paths, count, **workers)


def _measure(folder_of: MaskFolders, path: str) -> ScanRow:
    scan = read_ct(path)
    measures = measure_ct(scan, read_masks(folder := folder_of(path), scan))
    labels = {"masks": str(folder), "calcium_region": measures.calcium_region}
    return ScanRow(path, measures.status, measures.notes, labels, measures.measures)
