"""`heartage ct embed`: a row of an encoder's values for each scan. Workers read and resample; this process encodes."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any

import pandas as pd

from heartage_model.app.ct.inputs import Scans
from heartage_model.app.ct.resampling import resample
from heartage_model.app.ct.rows import ScanRow, ScanTable, ScanTask
from heartage_model.app.ct.subjects import read_patient_splits
from heartage_model.app.inputs import PathLike
from heartage_model.app.rows import Columns
from heartage_model.errors import InputError
from heartage_model.outcomes.splits import ENCODER_SPLIT, patient_column, patient_names
from heartage_signal.ct.learn.design import PREFIXES
from heartage_signal.ct.learn.encoder import load_encoder


def embed_scans(
    paths: PathLike | Iterable[PathLike],
    model: PathLike,
    *,
    dimensions: int = PREFIXES[-1],
    subjects: PathLike | None = None,
    device: str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """The table of `heartage ct embed`."""
    with Scans(paths) as scans:
        return Embeddings(scans, model, device, dimensions, subjects).frame(jobs, executor)


class Embeddings(ScanTable):
    labels = (ENCODER_SPLIT,)
    shown_prefix = "predicted_"
    piece_rows = 16  # writing a thousand columns costs as much as encoding a scan

    def __init__(
        self, scans: Scans, model: PathLike, device: str | None, dimensions: int, subjects: PathLike | None
    ) -> None:
        if dimensions not in PREFIXES:
            raise InputError(f"the dimensions are one of {', '.join(map(str, PREFIXES))}, not {dimensions}")
        self._encoder, self._dimensions = load_encoder(model, device), dimensions
        self._patient_splits = read_patient_splits(model)
        predicted = [self.shown_prefix + target.name for target in self._encoder.design.targets]
        super().__init__(scans, subjects, predicted + [f"embedding_{number:04}" for number in range(1, dimensions + 1)])

    def rows(self, paths: Iterable[str], count: int, **workers: Any) -> Iterator[ScanRow]:
        encoder = self._encoder
        for scan in ScanTask(partial(resample, encoder.design.grid)).over(paths, count, **workers):
            if isinstance(scan, ScanRow):
                yield scan
            elif cause := encoder.objection(scan.channels):
                yield ScanRow(scan.path, "failed", (cause,))
            else:
                embedding = encoder.embed_channels(scan.channels)
                predicted = [
                    values[PREFIXES.index(self._dimensions)] for values in encoder.biomarkers(embedding).values()
                ]
                values = dict(zip(self.numbers, [*predicted, *embedding[: self._dimensions].tolist()], strict=True))
                split = encoder.design.splits.get(scan.fingerprint, "new")
                yield ScanRow(scan.path, "ok", scan.notes, {ENCODER_SPLIT: split}, values)

    def _columns(self, rows: list[ScanRow]) -> Columns:
        """A patient's new scan falls in that patient's split."""
        columns = super()._columns(rows)
        if name := patient_column(columns):
            for row, patient in enumerate(patient_names(pd.Series(columns[name]))):
                if columns[ENCODER_SPLIT][row] in ("new", ""):
                    columns[ENCODER_SPLIT][row] = self._patient_splits.get(patient, columns[ENCODER_SPLIT][row])
        return columns
