"""`heartage ct train`: from a table of scans and their biomarkers to an encoder's file."""

import json
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from heartage_model.app.ct.biomarkers import read_biomarkers
from heartage_model.app.ct.resampling import Store, StoredChannels
from heartage_model.app.ct.rows import ScanRow, ScanTask, with_progress
from heartage_model.app.ct.subjects import write_patient_splits
from heartage_model.app.inputs import PathLike, file_digest
from heartage_model.app.output import check_output, replacing
from heartage_model.app.run import progress_bar, say
from heartage_model.errors import InputError, naming
from heartage_model.outcomes.splits import VALIDATION_PARTS, patient_folds
from heartage_signal.ct import BIOMARKERS, read_ct
from heartage_signal.ct.learn.design import SIZES, Design, Form, Target
from heartage_signal.ct.learn.encoder import Encoder, choose_device
from heartage_signal.ct.learn.grid import MAX_FIELD_MM, Grid
from heartage_signal.ct.learn.training import Examples, Step, train
from heartage_signal.ct.scan import describe_shape

MIN_PATIENTS = 20
MIN_TRAINING_VALUES = 10
CALCIUM_STRATA = (1, 100)  # Agatston scores of 0, 1-99, and 100 or more
FIELD_SAMPLE, FIELD_QUANTILE = 32, 0.9


@dataclass(frozen=True)
class Settings:
    form: Form = "joint"
    size: str = "small"
    epochs: int = 30
    batch_size: int = 16
    learning_rate: float = 0.01
    field_mm: tuple[float, float, float] | None = None
    fold: int = 0
    seed: int = 0
    one_scan_each: bool = False

    def __post_init__(self) -> None:
        for holds, rule in (
            (self.form in get_args(Form), "the form is joint or experts"),
            (self.size in SIZES, f"the size is {' or '.join(SIZES)}"),
            (self.epochs >= 1 and self.batch_size >= 2, "training needs an epoch, and batches of 2 or more"),
            (0 < self.learning_rate <= 1, "the learning rate lies between 0 and 1"),
            (
                all(10 <= side <= MAX_FIELD_MM for side in self.field_mm or ()),
                f"the field's sides are 10 to {MAX_FIELD_MM} mm",
            ),
            (self.fold in range(len(VALIDATION_PARTS)), f"the fold is 0 to {len(VALIDATION_PARTS) - 1}"),
        ):
            if not holds:
                raise InputError(rule)


def train_encoder(
    table: PathLike,
    output: PathLike,
    *,
    resume: bool = False,
    jobs: int | None = None,
    device: str | None = None,
    **options: Any,
) -> Encoder:
    """Trains on the scans of a table from `ct measure`, and writes the encoder. `options` are those of `Settings`."""
    settings, output = Settings(**options), Path(output)
    check_output(output, (".safetensors",), [table])
    chosen, rows = choose_device(device), read_biomarkers(table)
    with naming(table):
        rows["split"] = _split(rows, settings)
    with _work_folder(output, asdict(settings) | {"table": file_digest(Path(table))}, resume) as folder:
        size = SIZES[settings.size]
        with naming(table):
            grid = Grid(size.shape, settings.field_mm or _usual_extent(rows[rows.split == "training"].path, jobs))
            rows = _stored(rows, Store(folder, grid), jobs)
            targets = _targets(rows)
        design = Design(
            settings.form, grid, size.architecture, targets, dict(zip(rows.fingerprint, rows.split, strict=True)),
            settings.epochs, settings.batch_size, settings.learning_rate, settings.seed,
        )  # fmt: skip
        counts = ", ".join(f"{count:,} {split}" for split, count in rows.split.value_counts().items())
        say(f"Scans: {counts}. Field of {describe_shape(grid.field_mm)} mm. Training on {chosen}.")
        everyone, rows = rows, rows[rows.split != "test"]
        examples = Examples(
            StoredChannels(rows.file.tolist()),
            rows[[target.name for target in targets]].to_numpy(),
            np.flatnonzero(rows.split == "training"),
            np.flatnonzero(rows.split == "validation"),
        )
        with _reporting(settings.epochs) as report:
            encoder = train(design, examples, folder / "checkpoint.safetensors", device=device, report=report)
        with replacing(output) as draft:
            encoder.save(draft)
            write_patient_splits(output, everyone)
    return encoder


def _split(rows: pd.DataFrame, settings: Settings) -> np.ndarray:
    """By patient, and balanced on calcium."""
    if "patient" not in rows and not settings.one_scan_each:
        raise InputError(
            "it has no column named subject, so a patient's scans could fall on both sides of a split. "
            "Add one, as with --subjects of ct measure, or state --one-scan-each"
        )
    patients = rows.patient if "patient" in rows else rows.path
    if (patients == "").any():
        raise InputError(f"line {patients.index[patients == ''][0]} names no subject")
    if patients.nunique() < MIN_PATIENTS:
        raise InputError(f"training needs {MIN_PATIENTS} patients, and there are {patients.nunique()}")
    strata = np.where(rows.agatston_score.isna(), -1, np.digitize(rows.agatston_score, CALCIUM_STRATA))
    fold = patient_folds(patients.to_numpy(), None, strata, settings.seed)[settings.fold]
    return np.select([fold.training, fold.validation], ["training", "validation"], "test")


@contextmanager
def _work_folder(output: Path, settings: dict[str, Any], resume: bool) -> Iterator[Path]:
    """It outlives a run that is stopped with work to keep."""
    folder, settings = output.with_name(f"{output.name}.partial"), json.loads(json.dumps(settings))
    record = folder / "settings.json"
    if folder.exists():
        if not resume:
            raise InputError(f"{output}: an unfinished run is there. Finish it with --resume, or delete {folder}")
        try:
            earlier = dict(json.loads(record.read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"{folder}: the record of an unfinished run is damaged; delete it to start anew"
            ) from error
        if changed := ", ".join(name for name in settings if earlier.get(name) != settings[name]):
            raise InputError(f"{output}: cannot resume, as these differ from the unfinished run's: {changed}")
    else:
        folder.mkdir()
        record.write_text(json.dumps(settings), encoding="utf-8")
    try:
        yield folder
    except BaseException as error:
        if isinstance(error, InputError) and not (folder / "checkpoint.safetensors").exists():
            shutil.rmtree(folder)  # the table has to change, so this run cannot go on
        else:
            say(f"Stopped; add --resume to go on, or delete {folder} to start anew.")
        raise
    shutil.rmtree(folder)


def _usual_extent(paths: pd.Series, jobs: int | None) -> tuple[float, float, float]:
    sample = paths.sort_values().iloc[:: math.ceil(len(paths) / FIELD_SAMPLE)].tolist()
    results = list(ScanTask(_extent).over(sample, len(sample), jobs=jobs))
    if not (extents := [result for result in results if not isinstance(result, ScanRow)]):
        raise InputError(f"its scans cannot be read: {results[0].notes[0]}")
    x, y, z = np.ceil(np.quantile(extents, FIELD_QUANTILE, axis=0)).clip(1, MAX_FIELD_MM).tolist()
    return x, y, z


def _extent(path: str) -> Any:
    return read_ct(path).extent_mm


def _stored(rows: pd.DataFrame, store: Store, jobs: int | None) -> pd.DataFrame:
    """The rows whose scans are fit for the encoder, with their `file` and `fingerprint`."""
    results = with_progress(ScanTask(store).over(rows.path, len(rows), jobs=jobs), len(rows))
    kept = {line: asdict(one) for line, one in zip(rows.index, results, strict=True) if not isinstance(one, ScanRow)}
    if len(kept) < MIN_PATIENTS:
        raise InputError(f"training needs {MIN_PATIENTS} scans, and only {len(kept)} can be used")
    if len(kept) < len(rows):
        say(f"Left out {len(rows) - len(kept):,} of {len(rows):,} scans.")
    rows = rows.join(pd.DataFrame.from_dict(kept, "index"), how="inner")
    owners = rows.patient if "patient" in rows else rows.path
    if len(twins := rows[owners.groupby(rows.fingerprint).transform("nunique") > 1]):
        first, second = twins[twins.fingerprint == twins.fingerprint.iloc[0]].index[[0, -1]]
        raise InputError(f"lines {first} and {second} hold the same scan under different patients")
    return rows


def _targets(rows: pd.DataFrame) -> tuple[Target, ...]:
    training, validation = rows[rows.split == "training"], rows[rows.split == "validation"]
    names = [
        name
        for name in BIOMARKERS
        if training[name].count() >= MIN_TRAINING_VALUES and training[name].nunique() > 1 and validation[name].count()
    ]
    if not names:
        raise InputError(f"no biomarker has {MIN_TRAINING_VALUES} training values that vary, and one for validation")
    if others := [name for name in BIOMARKERS if name not in names]:
        say(f"Too few values, or all the same, to learn {', '.join(others)}.")
    return tuple(Target.of(name, training[name].to_numpy()) for name in names)


@contextmanager
def _reporting(epochs: int) -> Iterator[Callable[[Step], None]]:
    """A bar on a terminal, and a line for each epoch."""
    with ExitStack() as stack:
        advance: Callable[[int], None] | None = None

        def report(step: Step) -> None:
            nonlocal advance
            advance = advance or stack.enter_context(progress_bar(step.total, step.done - 1))
            if step.losses is None:
                advance(1)
            else:
                losses = "loss {:.4f}, in validation {:.4f}".format(*step.losses)
                say(f"{step.stage}, epoch {step.epoch}/{epochs}: {losses}")

        yield report
