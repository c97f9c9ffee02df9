"""The networks: a 3-D Swin encoder, the fusion of several, and a linear head on each prefix of the embedding."""

from typing import cast

import numpy as np
import torch
from einops import rearrange
from monai.networks.nets.swin_unetr import BasicLayer, PatchMergingV2
from torch import Tensor, nn
from torch.nn import functional

from heartage_signal.ct.learn.design import CALCIUM_OFFSET, PREFIXES, Architecture, Design
from heartage_signal.ct.learn.grid import WINDOWS_HU, Grid

PATCH = 4  # cells along each edge of a token
GATES, POOLED_PER_STAGE, HIDDEN = 4, 16, 128
# Soft thresholds that tell air, lung, fat, blood and muscle apart: (window, level, softness) in HU. Levels are learned.
TISSUE_STEPS = ((0, -600, 100), (0, -300, 100), (1, -40, 20), (1, 10, 10), (1, 35, 4), (1, 50, 4))
AMOUNTS = len(TISSUE_STEPS) + 2
CROWDED_MM3, BLOCK_MM = 100.0, 8.0  # of calcium in a block and its neighbours; far more is bone
_CELLS, _TOKENS = "b c (x i) (y j) (z k)", "b x y z (c i j k)"


class Network(nn.Module):
    """The joint form has no experts, and its `main` takes the scan; otherwise it takes the experts' embeddings."""

    usual: Tensor
    farthest: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        experts = len(design.targets) if design.form == "experts" else 0
        self.experts = nn.ModuleList(Nested(SwinEncoder(design.architecture, design.grid), 1) for _ in range(experts))
        self.main = Nested(
            Fusion(experts) if experts else SwinEncoder(design.architecture, design.grid), len(design.targets)
        )
        # The mean wide window of the scans that it learned from, and the `distance` of the least usual one.
        self.register_buffer("usual", torch.zeros(design.grid.shape))
        self.register_buffer("farthest", torch.ones(()))

    def main_inputs(self, channels: Tensor) -> Tensor:
        if not self.experts:
            return channels
        embeddings, scores = zip(*(cast(Nested, expert).both(channels) for expert in self.experts), strict=True)
        return torch.cat([*embeddings, *(one[:, -1] for one in scores)], 1)

    def forward(self, channels: Tensor) -> Tensor:
        return self.main.body(self.main_inputs(channels))

    def distance(self, channels: Tensor) -> Tensor:
        return (channels[:, 0] - self.usual).square().mean((1, 2, 3)).sqrt()


class Nested(nn.Module):
    """Matryoshka supervision: every prefix of the embedding must give the targets by itself."""

    def __init__(self, body: nn.Module, targets: int) -> None:
        super().__init__()
        self.body = body
        self.heads = nn.ModuleList(_zeroed(nn.Linear(length, targets)) for length in PREFIXES)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.scores(self.body(inputs))

    def both(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        embeddings = self.body(inputs)
        return embeddings, self.scores(embeddings)

    def scores(self, embeddings: Tensor) -> Tensor:
        """(scan, prefix, target). Long prefixes are scaled down, so that all heads learn at one pace."""
        return torch.stack(
            [
                head(embeddings[:, :length] * PREFIXES[0] / length)
                for head, length in zip(self.heads, PREFIXES, strict=True)
            ],
            1,
        )


class Fusion(nn.Module):
    """A perceptron on the experts' joined embeddings, beside a direct path from what their own heads read there."""

    def __init__(self, experts: int) -> None:
        super().__init__()
        self.sizes = [experts * PREFIXES[-1], experts]
        self.layers = nn.Sequential(nn.Linear(self.sizes[0], HIDDEN), nn.GELU(), nn.Linear(HIDDEN, PREFIXES[-1]))
        self.direct = nn.Linear(experts, PREFIXES[-1])

    def forward(self, joined: Tensor) -> Tensor:
        embeddings, scores = joined.split(self.sizes, 1)
        # Thousands of correlated inputs all pull one way, so unscaled they make each step far too long.
        return self.layers(embeddings / self.sizes[0] ** 0.5) + self.direct(scores)


class Projection(nn.Module):
    """To the embedding. Sums over a whole chest differ little between people, so they are standardised first."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm1d(inputs, affine=False)
        self.direct = nn.Linear(inputs, PREFIXES[-1])
        self.layers = nn.Sequential(nn.Linear(inputs, HIDDEN), nn.GELU(), nn.Linear(HIDDEN, PREFIXES[-1]))

    def forward(self, features: Tensor) -> Tensor:
        features = self.standardise(features)
        return self.direct(features) + self.layers(features)


class SwinEncoder(nn.Module):
    """Swin stages, pooled in two ways: the mean of each stage's tokens, and amounts of tissue summed inside gates."""

    steps: Tensor

    def __init__(self, architecture: Architecture, grid: Grid) -> None:
        super().__init__()
        widths = [architecture.width << stage for stage in range(len(architecture.depths))]
        self.cell_mm3 = grid.cell_mm3
        lines = [
            (np.diff(WINDOWS_HU[window])[0] / softness, (WINDOWS_HU[window][0] - level) / softness)
            for window, level, softness in TISSUE_STEPS
        ]
        self.register_buffer("steps", torch.tensor(lines, dtype=torch.float32).T.reshape(2, -1, 1, 1, 1).contiguous())
        self.step_shifts = nn.Parameter(torch.zeros(len(TISSUE_STEPS), 1, 1, 1))
        self.patches = nn.Linear(AMOUNTS * PATCH**3, widths[0])
        self.places = nn.Parameter(torch.zeros(*(cells // PATCH for cells in grid.shape), widths[0]))
        self.stages = nn.ModuleList(
            BasicLayer(width, depth, 1 << stage, architecture.window, [0.0] * depth, mlp_ratio=2.0, qkv_bias=True)
            for stage, (width, depth) in enumerate(zip(widths, architecture.depths, strict=True))
        )
        self.merges = nn.ModuleList(PatchMergingV2(width) for width in widths[:-1])
        self.readouts = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, POOLED_PER_STAGE), nn.GELU()) for width in widths
        )
        self.gates = Gates(widths, grid)
        self.projection = Projection(POOLED_PER_STAGE * len(widths) + GATES * AMOUNTS)

    def transformer(self) -> nn.Module:
        """The wide layers that make and read the tokens."""
        return nn.ModuleList([self.patches, self.stages, self.merges, self.readouts, self.gates.from_deeper])

    def forward(self, channels: Tensor) -> Tensor:
        windows = channels[:, [window for window, _, _ in TISSUE_STEPS]]
        tissues = torch.addcmul(self.steps[1] + self.step_shifts, windows, self.steps[0]).sigmoid_()
        calcium_mm3 = channels[:, len(WINDOWS_HU) :] * self.cell_mm3
        cells = torch.cat([2 * tissues - 1, torch.log1p(calcium_mm3) / 3], 1)
        patches = rearrange(cells, f"{_CELLS} -> {_TOKENS}", i=PATCH, j=PATCH, k=PATCH)
        tokens, by_stage = self.patches(patches) + self.places, []
        for number, stage in enumerate(self.stages):
            by_stage.append(stage(tokens.movedim(-1, 1)).movedim(1, -1))
            if number < len(self.merges):
                tokens = self.merges[number](by_stage[-1])
        means = [readout(tokens).mean((1, 2, 3)) for readout, tokens in zip(self.readouts, by_stage, strict=True)]
        gates = self.gates(cells, calcium_mm3[:, :1], by_stage).flatten(2)
        millilitres = gates @ tissues.flatten(2).mT * (self.cell_mm3 / 1000)
        sums = torch.cat([millilitres, gates @ calcium_mm3.flatten(2).mT / CALCIUM_OFFSET], 2)
        return self.projection(torch.cat([*means, torch.log1p(sums).flatten(1)], 1))


class Gates(nn.Module):
    """Soft regions, cell by cell, that no mask supervises.

    A chest has a thousand times more bone than plaque, so a sum over all of it gives calcium no gradient to follow.
    The gates therefore start open near the middle, where the heart is, and shut where calcium crowds.
    """

    def __init__(self, widths: list[int], grid: Grid) -> None:
        super().__init__()
        cells_per_block = np.round(BLOCK_MM * np.divide(grid.shape, grid.field_mm))
        self.block = cells_per_block.clip(1, np.divide(grid.shape, 3)).astype(int).tolist()  # pooled three at a time
        self.from_deeper = nn.ModuleList(nn.Linear(width, widths[0]) for width in widths[1:])
        self.from_tokens = nn.Sequential(
            nn.LayerNorm(widths[0]), nn.Linear(widths[0], 64), nn.GELU(), _zeroed(nn.Linear(64, GATES * PATCH**3))
        )
        self.from_cells = nn.Parameter(torch.zeros(GATES, AMOUNTS))
        self.centres = nn.Parameter(0.1 * torch.randn(3, GATES, 1))  # the field runs from -1 to 1
        self.narrowness = nn.Parameter(torch.linspace(2, 3.5, GATES)[:, None].repeat(3, 1, 1))
        self.openness = nn.Parameter(torch.full((GATES, 1, 1, 1), 4.0))
        self.crowding = nn.Parameter(torch.full((GATES, 1, 1, 1), -2.0))

    def forward(self, cells: Tensor, calcium_mm3: Tensor, by_stage: list[Tensor]) -> Tensor:
        first, *deeper = by_stage
        for narrow, tokens in zip(self.from_deeper, deeper, strict=True):
            first = first + functional.interpolate(narrow(tokens).movedim(-1, 1), first.shape[1:4]).movedim(1, -1)
        logits = rearrange(self.from_tokens(first), f"{_TOKENS} -> {_CELLS}", i=PATCH, j=PATCH, k=PATCH)
        x, y, z = (
            ((torch.linspace(-1, 1, length, device=cells.device) - centre) * narrowness).square()
            for length, centre, narrowness in zip(cells.shape[2:], self.centres, self.narrowness, strict=True)
        )
        prior = self.openness - x[:, :, None, None] - y[:, None, :, None] - z[:, None, None]
        blocks_mm3 = functional.avg_pool3d(calcium_mm3, self.block, ceil_mode=True, divisor_override=1)
        nearby_mm3 = functional.avg_pool3d(blocks_mm3, 3, 1, 1, divisor_override=1)
        crowded = functional.interpolate(torch.log1p(nearby_mm3 / CROWDED_MM3), cells.shape[2:])
        local = torch.bmm(self.from_cells.expand(len(cells), -1, -1), cells.flatten(2)).view_as(logits)
        return torch.sigmoid(torch.addcmul(logits + local + prior, self.crowding, crowded))


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
