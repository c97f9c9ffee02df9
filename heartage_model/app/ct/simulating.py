"""`heartage ct simulate`: a folder of chest phantoms, their masks, and made-up outcomes."""

from functools import partial
from pathlib import Path

import numpy as np

from heartage_model.app.ct.rows import ScanRow, ScanTask
from heartage_model.app.output import write_table
from heartage_model.app.rows import rounded, text_column
from heartage_model.app.run import progress_bar
from heartage_model.errors import InputError
from heartage_signal.ct.phantom import chest_phantom

# Chosen so that a few hundred phantoms have enough events. They say nothing about people.
EVENTS_PER_YEAR, PER_LOG_PLAQUES, PER_WALL_MM, USUAL_WALL_MM = 0.025, 0.9, 0.25, 9.5
FOLLOW_UP_YEARS = (4, 14)


def simulate_scans(folder: Path, patients: int, seed: int, jobs: int | None) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: it is not empty; choose a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    names, hazards = [f"phantom_{number:05}" for number in range(patients)], []
    with progress_bar(patients) as advance:
        for hazard in ScanTask(partial(_write, folder, seed)).over(names, patients, jobs=jobs):
            if isinstance(hazard, ScanRow):
                raise InputError(f"{folder}: {hazard.notes[0]}")
            hazards.append(hazard)
            advance(1)
    rng = np.random.default_rng(seed)
    to_event, to_loss = rng.exponential(1 / np.array(hazards)), rng.uniform(*FOLLOW_UP_YEARS, patients)
    write_table(
        folder / "subjects.csv",
        {
            "record": text_column(names),
            "subject": text_column(names),
            "years": rounded(np.minimum(to_event, to_loss)),
            "event": (to_event <= to_loss).astype(int),
            "true_hazard": rounded(np.array(hazards)),
        },
    )


def _write(folder: Path, seed: int, name: str) -> float:
    """Returns the phantom's events per year."""
    phantom = chest_phantom((seed, 1 + int(name.rpartition("_")[2])))
    phantom.write(folder / "scans" / f"{name}.nii.gz", folder / "masks" / name)
    log_ratio = PER_LOG_PLAQUES * np.log1p(phantom.plaques) + PER_WALL_MM * (phantom.wall_mm - USUAL_WALL_MM)
    return float(EVENTS_PER_YEAR * np.exp(log_ratio))
