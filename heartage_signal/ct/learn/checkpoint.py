"""The state of a training between two epochs."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import torch

from heartage_signal.ct.io import naming
from heartage_signal.ct.learn.design import Design
from heartage_signal.ct.learn.encoder import Tensors, read_tensors, write_tensors
from heartage_signal.ct.learn.network import Network
from heartage_signal.errors import ScanError
from heartage_signal.io.fields import reading

WORK_PER_SAVE = 20  # short epochs are not all saved, so that saving takes a twentieth of the time at most


@dataclass
class Checkpoint:
    path: Path
    design: Design
    network: Network
    epochs_done: int = 0  # over all stages
    best_loss: float = math.inf
    best: Tensors = field(default_factory=dict)  # the present stage's weights at that validation loss
    moments: dict[int, Tensors] = field(default_factory=dict)  # its optimiser's state
    _due: float = 0.0

    def restore(self) -> None:
        with naming(self.path), reading("the checkpoint"):
            tensors, metadata = read_tensors(self.path)
            if msgspec.json.decode(metadata["design"], type=Design) != self.design:
                raise ScanError("it is of a training on other scans or with other settings")
            groups: dict[str, Tensors] = {}
            for key, tensor in tensors.items():
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = tensor
            self.network.load_state_dict(groups.pop("network"))
            self.best = groups.pop("best", {})
            self.moments = {int(parameter): state for parameter, state in groups.items()}
            self.epochs_done, self.best_loss = int(metadata["epochs_done"]), float(metadata["best_loss"])

    def save_if_due(self, optimiser: torch.optim.Optimizer) -> None:
        if (start := time.monotonic()) < self._due:
            return
        groups = {"network": self.network.state_dict(), "best": self.best, **optimiser.state_dict()["state"]}
        metadata = {
            "design": msgspec.json.encode(self.design).decode(),
            "epochs_done": str(self.epochs_done),
            "best_loss": repr(self.best_loss),
        }
        draft = self.path.with_suffix(".draft")
        write_tensors(
            draft, {f"{group}/{name}": one for group, some in groups.items() for name, one in some.items()}, metadata
        )
        draft.replace(self.path)
        self._due = time.monotonic() + WORK_PER_SAVE * (time.monotonic() - start)
