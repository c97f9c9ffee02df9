"""Tables of measures and heart ages for many recordings: the Python calls, and what the commands share with them."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from heartage_model.age.estimator import RESULTS
from heartage_model.age.model import Model, ModelLike, as_model
from heartage_model.app.inputs import Inputs, PathLike
from heartage_model.app.prediction import Prediction
from heartage_model.app.rows import TEXT_COLUMNS, Columns, Extraction, Row
from heartage_model.app.subjects import Subjects
from heartage_model.app.tables import parse_sex, parse_sex_codes, parse_sexes, read_table, with_numbers
from heartage_model.app.workers import run_in_order
from heartage_model.errors import InputError, naming
from heartage_signal import MEASURES, MEASURES_VERSION

SexCodes = str | Mapping[Any, str] | None


def extract_cohort(
    paths: PathLike | Iterable[PathLike], *, jobs: int | None = None, executor: Executor | None = None, **options: Any
) -> pd.DataFrame:
    """One row of measures per recording, for files, WFDB stems and folders; the table of `heartage features`.

    `options` are `fs`, `unit`, `start_s`, `duration_s`, `every_s`, `per_lead` and `extended_hrv`. The work is
    spread over `jobs` processes (by default the cores available), or given to any `concurrent.futures` executor.
    """
    extraction = Extraction(**options)
    with Inputs(paths, csv=extraction.unit is not None) as inputs:
        return pd.DataFrame(_extract_all(inputs, extraction, jobs, executor))


def predict_cohort(
    paths: PathLike | Iterable[PathLike],
    *,
    age: float | None = None,
    sex: str | None = None,
    subjects: PathLike | None = None,
    sex_codes: SexCodes = None,
    model: ModelLike = None,
    explain: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The table of `heartage predict`. `options` are those of `extract_cohort`."""
    model = as_model(model)
    model.check_version(MEASURES_VERSION)
    extraction = Extraction(**options)
    with Inputs(paths, csv=extraction.unit is not None) as inputs:
        prediction = make_prediction(model, inputs, age, sex, subjects, sex_codes, explain)
        return pd.DataFrame(prediction(_extract_all(inputs, extraction, jobs, executor)))


def predict_table(
    features: pd.DataFrame | PathLike,
    *,
    age: float | None = None,
    sex: str | None = None,
    subjects: PathLike | None = None,
    sex_codes: SexCodes = None,
    model: ModelLike = None,
    explain: bool = False,
) -> pd.DataFrame:
    """Heart ages for a table that `extract_cohort` or a command gave."""
    model = as_model(model)
    columns = as_columns(features if isinstance(features, pd.DataFrame) else read_features(features, model, sex_codes))
    check_features(columns, model, "the table" if isinstance(features, pd.DataFrame) else features)
    return pd.DataFrame(make_prediction(model, record_paths(columns), age, sex, subjects, sex_codes, explain)(columns))


def make_prediction(
    model: Model | None,
    paths: Iterable[str],
    age: float | None,
    sex: str | None,
    subjects: PathLike | None,
    sex_codes: SexCodes,
    explain: bool,
) -> Prediction:
    if isinstance(subjects, pd.DataFrame):
        raise InputError("subjects is the path of a table: save this one with its to_csv method first")
    table = None if subjects is None else Subjects(subjects, paths, parse_sex_codes(sex_codes))
    return Prediction(model, age, None if sex is None else parse_sex(sex), table, explain)


def extract_pieces(
    inputs: Inputs, extraction: Extraction, *, skip: int = 0, jobs: int | None = None, executor: Executor | None = None
) -> Iterator[tuple[Columns, int]]:
    """Successive pieces of the table, each with the number of records that it covers."""
    batches: Iterator[list[list[Row]]] = run_in_order(
        extraction, islice(inputs, skip, None), inputs.count - skip, jobs=jobs, executor=executor
    )
    for records in batches:
        yield extraction.columns(chain.from_iterable(records)), len(records)


def _extract_all(inputs: Inputs, extraction: Extraction, jobs: int | None, executor: Executor | None) -> Columns:
    pieces = [columns for columns, _ in extract_pieces(inputs, extraction, jobs=jobs, executor=executor)]
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def read_features(
    path: PathLike, model: Model | None, sex_codes: SexCodes, required: Iterable[str] = ()
) -> pd.DataFrame:
    """A saved table of measures, in any format that `read_table` takes."""
    names = [*MEASURES, *(model.measures if model else ())]
    explanations = [f"{kind}_of_{name}" for kind in ("years", "percentile") for name in names]
    numeric = [*names, *explanations, *RESULTS, "measures_version", "age"]
    table = with_numbers(read_table(path, list(required), numeric), numeric, path)
    return table.assign(sex=parse_sexes(table.sex, parse_sex_codes(sex_codes), path)) if "sex" in table else table


def as_columns(table: pd.DataFrame) -> Columns:
    """With our leading columns first, and empty where the table lacks them."""
    columns: Columns = {name: np.full(len(table), "", object) for name in TEXT_COLUMNS if name != "sex"}
    columns |= {
        "measures_version": np.full(len(table), np.nan),
        "age": np.full(len(table), np.nan),
        "sex": np.full(len(table), "", object),
    }
    for name, values in table.items():
        is_text = name in TEXT_COLUMNS or not pd.api.types.is_numeric_dtype(values)
        columns[str(name)] = (
            values.astype("string").fillna("").to_numpy(object) if is_text else values.to_numpy(float, na_value=np.nan)
        )
    versions = columns["measures_version"]
    return (
        columns | {"measures_version": versions.astype(int)}
        if versions.dtype == float and np.isfinite(versions).all()
        else columns
    )


def check_features(columns: Columns, model: Model, source: PathLike) -> None:
    with naming(source):
        for version in np.unique(columns["measures_version"]):
            if version == version:
                model.check_version(int(version))
    if not columns.keys() & set(model.measures):
        raise InputError(f"{source}: it has none of the model's measures, such as {model.measures[0]}")


def record_paths(columns: Columns) -> list[str]:
    """Each record once, though `--every` gives it several rows."""
    return list(dict.fromkeys(path or record for path, record in zip(columns["path"], columns["record"], strict=True)))
