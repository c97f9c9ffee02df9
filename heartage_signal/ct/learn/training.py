"""Fitting an encoder to biomarkers. Nothing here is given an outcome."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from heartage_signal.compiled import Floats, Integers
from heartage_signal.ct.learn.checkpoint import Checkpoint
from heartage_signal.ct.learn.design import Design
from heartage_signal.ct.learn.encoder import Encoder, choose_device
from heartage_signal.ct.learn.network import Nested, Network, SwinEncoder
from heartage_signal.errors import ScanError

WEIGHT_DECAY, WARM_UP_SHARE, MAX_GRADIENT = 0.05, 0.1, 1.0
HUBER_SD = 0.5  # larger errors count linearly, as a failed mask gives a wild target
FUSION_RATE = 6e-3
TRANSFORMER_PACE = 0.03  # of the learning rate; at the heads' pace, a wide one shakes the gates too much to learn
GPU_LOADERS = 4


@dataclass(frozen=True, eq=False)
class Examples:
    inputs: Any  # indexed by row; for scans, their `Channels`, which may lie on disk
    biomarkers: Floats  # (row, target), with NaN for those withheld
    training: Integers
    validation: Integers


@dataclass(frozen=True)
class Step:
    stage: str
    epoch: int
    done: int  # batches, over all stages
    total: int
    losses: tuple[float, float] | None = None  # in training and validation, at the end of an epoch


def train(
    design: Design,
    examples: Examples,
    checkpoint_file: Path,
    *,
    device: str | None = None,
    report: Callable[[Step], None] = lambda step: None,
) -> Encoder:
    """Goes on from `checkpoint_file` if it exists, to the same weights as an unbroken run on the CPU.

    Experts are trained one by one and frozen before their fusion. Each stage keeps its best epoch in validation.
    """
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(design.seed)
        network = Network(design).to(chosen := choose_device(device))
    checkpoint = Checkpoint(checkpoint_file, design, network)
    if checkpoint_file.exists():
        checkpoint.restore()
    scores = np.column_stack(
        [target.standardised(values) for target, values in zip(design.targets, examples.biomarkers.T, strict=True)]
    )
    trainer = _Trainer(design, examples, checkpoint, chosen, len(network.experts) + 1, report)
    seen = np.append(examples.training, examples.validation)
    network.usual = sum((channels[:, 0].sum(0) for channels in trainer.batches(seen)), 0 * network.usual) / len(seen)
    network.farthest = trainer.outputs(network.distance, seen).max()
    for number, expert in enumerate(network.experts):
        trainer.fit(
            number, design.targets[number].name, cast(Nested, expert), scores[:, [number]], design.learning_rate
        )
    if network.experts:
        joined = trainer.outputs(network.eval().main_inputs, np.arange(len(scores))).cpu()
        trainer = replace(trainer, examples=replace(examples, inputs=joined))
    name, rate = ("fusion", FUSION_RATE) if network.experts else ("joint", design.learning_rate)
    trainer.fit(len(network.experts), name, network.main, scores, rate)
    return Encoder(design, network.eval())


@dataclass(frozen=True, eq=False)
class _Trainer:
    design: Design
    examples: Examples
    checkpoint: Checkpoint
    device: torch.device
    stages: int
    report: Callable[[Step], None]

    def fit(self, stage: int, name: str, module: Nested, scores: Floats, rate: float) -> None:
        state, epochs, rows = self.checkpoint, self.design.epochs, self.examples.training
        if (first := state.epochs_done - stage * epochs) > epochs:
            return
        targets = torch.tensor(scores, dtype=torch.float32, device=self.device)
        optimiser = torch.optim.AdamW(_paced_groups(module), rate, weight_decay=WEIGHT_DECAY, fused=True)
        if first:
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state.moments})
        else:
            state.best_loss, state.best = math.inf, {}
        batches = max(len(rows) // self.design.batch_size, 1)  # of even size: a batch of one cannot be standardised
        for epoch in range(first, epochs):
            order = np.array_split(np.random.default_rng((self.design.seed, stage, epoch)).permutation(rows), batches)
            module.train()
            total = 0.0
            for number, (batch, inputs) in enumerate(zip(order, self._load(order), strict=True)):
                for group in optimiser.param_groups:
                    group["lr"] = rate * group["pace"] * _schedule((epoch + (number + 0.5) / batches) / epochs)
                loss = nested_loss(module(inputs), targets[batch])
                optimiser.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(module.parameters(), MAX_GRADIENT)
                optimiser.step()
                total += loss.item()
                step = Step(name, epoch + 1, state.epochs_done * batches + number + 1, self.stages * epochs * batches)
                self.report(step)
            held = self.examples.validation
            if not math.isfinite(held_loss := nested_loss(self.outputs(module.eval(), held), targets[held]).item()):
                raise ScanError(f"training diverged in epoch {epoch + 1} of {name}; lower the learning rate")
            if held_loss < state.best_loss:
                state.best_loss, state.best = held_loss, {key: one.clone() for key, one in module.state_dict().items()}
            state.epochs_done += 1
            state.save_if_due(optimiser)
            self.report(replace(step, losses=(total / batches, held_loss)))
        module.load_state_dict(state.best)

    @torch.no_grad()
    def outputs(self, function: Callable[[Tensor], Tensor], rows: Integers) -> Tensor:
        return torch.cat([function(inputs) for inputs in self.batches(rows)])

    def batches(self, rows: Integers) -> Iterator[Tensor]:
        return self._load(np.array_split(rows, math.ceil(len(rows) / self.design.batch_size)))

    def _load(self, batches: Sequence[Integers]) -> Iterator[Tensor]:
        on_gpu = self.device.type == "cuda"
        rows = [batch.tolist() for batch in batches]
        loader = DataLoader(
            self.examples.inputs, batch_sampler=rows, num_workers=GPU_LOADERS * on_gpu, pin_memory=on_gpu
        )
        return (inputs.to(self.device).float() for inputs in loader)


def nested_loss(scores: Tensor, targets: Tensor) -> Tensor:
    """The mean Huber loss of (scan, prefix, target) scores, over the (scan, target) values that are known."""
    known = ~targets.isnan()
    wanted = targets.nan_to_num()[:, None].expand_as(scores)
    errors = nn.functional.smooth_l1_loss(scores, wanted, reduction="none", beta=HUBER_SD).mean(1)
    return (errors * known).sum() / known.sum().clamp(min=1)


def _paced_groups(module: Nested) -> list[dict[str, Any]]:
    slow = list(module.body.transformer().parameters()) if isinstance(module.body, SwinEncoder) else []
    fast = [one for one in module.parameters() if all(one is not other for other in slow)]
    return [{"params": fast, "pace": 1}, {"params": slow, "pace": TRANSFORMER_PACE}]


def _schedule(progress: float) -> float:
    """The share of the learning rate: a linear rise, then half a cosine."""
    return min(progress / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2
