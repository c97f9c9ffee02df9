"""The options of `heartage ct`."""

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
