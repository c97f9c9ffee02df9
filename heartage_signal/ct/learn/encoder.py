"""A trained encoder, and its safetensors file."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save

from heartage_signal.compiled import Float32s, Floats
from heartage_signal.ct.io import naming
from heartage_signal.ct.learn.design import FORMAT, Design
from heartage_signal.ct.learn.grid import Channels
from heartage_signal.ct.learn.network import Network
from heartage_signal.ct.scan import Scan
from heartage_signal.errors import ScanError
from heartage_signal.io.fields import check_size, reading

MAX_FILE_MIB = 4096
STRANGE_DISTANCE = 1.2  # times that of the farthest scan learned from; 80 unseen phantoms reached 0.98

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True, eq=False)
class Encoder:
    design: Design
    network: Network

    def embed(self, scan: Scan) -> Float32s:
        """1,024 values, of which the first 8, 16, ... stand alone. `ScanError` for a scan that it is unfit for."""
        self.design.grid.admit(scan)
        if cause := self.objection(channels := self.design.grid.channels(scan)):
            raise ScanError(cause)
        return self.embed_channels(channels)

    @torch.no_grad()
    def embed_channels(self, channels: Channels) -> Float32s:
        """One scan at a time, so that its digits do not depend on its company."""
        return self.network(self._tensor(channels))[0].cpu().numpy()

    def objection(self, channels: Channels) -> str:
        familiar = self.network.distance(self._tensor(channels)) <= STRANGE_DISTANCE * self.network.farthest
        return "" if familiar else "it is unlike any scan that the encoder learned from"

    @torch.no_grad()
    def biomarkers(self, embedding: Float32s) -> dict[str, Floats]:
        """Each biomarker as read from each of the `PREFIXES`."""
        scores = self.network.main.scores(self._tensor(embedding))[0].cpu().numpy().astype(float)
        return {
            target.name: target.restored(column) for target, column in zip(self.design.targets, scores.T, strict=True)
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        metadata = {"heartage_encoder": str(FORMAT), "design": msgspec.json.encode(self.design).decode()}
        write_tensors(Path(path), self.network.state_dict(), metadata)

    def _tensor(self, values: Channels | Float32s) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(values)).to(self.network.usual.device).float()[None]


def load_encoder(path: str | os.PathLike[str], device: str | None = None) -> Encoder:
    chosen = choose_device(device)
    with naming(Path(path)), reading("the encoder's file"):
        tensors, metadata = read_tensors(Path(path))
        if (version := metadata.get("heartage_encoder")) is None:
            raise ScanError("it is no encoder that `heartage ct train` wrote")
        if version != str(FORMAT):
            raise ScanError(f"it has format {version[:10]}, which needs a later heartage")
        network = Network(design := msgspec.json.decode(metadata["design"], type=Design))
        network.load_state_dict(tensors)
    return Encoder(design, network.to(chosen).eval())


def choose_device(name: str | None) -> torch.device:
    """By default, a CUDA GPU where there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ScanError(f"torch cannot use the device {name or 'cuda'}: {str(error).splitlines()[0][:120]}") from error
    return device


def write_tensors(path: Path, tensors: Tensors, metadata: dict[str, str]) -> None:
    path.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, metadata))


def read_tensors(path: Path) -> tuple[Tensors, dict[str, str]]:
    path.open("rb").close()  # safetensors does not say why it cannot open a file
    check_size(path, MAX_FILE_MIB)
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name).clone() for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
