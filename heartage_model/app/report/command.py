"""`heartage report`: a record's page, or a cohort's from a folder or a table."""

from pathlib import Path

import pandas as pd

from heartage_model.age.model import load_model
from heartage_model.app import cohort
from heartage_model.app.commands import Who, find_inputs
from heartage_model.app.output import check_output, replacing
from heartage_model.app.report.cohort_page import cohort_page
from heartage_model.app.report.record_page import record_page
from heartage_model.app.rows import NOTE_SEPARATOR, Extraction
from heartage_model.app.run import announce_compilation, progress_bar, say
from heartage_model.app.tables import TABLE_SUFFIXES
from heartage_model.errors import InputError
from heartage_signal import RecordingError, read_ecg
from heartage_signal.io import is_recording, main_file, record_name

_PAGE_COLUMNS = ("record", "path", "status", "notes", "age_blocked_by", "age", "sex", "group", "heart_age", "gap_years")


def report(source: Path, output: Path, extraction: Extraction, who: Who, jobs: int | None) -> int:
    """Returns the exit status."""
    check_output(output, (".html", ".htm"), [source, who.subjects, who.model])
    if source.is_dir() or (
        source.suffix.lower() in TABLE_SUFFIXES and not (source.exists() and is_recording(source, csv=True))
    ):
        if not source.is_dir() and extraction != Extraction():
            raise InputError("options for measuring recordings do not apply to a table")
        table = _from_folder(source, extraction, who, jobs) if source.is_dir() else _from_table(source, who)
        html, failed = (
            cohort_page(table, name=source.resolve().name),
            "status" in table and (table.status == "failed").any(),
        )
    else:
        html, failed = _one_record(main_file(source), extraction, who)
    with replacing(output) as draft:
        draft.write_text(html, encoding="utf-8")
    say(f"Wrote {output}" + ("; it says what could not be measured" if failed else ""))
    return 1 if failed else 0


def _one_record(path: Path, extraction: Extraction, who: Who) -> tuple[str, bool]:
    model, recording = load_model(who.model), read_ecg(path, fs=extraction.fs, unit=extraction.unit)
    own = pd.DataFrame({"path": [str(path)], "age": [recording.age], "sex": [recording.sex]}).astype({"age": float})
    person = {
        name: values[0]
        for name, values in who.prediction(None, [str(path)], quiet=True)(cohort.as_columns(own)).items()
    }
    announce_compilation()
    try:
        page = record_page(
            recording,
            name=record_name(path),
            age=person["age"],
            sex=person["sex"] or None,
            model=model,
            start_s=extraction.start_s,
            duration_s=extraction.duration_s,
            notes=tuple(filter(None, person["notes"].split(NOTE_SEPARATOR))),
        )
    except RecordingError as error:
        raise InputError(f"{path}: {error}") from error
    return page.html, page.status == "failed"


def _from_folder(folder: Path, extraction: Extraction, who: Who, jobs: int | None) -> pd.DataFrame:
    pieces = []
    with find_inputs([folder], extraction.unit) as inputs, progress_bar(inputs.count) as advance:
        prediction = who.prediction(who.load(), inputs)
        for columns, records in cohort.extract_pieces(inputs, extraction, jobs=jobs):
            pieces.append(
                pd.DataFrame({name: values for name, values in prediction(columns).items() if name in _PAGE_COLUMNS})
            )
            advance(records)
    return pd.concat(pieces, ignore_index=True)


def _from_table(path: Path, who: Who) -> pd.DataFrame:
    """A table's own heart ages stand, unless it has none or the options ask for others."""
    model = load_model(who.model)
    table = cohort.read_features(path, model, who.sex_codes)
    if "heart_age" in table and who == Who(predict=True, sex_codes=who.sex_codes):
        return table
    columns = cohort.as_columns(table)
    cohort.check_features(columns, model, path)
    return pd.DataFrame(who.prediction(model, cohort.record_paths(columns))(columns))
