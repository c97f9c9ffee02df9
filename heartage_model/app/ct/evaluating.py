"""`heartage ct evaluate`: what an encoder recovers of the biomarkers of patients that it never saw."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from heartage_model.app.ct.biomarkers import read_biomarkers
from heartage_model.app.ct.resampling import resample_damaged
from heartage_model.app.ct.rows import ScanRow, ScanTask, with_progress
from heartage_model.app.ct.subjects import read_patient_splits
from heartage_model.app.inputs import PathLike
from heartage_model.app.run import say
from heartage_model.errors import InputError
from heartage_model.outcomes.agreement import MIN_PAIRS, agreement, icc
from heartage_model.outcomes.evaluation import plain
from heartage_model.outcomes.follow_up import UndefinedError
from heartage_model.outcomes.splits import LEARNED_FROM
from heartage_signal.ct.learn.design import PREFIXES
from heartage_signal.ct.learn.encoder import Encoder, load_encoder
from heartage_signal.ct.learn.perturbations import PERTURBATIONS


def evaluate_encoder(
    table: PathLike, model: PathLike, *, device: str | None = None, jobs: int | None = None
) -> dict[str, Any]:
    """The ICC of each biomarker from each prefix, and from the whole embedding of damaged scans."""
    encoder, rows = load_encoder(model, device), read_biomarkers(table)
    familiar = rows.get("patient", rows.path).map(read_patient_splits(model)).isin(LEARNED_FROM)
    embeddings, seen = _embed_unseen(encoder, rows[~familiar], jobs)
    seen |= set(rows.index[familiar])
    if "patient" in rows:
        seen |= set(rows.index[rows.patient.isin(set(rows.patient[list(seen)]) - {""})])
    lines = [line for line in embeddings if line not in seen]
    if len(lines) < MIN_PAIRS:
        raise InputError(f"{table}: only {len(lines)} usable scans are of patients that the encoder did not learn from")
    values = np.array([embeddings[line] for line in lines])  # (scan, clean and then damaged, dimension)
    estimates = [[encoder.biomarkers(one) for one in versions] for versions in values]
    robustness: dict[str, Any] = {
        name: {
            "similarity": _similarity(values[:, 0], values[:, number]),
            "icc": {},
        }
        for number, name in enumerate(PERTURBATIONS, 1)
    }
    recovery, withheld = {}, {}
    for target in encoder.design.targets:
        measured = rows.loc[lines, target.name].to_numpy()
        known = np.isfinite(measured)
        clean, *damaged = np.array([[one[target.name] for one in versions] for versions in estimates]).transpose(
            1, 2, 0
        )
        try:
            recovery[target.name] = {
                str(length): agreement(measured, estimated)
                | {"log_icc": float(icc(*target.standardised(np.array([measured, estimated])[:, known])))}
                for length, estimated in zip(PREFIXES, clean, strict=True)
            }
        except UndefinedError as error:
            withheld[target.name] = str(error)
            continue
        for figures, by_prefix in zip(robustness.values(), damaged, strict=True):
            figures["icc"][target.name] = float(icc(measured[known], by_prefix[-1, known]))
    if not recovery:
        raise InputError(f"{table}: {next(iter(withheld.values()))}")
    counts = {"rows": len(lines), "rows_learned_from": len(seen), "rows_failed": len(rows) - len(lines) - len(seen)}
    return plain(counts | {"recovery": recovery, "robustness": robustness, "withheld": withheld})


def describe_evaluation(result: dict[str, Any]) -> str:
    recovery = {
        name: {f"first {length}": one["icc"] for length, one in by.items()} for name, by in result["recovery"].items()
    }
    damaged = pd.DataFrame({name: figures["icc"] for name, figures in result["robustness"].items()}).T
    table = pd.concat([pd.DataFrame(recovery), damaged]).rename(columns=lambda name: name.partition("_")[0])
    lines = [f"ICC on {result['rows']:,} scans of unseen patients", table.to_string(float_format="{:.3f}".format)]
    return "\n".join(lines + [f"No figures for {name}: {reason}" for name, reason in result["withheld"].items()])


def _embed_unseen(encoder: Encoder, rows: pd.DataFrame, jobs: int | None) -> tuple[dict[int, np.ndarray], set[int]]:
    """By line, the embeddings of a scan and of its damaged copies; and the lines of scans that were learned from."""
    learned = frozenset(mark for mark, split in encoder.design.splits.items() if split in LEARNED_FROM)
    task = ScanTask(partial(resample_damaged, encoder.design.grid, learned))
    embeddings, seen = {}, set()
    results = with_progress(task.over(rows.path, len(rows), jobs=jobs), len(rows))
    for line, versions in zip(rows.index, results, strict=True):
        if versions is None:
            seen.add(line)
        elif isinstance(versions, ScanRow):
            continue
        elif cause := encoder.objection(versions[0]):
            say(f"{rows.path[line]}: {cause}")
        else:
            embeddings[line] = np.array([encoder.embed_channels(channels) for channels in versions])
    return embeddings, seen


def _similarity(clean: np.ndarray, damaged: np.ndarray) -> float:
    """The mean cosine, about the clean embeddings' centre: what all scans share does not count."""
    one, other = clean - clean.mean(axis=0), damaged - clean.mean(axis=0)
    return float(np.mean((one * other).sum(axis=1) / np.linalg.norm(one, axis=1) / np.linalg.norm(other, axis=1)))
