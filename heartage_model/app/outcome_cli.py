"""The options of the commands for risk equations and outcomes."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from heartage_model.app.options import Table

app = Typer()

Source = Annotated[Path, Argument(metavar="TABLE", help="CSV, TSV, Excel, Parquet or JSON.")]
Time = Annotated[str, Option(metavar="COL", help="Time to the event or to censoring.")]
Event = Annotated[str, Option(metavar="COL", help="1 or yes for an event, 0 or no for censoring.")]
Horizons = Annotated[list[float] | None, Option(metavar="T", help="In the unit of --time. May be repeated.")]
CensorAt = Annotated[float | None, Option(metavar="T", help="End everyone's follow-up here.")]


class Learner(StrEnum):
    cox = "cox"
    classifier = "classifier"


class Convention(StrEnum):
    with_fu = "with_fu"
    ignore_fu = "ignore_fu"


class Calibration(StrEnum):
    platt = "platt"
    isotonic = "isotonic"
    none = "none"


@app.command()
def risk(
    table: Source,
    output: Table = None,
    cholesterol_unit: Annotated[str, Option(metavar="mg/dL|mmol/L")] = "mg/dL",
    sex_codes: Annotated[str | None, Option(metavar="CODES", help="What numbers mean, as 0=male,1=female.")] = None,
) -> None:
    """Add PCE and PREVENT 10-year risks, risk age and arterial age to a table."""
    from heartage_model.app import outcome_commands

    outcome_commands.risk(table, output, cholesterol_unit, sex_codes)


@app.command()
def evaluate(
    table: Source,
    output: Annotated[Path, Option("--output", "-o", metavar="RESULT", help="A .json file, or .html with plots.")],
    time: Time,
    event: Event,
    score: Annotated[list[str], Option(metavar="COL", help="Higher at higher risk. May be repeated.")],
    horizon: Horizons = None,
    adjust: Annotated[
        list[str] | None, Option(metavar="COL", help="Covariate for the hazard ratio per unit. May be repeated.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COL", help="Repeat everything in its subgroups. May be repeated.")
    ] = None,
    threshold: Annotated[
        float | None, Option(help="For sensitivity, specificity and F1. By default, Youden's best.")
    ] = None,
    censor_at: CensorAt = None,
) -> None:
    """Test how well markers predict events, and compare them."""
    from heartage_model.app import outcome_commands

    options = {"horizons": horizon or [], "threshold": threshold, "censor_at": censor_at}
    outcome_commands.evaluate(table, output, time, event, score, adjust or [], by or [], **options)


@app.command()
def downstream(
    table: Source,
    output: Annotated[Path, Option("--output", "-o", metavar="RESULT.json", help="Figures on the test set.")],
    time: Time,
    event: Event,
    feature: Annotated[list[str], Option(metavar="COL", help="A name, or a pattern such as 'z*'. May be repeated.")],
    horizon: Horizons = None,
    patient: Annotated[
        str | None,
        Option(metavar="COL", help="Keeps a patient's rows in one split. By default subject or patient, if there."),
    ] = None,
    stratify: Annotated[str | None, Option(metavar="COL", help="Balance the splits on this too.")] = None,
    learner: Annotated[Learner, Option(help="Elastic-net Cox, or a classifier for each horizon.")] = Learner.cox,
    convention: Annotated[Convention, Option(help="A classifier's labels.")] = Convention.with_fu,
    calibration: Annotated[Calibration, Option(help="A classifier's calibration.")] = Calibration.platt,
    predictions: Annotated[
        Path | None, Option(metavar="TABLE", help="Write the test rows with their risks, for evaluate.")
    ] = None,
    nested: Annotated[bool, Option("--nested", help="Also fit on the first 8, 16, 32, ... features.")] = False,
    censor_at: CensorAt = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
) -> None:
    """Fit outcome models on measures or embeddings in five folds, and judge them on one test set.

    The horizons default to 1, 3, 5 and 10.
    """
    from heartage_model.app import outcome_commands

    classifier = (
        {"convention": convention.value, "calibration": calibration.value} if learner is Learner.classifier else None
    )
    columns = {"time": time, "event": event, "patient": patient, "stratify": stratify}
    outcome_commands.downstream(
        table,
        output,
        predictions,
        feature,
        classifier,
        nested,
        horizons=horizon or [1, 3, 5, 10],
        censor_at=censor_at,
        seed=seed,
        **columns,
    )
