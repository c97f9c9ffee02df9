"""The options of `heartage ct`."""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from heartage_model.app.options import Jobs, Resume, Scheduler, Table
from heartage_model.errors import InputError

app = Typer(help="Non-contrast cardiac CT: biomarkers from masks, and a nested encoder.", no_args_is_help=True)

_EXTRAS = {"ct": ("nibabel", "skimage"), "learn": ("nibabel", "skimage", "torch", "monai", "einops", "safetensors")}

ScanPaths = Annotated[
    list[Path],
    Argument(metavar="SCAN...", help="NIfTI files, folders of one DICOM series, or folders of those.", readable=False),
]
Subjects = Annotated[
    Path | None, Option(metavar="TABLE", help="Table with record; its other columns, such as outcomes, are carried.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1)]
Measured = Annotated[Path, Argument(metavar="TABLE", help="Scans and their biomarkers, as ct measure writes them.")]
EncoderFile = Annotated[Path, Option("--model", metavar="FILE", help="An encoder from ct train.")]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1, ... By default a GPU if there is one.")]


class Form(StrEnum):
    joint = "joint"
    experts = "experts"


class Size(StrEnum):
    small = "small"
    large = "large"


@app.command()
def measure(
    scans: ScanPaths,
    masks: Annotated[
        Path, Option(metavar="DIR", help="A NIfTI file per structure; for several scans, in a subfolder for each.")
    ],
    output: Table = None,
    subjects: Subjects = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    resume: Resume = False,
) -> None:
    """Six biomarkers and 70 shape features for each scan."""
    _require("ct")
    from heartage_model.app.ct.inputs import Scans
    from heartage_model.app.ct.measuring import Measurements

    if scheduler:  # its workers start elsewhere than in our folder
        scans, masks = [path.absolute() for path in scans], masks.absolute()
    with Scans(scans) as found:
        settings = {"masks": str(masks.resolve())}
        raise Exit(Measurements(found, masks, subjects).deliver(output, settings, jobs, scheduler, resume))


@app.command()
def train(
    table: Measured,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL.safetensors", help="The encoder to write.")],
    form: Annotated[Form, Option(help="One encoder, or one for each biomarker and their fusion.")] = Form.joint,
    size: Annotated[Size, Option(help="small: 32 x 32 x 16 cells. large: 160 x 160 x 64, for a GPU.")] = Size.small,
    epochs: Annotated[int, Option(metavar="N", help="For each expert and the fusion too.")] = 30,
    batch_size: Annotated[int, Option(metavar="N")] = 16,
    learning_rate: Annotated[float, Option(metavar="RATE", help="The highest, of the heads and pooling.")] = 0.01,
    field: Annotated[
        tuple[float, float, float] | None,
        Option(metavar="X Y Z", help="What the encoder sees, in mm. By default, the training scans' extent."),
    ] = None,
    fold: Annotated[int, Option(metavar="0-4", help="Which patients validate. The test set is the same in all.")] = 0,
    one_scan_each: Annotated[bool, Option("--one-scan-each", help="No patient has two scans in the table.")] = False,
    seed: Seed = 0,
    device: Device = None,
    jobs: Jobs = None,
    resume: Resume = False,
) -> None:
    """Train a nested encoder on scans and their biomarkers, never on outcomes."""
    _require("learn")
    from heartage_model.app.ct.training import train_encoder
    from heartage_model.app.run import say

    train_encoder(
        table, output, resume=resume, jobs=jobs, device=device, form=form.value, size=size.value, epochs=epochs,
        batch_size=batch_size, learning_rate=learning_rate, field_mm=field, fold=fold, seed=seed,
        one_scan_each=one_scan_each,
    )  # fmt: skip
    say(f"Wrote {output}")


@app.command()
def embed(
    scans: ScanPaths,
    model: EncoderFile,
    output: Table = None,
    dimensions: Annotated[int, Option(metavar="N", help="The prefix to keep: 8, 16, ... or 1024.")] = 1024,
    subjects: Subjects = None,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    resume: Resume = False,
) -> None:
    """Each scan's embedding, and the biomarkers read from it. No masks are needed."""
    _require("learn")
    from heartage_model.app.ct.embedding import Embeddings
    from heartage_model.app.ct.inputs import Scans
    from heartage_model.app.inputs import file_digest

    with Scans([path.absolute() for path in scans] if scheduler else scans) as found:
        table = Embeddings(found, model, device, dimensions, subjects)
        settings = {"model": file_digest(model), "dimensions": dimensions}
        raise Exit(table.deliver(output, settings, jobs, scheduler, resume))


@app.command()
def evaluate(
    table: Measured,
    model: EncoderFile,
    output: Annotated[Path, Option("--output", "-o", metavar="RESULT.json", help="The figures to write.")],
    device: Device = None,
    jobs: Jobs = None,
) -> None:
    """The ICC of each biomarker by prefix length, and on damaged scans, for patients the encoder never saw."""
    _require("learn")
    from heartage_model.app.ct.evaluating import describe_evaluation, evaluate_encoder
    from heartage_model.app.output import check_output, write_json

    check_output(output, (".json",), [table])
    result = evaluate_encoder(table, model, device=device, jobs=jobs)
    write_json(output, result)
    print(describe_evaluation(result))
    raise Exit(1 if result["rows_failed"] else 0)


@app.command()
def simulate(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="A new folder.")],
    patients: Annotated[int, Option(min=1, max=100_000, metavar="N", help="Each takes 3 MB.")] = 10,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Chest phantoms in DIR/scans, their masks in DIR/masks, and made-up outcomes in DIR/subjects.csv."""
    _require("ct")
    from heartage_model.app.ct.simulating import simulate_scans

    simulate_scans(output, patients, seed, jobs)


def _require(extra: str) -> None:
    if not all(map(find_spec, _EXTRAS[extra])):
        raise InputError(f'this command needs the extra `{extra}`: in a checkout, pip install ".[{extra}]"')
