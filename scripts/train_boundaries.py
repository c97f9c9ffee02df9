"""Train the boundary network and write its weights, or cross-validate the training by subject.

A first network learns LUDB's marks. It places the durations of GE MUSE and of PTB's referees on their
beats, model-labels those beats' P waves, and tells how LUDB's and PTB's conventions differ from MUSE's.
The final one learns all three at MUSE's level.
"""

import argparse
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, delayed
from torch import nn

from benchmarks import datasets
from heartage_signal.delineation import delineate
from heartage_signal.delineation.network import BOUNDARIES, CHANNELS, DILATIONS, WEIGHTS_FILE, Network
from heartage_signal.delineation.traces import LENGTH, TRACES
from scripts.boundary_examples import Example, collect, vary

BATCH = {"ludb": 6, "muse": 16, "ptb": 2, "ptb-xl": 10, "paced": 2}
FIRST_BATCH = {"ludb": 24}
SURE_DOUBT_MS = 14  # the first network labels only the P waves that it is this sure of
FIRST_STEPS, STEPS = 1200, 7000  # longer training learns LUDB's 100 records by heart
MARK_BLUR_STEPS = torch.tensor([1.0, 1.0, 0.6, 0.8, 1.2])[:, None]
SPANS = [[BOUNDARIES.index(end) for end in ends] for ends in datasets.INTERVALS.values()]


class TrainableNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv1d(TRACES, CHANNELS, 1)
        self.blocks = nn.ModuleList(nn.Conv1d(CHANNELS, CHANNELS, 3, padding=d, dilation=d) for d in DILATIONS.tolist())
        self.head = nn.Conv1d(CHANNELS, len(BOUNDARIES) + 2, 1)

    def forward(self, traces: torch.Tensor) -> torch.Tensor:
        state = self.stem(traces).relu()
        for block in self.blocks:
            state = state + block(state).relu()
        return self.head(state)

    def export(self) -> Network:
        def matrix(layer: nn.Conv1d) -> np.ndarray:
            return torch.cat([layer.weight.flatten(1), layer.bias[:, None]], 1).detach().numpy()

        return Network(matrix(self.stem), np.array([matrix(block) for block in self.blocks]), matrix(self.head))


def loss(scores: torch.Tensor, marks: torch.Tensor, valid: torch.Tensor, findings: torch.Tensor) -> torch.Tensor:
    """Cross-entropy against blurred marks, absolute error of the intervals, and the two findings."""
    scores, grid = scores.masked_fill(~valid[:, None], -50), torch.arange(LENGTH)
    known, marks = marks.isfinite(), marks.nan_to_num()
    belief = scores[:, :-2].log_softmax(2)
    target = (-0.5 * ((grid - marks[..., None]) / MARK_BLUR_STEPS).square().clamp(max=60)).softmax(2)
    placing = (-(target * belief).sum(2) * known).sum()
    error = (belief.exp() * grid).sum(2) - marks
    lengths = sum(
        ((error[:, b] - error[:, a]).abs().clamp(max=10) * (known[:, a] & known[:, b])).sum() for a, b in SPANS
    )
    presence = nn.functional.binary_cross_entropy_with_logits(
        scores[:, -2:].amax(2), findings.nan_to_num(), reduction="none"
    )
    return (placing + 0.5 * lengths + 3 * (presence * findings.isfinite()).sum()) / len(scores)


def optimise(
    model: TrainableNetwork, examples: list[Example], sizes: dict[str, int], steps: int, rng: np.random.Generator
) -> Network:
    pools = {source: [e for e in examples if e.source == source] for source in sizes}
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        batch = [pool[i] for source, pool in pools.items() for i in rng.integers(len(pool), size=sizes[source])]
        traces, marks, valid, findings = (
            torch.from_numpy(np.array(part)) for part in zip(*(vary(e, rng) for e in batch), strict=True)
        )
        optimiser.zero_grad()
        loss(model(traces), marks.float(), valid, findings).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimiser.step()
        schedule.step()
    return model.export()


def measure(network: Network, examples: list[Example]) -> pd.DataFrame:
    rows = []
    for example in examples:
        waves = delineate(example.beat, example.rr_ms, network)
        marks = {name: getattr(waves, name) - example.beat.centre for name in BOUNDARIES}
        lengths = {name: marks[last] - marks[first] for name, (first, last) in datasets.INTERVALS.items()}
        known = {name: getattr(example, name) for name in ("source", "record", "copy", "has_p")}
        rows.append(
            known
            | marks
            | lengths
            | {
                "true_qrs_ms": example.qrs_ms,
                "true_qt_ms": example.qt_ms,
                "p_doubt_ms": max(waves.doubt_ms[:2]),
                "p_evidence": waves.p_evidence,
                "pacing_evidence": waves.pacing_evidence,
            }
        )
    return pd.DataFrame(rows)


def at_muse_level(examples: list[Example], first: Network) -> list[Example]:
    found = measure(first, examples)
    qrs_excess, qt_excess = (
        (found[n] - found[f"true_{n}"]).groupby(found.source).median() for n in ("qrs_ms", "qt_ms")
    )
    inward = qrs_excess["muse"] / 2  # LUDB's outermost marks. The P onset moves with the QRS onset, which keeps PR
    ludb_shift = np.array([inward, 0, inward, -inward, inward - qt_excess["muse"]])
    labelled = []
    for example, row in zip(examples, found.itertuples(), strict=True):
        marks, onset = example.marks_ms + ludb_shift, row.qrs_on + inward
        if example.source == "muse":
            onset += 0.3 * np.clip(row.qrs_ms - 2 * inward - example.qrs_ms, -15, 15)  # offsets are the less sure
            marks[2:] = onset, onset + example.qrs_ms, onset + example.qt_ms
        elif example.source == "ptb":
            marks[2], marks[4] = onset, onset + example.qt_ms + qt_excess["ptb"] - qt_excess["muse"]
        if example.source != "ludb" and example.has_p == 1 and row.p_doubt_ms < SURE_DOUBT_MS:
            marks[:2] = np.array([row.p_on, row.p_off]) + ludb_shift[:2]
        labelled.append(replace(example, marks_ms=marks))
    return labelled


def train(examples: list[Example], steps: int) -> Network:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    model, rng = TrainableNetwork(), np.random.default_rng(0)
    first = optimise(model, examples, FIRST_BATCH, FIRST_STEPS, rng)
    return optimise(model, at_muse_level(examples, first), BATCH, steps, rng)


def held_out(examples: list[Example], tested: np.ndarray, steps: int) -> pd.DataFrame:
    network = train([example for example, test in zip(examples, tested, strict=True) if not test], steps)
    return measure(network, [example for example, test in zip(examples, tested, strict=True) if test])


def summarise(found: pd.DataFrame, data: Path) -> pd.DataFrame:
    """Spread and offset in ms against each reference, on the records that the accuracy benchmark scores."""
    ludb, chapman = datasets.ludb(data / "ludb"), datasets.chapman(data / "chapman")
    references = {
        "ludb": ludb[~ludb.paced & ~ludb.flutter],
        "muse": chapman[chapman.rhythm.isin(["SR", "SB"])],
        "ptb": datasets.ptb(data / "ptbdb"),
    }
    rows = {}
    for source, reference in references.items():
        for copy in ("original", "100 Hz"):
            ours = found[(found.source == source) & (found["copy"] == copy)].set_index("record")
            for name in reference.columns.intersection(list(datasets.INTERVALS)):
                error = (ours[name] - reference[name]).dropna()
                rows[source, copy, name] = {
                    "records": len(error),
                    "spread": datasets.spread(error),
                    "offset": error.median(),
                }
    return pd.DataFrame(rows).T.round(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with ludb, chapman, ptbdb, ptb-xl and noise")
    parser.add_argument("--cross-validate", type=Path, metavar="CSV", help="write held-out marks here, and no weights")
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()
    examples = collect(options.data)
    if options.cross_validate:
        fold = datasets.folds(pd.Series([example.subject for example in examples])).to_numpy()
        found = pd.concat(Parallel(-1)(delayed(held_out)(examples, fold == k, options.steps) for k in np.unique(fold)))
        found.to_csv(options.cross_validate, index=False)
        print(summarise(found, options.data).to_string())
    else:
        np.savez(WEIGHTS_FILE, **asdict(train(examples, options.steps)))


if __name__ == "__main__":
    main()
