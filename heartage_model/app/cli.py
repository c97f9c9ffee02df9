"""The `heartage` command. Numerical libraries are imported only once a command runs, so `--help` answers at once."""

import gc
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Exit, Option

from heartage_model.app import ct_cli, outcome_cli
from heartage_model.app.options import Jobs, Resume, Scheduler, Table
from heartage_model.errors import InputError

app = typer.Typer(
    help="Advanced ECG measures and a Bayesian heart age from raw 12-lead recordings. Research use only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_INPUT_HELP = "Recordings (WFDB, EDF, BDF, DICOM, MUSE, Philips or aECG XML, CSV) or folders of them."
Paths = Annotated[list[Path], Argument(metavar="INPUT...", help=_INPUT_HELP, readable=False)]
Fs = Annotated[
    float | None, Option("--fs", metavar="HZ", help="Sampling rate of CSV recordings without a time column.")
]
Unit = Annotated[
    str | None, Option("--unit", metavar="UNIT", help="Unit of CSV recordings: mV, uV, V, or counts, as 200/mV.")
]
Start = Annotated[float | None, Option(metavar="SECONDS", help="Where the measured window begins.")]
Duration = Annotated[float | None, Option(metavar="SECONDS", help="Its length. By default 300, or that of --every.")]
Every = Annotated[float | None, Option(metavar="SECONDS", help="Give a row for a window this often.")]
PerLead = Annotated[bool, Option("--per-lead", help="Add each lead's amplitudes and high-frequency QRS.")]
ExtendedHrv = Annotated[bool, Option("--extended-hrv", help="Add NeuroKit2's further HRV indices (slow).")]
Age = Annotated[float | None, Option(metavar="YEARS", help="Body age, for every input.")]
Sex = Annotated[str | None, Option(metavar="male|female", help="Sex, for every input.")]
Subjects = Annotated[Path | None, Option(metavar="TABLE", help="Table with record, and age, sex, subject or group.")]
SexCodes = Annotated[str | None, Option(metavar="CODES", help="What numbers mean in a table, as 0=male,1=female.")]
ModelFile = Annotated[Path | None, Option(metavar="FILE", help="A model file. By default, the shipped model.")]


class Method(StrEnum):
    smooth = "smooth"
    paper = "paper"


class Shape(StrEnum):
    healthy = "healthy"
    infarct = "infarct"


@app.command()
def features(
    inputs: Paths,
    output: Table = None,
    subjects: Subjects = None,
    sex_codes: SexCodes = None,
    per_lead: PerLead = False,
    extended_hrv: ExtendedHrv = False,
    start: Start = None,
    duration: Duration = None,
    every: Every = None,
    fs: Fs = None,
    unit: Unit = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    resume: Resume = False,
) -> None:
    """One row of measures per recording."""
    from heartage_model.app.commands import Extraction, Who, from_recordings

    extraction = Extraction(fs, unit, start, duration, every, per_lead, extended_hrv)
    who = Who(predict=False, subjects=subjects, sex_codes=sex_codes)
    raise Exit(from_recordings(inputs, output, extraction, who, jobs, scheduler, resume))


@app.command()
def predict(
    inputs: Annotated[list[Path] | None, Argument(metavar="INPUT...", help=_INPUT_HELP, readable=False)] = None,
    output: Table = None,
    table: Annotated[
        Path | None, Option("--features", metavar="TABLE", help="Predict from saved measures instead.")
    ] = None,
    age: Age = None,
    sex: Sex = None,
    subjects: Subjects = None,
    sex_codes: SexCodes = None,
    model: ModelFile = None,
    explain: Annotated[bool, Option("--explain", help="Add each measure's years and healthy percentile.")] = False,
    per_lead: PerLead = False,
    extended_hrv: ExtendedHrv = False,
    start: Start = None,
    duration: Duration = None,
    every: Every = None,
    fs: Fs = None,
    unit: Unit = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    resume: Resume = False,
) -> None:
    """The measures and a heart age with its 95% interval."""
    if bool(inputs) == bool(table):
        raise InputError("give either recordings or --features TABLE")
    from heartage_model.app.commands import Extraction, Who, from_recordings, from_table

    extraction = Extraction(fs, unit, start, duration, every, per_lead, extended_hrv)
    who = Who(True, age, sex, subjects, sex_codes, model, explain)
    if table and extraction != Extraction():
        raise InputError("options for measuring recordings do not apply to --features")
    raise Exit(
        from_table(table, output, who, resume)
        if table
        else from_recordings(inputs or [], output, extraction, who, jobs, scheduler, resume)
    )


@app.command()
def annotate(
    inputs: Paths,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Folder for the <record>.ann files.")],
    fs: Fs = None,
    unit: Unit = None,
    jobs: Jobs = None,
) -> None:
    """WFDB beat labels and wave boundaries for whole recordings, from one lead up."""
    from heartage_model.app.annotating import annotate_all
    from heartage_model.app.commands import find_inputs

    with find_inputs(inputs, unit) as found:
        raise Exit(annotate_all(found, output, fs, unit, jobs))


@app.command()
def report(
    source: Annotated[
        Path, Argument(metavar="INPUT", help="A recording; or, for a cohort page, a folder or a table from predict.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="PAGE.html", help="The page to write.")],
    age: Age = None,
    sex: Sex = None,
    subjects: Subjects = None,
    sex_codes: SexCodes = None,
    model: ModelFile = None,
    start: Start = None,
    duration: Duration = None,
    fs: Fs = None,
    unit: Unit = None,
    jobs: Jobs = None,
) -> None:
    """One self-contained page: the heart age, the measures, and the evidence behind them."""
    from heartage_model.app.commands import Extraction, Who
    from heartage_model.app.report import command

    who = Who(True, age, sex, subjects, sex_codes, model)
    raise Exit(command.report(source, output, Extraction(fs, unit, start, duration), who, jobs))


@app.command()
def fit(
    table: Annotated[
        Path, Argument(help="Measures with subject, age, sex and group (healthy, diseased, or another label).")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL.json", help="The model file to write.")],
    method: Annotated[Method, Option(help="paper: Ball et al. 2014. smooth: as the shipped model.")] = Method.smooth,
    composites: Annotated[
        Path | None, Option(metavar="FILE", help="Keep this model file's composites; fit the rest.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw heart age against body age (.png, .svg, .pdf).")
    ] = None,
    sex_codes: SexCodes = None,
) -> None:
    """Fit a heart-age model on your own cohort, and report it as the paper does."""
    from heartage_model.app import commands

    raise Exit(commands.fit(table, output, method.value, composites, plot, sex_codes))


@app.command()
def simulate(
    output: Annotated[Path, Option("--output", "-o", metavar="RECORD", help="The WFDB record to write.")],
    shape: Annotated[Shape, Option(help="The beat's shape.")] = Shape.healthy,
    duration: Annotated[float, Option(metavar="SECONDS")] = 300,
    fs: Annotated[int, Option("--fs", metavar="HZ")] = 1000,
    heart_rate: Annotated[float, Option(metavar="BPM")] = 65,
    hf_power: Annotated[float, Option(metavar="MS2", help="RR variance at the breathing rate.")] = 400,
    qt_sd: Annotated[float, Option(metavar="MS", help="QT variability that the rate does not explain.")] = 1.0,
    hf_qrs: Annotated[float, Option(metavar="UV", help="150-250 Hz QRS RMS, summed over the leads.")] = 50,
    rotation: Annotated[float, Option(metavar="DEGREES", help="Turns all frontal axes.")] = 0,
    noise: Annotated[float, Option(metavar="UV", help="RMS of white noise.")] = 5,
    ectopy: Annotated[float, Option(metavar="SHARE", help="Share of ventricular beats.")] = 0,
    age: Annotated[float, Option(metavar="YEARS", help="Written to the header; it does not change the signal.")] = 45,
    sex: Annotated[str, Option(metavar="male|female", help="Likewise.")] = "male",
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """A simulated 12-lead recording, with its known truth in RECORD.truth.json."""
    from heartage_model.app.run import say
    from heartage_model.app.tables import parse_sex
    from heartage_signal.simulate import Scenario, simulate

    scenario = Scenario(
        shape=shape.value, duration_s=duration, fs=fs, heart_rate_bpm=heart_rate, hf_power_ms2=hf_power, qt_sd_ms=qt_sd,
        hf_qrs_uv=hf_qrs, rotation_deg=rotation, noise_uv=noise, ectopy=ectopy, age=age, sex=parse_sex(sex), seed=seed,
    )  # fmt: skip
    say(f"Wrote {simulate(scenario).write(output)}")


app.add_typer(outcome_cli.app)
app.add_typer(ct_cli.app, name="ct")


def main() -> None:
    # Records run in parallel, not matrix products; idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nearly all objects are modules that live to the end; collecting less often starts and stops faster.
    gc.set_threshold(200_000)
    try:
        app()
    except (ValueError, OSError) as error:
        from heartage_model.app.run import say
        from heartage_signal import RecordingError

        if not isinstance(error, InputError | RecordingError | OSError):
            raise
        say(
            f"heartage: {error.filename}: {error.strerror}"
            if isinstance(error, OSError) and error.filename
            else f"heartage: {error}"
        )
        sys.exit(2)
    finally:
        gc.freeze()
