"""What `features`, `predict` and `fit` do, once their options are parsed."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from heartage_model.age.model import Model, load_model
from heartage_model.app import cohort
from heartage_model.app.inputs import Inputs, file_digest
from heartage_model.app.output import OUTPUT_SUFFIXES, check_output, replacing
from heartage_model.app.prediction import Prediction
from heartage_model.app.rows import Columns, Extraction, printable
from heartage_model.app.run import announce_compilation, announce_passed_over, deliver, say
from heartage_model.app.workers import cluster
from heartage_model.errors import naming
from heartage_signal import MEASURES_VERSION

TABLE_PIECE_ROWS = 5000


@dataclass(frozen=True)
class Who:
    """The options that say who was recorded and which model applies."""

    predict: bool
    age: float | None = None
    sex: str | None = None
    subjects: Path | None = None
    sex_codes: str | None = None
    model: Path | None = None
    explain: bool = False

    def load(self) -> Model | None:
        return load_model(self.model) if self.predict else None

    def prediction(self, model: Model | None, paths: Iterable[str], *, quiet: bool = False) -> Prediction:
        prediction = cohort.make_prediction(
            model, paths, self.age, self.sex, self.subjects, self.sex_codes, self.explain
        )
        if prediction.subjects and not quiet and (unmatched := prediction.subjects.unmatched):
            say(f"{self.subjects}: {unmatched:,} of its rows match no record")
        return prediction

    def settings(self) -> dict[str, Any]:
        """With files by their content."""
        return asdict(self) | {"subjects": file_digest(self.subjects), "model": file_digest(self.model)}


def find_inputs(paths: list[Path], unit: str | None) -> Inputs:
    inputs = Inputs(paths, csv=unit is not None)
    announce_passed_over(inputs.passed_over)
    announce_compilation()
    return inputs


def from_recordings(
    paths: list[Path],
    output: Path | None,
    extraction: Extraction,
    who: Who,
    jobs: int | None,
    scheduler: str | None,
    resume: bool,
) -> int:
    if model := who.load():
        model.check_version(MEASURES_VERSION)
    # A cluster's workers start elsewhere than in our folder.
    with find_inputs([path.absolute() for path in paths] if scheduler else paths, extraction.unit) as inputs:
        if output:
            check_output(output, OUTPUT_SUFFIXES, chain([who.subjects, who.model], inputs))
        prediction = who.prediction(model, inputs)

        def pieces(skip: int) -> Iterator[tuple[Columns, int]]:
            with cluster(scheduler) as (executor, slots):
                for columns, records in cohort.extract_pieces(
                    inputs, extraction, skip=skip, jobs=jobs or slots, executor=executor
                ):
                    yield prediction(columns) if model or who.subjects else columns, records

        settings = {"inputs": inputs.digest, "measures_version": MEASURES_VERSION, "measures": extraction.measures}
        return deliver(pieces, inputs.count, output, settings | asdict(extraction) | who.settings(), resume=resume)


def from_table(table: Path, output: Path | None, who: Who, resume: bool) -> int:
    model = load_model(who.model)
    columns = cohort.as_columns(cohort.read_features(table, model, who.sex_codes))
    cohort.check_features(columns, model, table)
    if output:
        check_output(output, OUTPUT_SUFFIXES, [table, who.subjects, who.model])
    prediction, rows = who.prediction(model, cohort.record_paths(columns)), len(columns["record"])

    def pieces(skip: int) -> Iterator[tuple[Columns, int]]:
        for start in range(skip, rows, TABLE_PIECE_ROWS):
            piece = {name: values[start : start + TABLE_PIECE_ROWS] for name, values in columns.items()}
            yield prediction(piece), len(piece["record"])

    return deliver(pieces, rows, output, {"features": file_digest(table)} | who.settings(), resume=resume)


def fit(
    table: Path, output: Path, method: Any, composites: Path | None, plot: Path | None, sex_codes: str | None
) -> int:
    from heartage_model.age.figures import plot_heart_ages
    from heartage_model.age.fitting import fit_model
    from heartage_model.age.fitting.study import COLUMNS

    check_output(output, (".json",), [table, composites])
    if plot:
        check_output(plot, (".png", ".svg", ".pdf"), [table])
    given = load_model(composites) if composites else None
    rows = cohort.read_features(table, given, sex_codes, COLUMNS)
    with naming(table):
        result = fit_model(rows, method=method, composites=given)
    with replacing(output) as draft:
        result.model.save(draft)
    if plot:
        with replacing(plot) as draft:
            plot_heart_ages(result.predictions).savefig(draft, dpi=150)
    print("\n".join(map(printable, str(result).split("\n"))))
    return 0
