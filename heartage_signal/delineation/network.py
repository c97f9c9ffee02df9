"""A small dilated convolutional network that scores every step as each wave boundary.

`scripts/train_boundaries.py` trains it and writes `network.npz`.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from heartage_signal.compiled import Float32s, Floats, Integers, kernel

BOUNDARIES = ("p_on", "p_off", "qrs_on", "qrs_off", "t_off")
CHANNELS = 16
DILATIONS = np.array([1, 2, 4, 8, 16, 32, 1])
QUARTILES = np.array([0.25, 0.5, 0.75])
WEIGHTS_FILE = Path(__file__).with_name("network.npz")


@dataclass(frozen=True, eq=False)
class Network:
    """Each matrix has its bias as the last column."""

    stem: Float32s  # (CHANNELS, traces + 1)
    blocks: Float32s  # (block, CHANNELS, 3 CHANNELS + 1): residual layers over the steps before, at and after
    head: Float32s  # (boundaries + 2, CHANNELS + 1); the last two rows score that a P wave, or a pacing spike, is there

    def scores(self, traces: Float32s) -> Float32s:
        """Logits (boundaries + 2, step)."""
        length, margin = traces.shape[1], int(DILATIONS[-2])
        scores = np.empty((len(self.head), length), np.float32)
        state = np.zeros((CHANNELS, length + 2 * margin), np.float32)
        _forward(
            traces,
            self.stem,
            self.blocks,
            self.head,
            DILATIONS,
            state,
            np.empty((CHANNELS, length), np.float32),
            scores,
        )
        return scores


@cache
def shipped_network() -> Network:
    with np.load(WEIGHTS_FILE) as arrays:
        return Network(**arrays)


def quartiles(logits: Float32s) -> Floats:
    """(row, 3) quartiles, in steps, of the distribution over steps that each row of logits gives."""
    result = np.empty((len(logits), len(QUARTILES)))
    _quantiles(np.exp(logits - logits.max(axis=1, keepdims=True)), QUARTILES, result)
    return result


@kernel
def _quantiles(masses: Float32s, shares: Floats, result: Floats) -> None:
    for row in range(len(masses)):
        total = 0.0
        for mass in masses[row]:
            total += mass
        below, step = 0.0, 0
        for k in range(len(shares)):
            while step < masses.shape[1] - 1 and below + masses[row, step] < shares[k] * total:
                below, step = below + masses[row, step], step + 1
            result[row, k] = step - 0.5 + (shares[k] * total - below) / masses[row, step]


@kernel
def _mix(weights: Float32s, inputs: Float32s, first: int, outputs: Float32s) -> None:
    for row in range(len(outputs)):
        target = outputs[row]
        for i in range(len(target)):
            target[i] = weights[row, -1]
        for channel in range(len(inputs)):
            source, weight = inputs[channel, first:], weights[row, channel]
            for i in range(len(target)):
                target[i] += weight * source[i]


@kernel
def _forward(
    traces: Float32s, stem: Float32s, blocks: Float32s, head: Float32s, dilations: Integers, state: Float32s,
    update: Float32s, scores: Float32s,
) -> None:  # fmt: skip
    length = traces.shape[1]
    margin = (state.shape[1] - length) // 2
    _mix(stem, traces, margin - margin, update)
    for block in range(len(blocks) + 1):
        for row in range(CHANNELS):
            target, change = state[row, margin:], update[row]
            for i in range(length):
                target[i] += max(change[i], np.float32(0))
        if block == len(blocks):
            break
        gap = dilations[block]
        for row in range(0, CHANNELS, 2):  # two outputs from two inputs at once: fewer loads for each product
            one, two, u, v = update[row], update[row + 1], blocks[block, row], blocks[block, row + 1]
            for i in range(length):
                one[i], two[i] = u[-1], v[-1]
            for channel in range(0, CHANNELS, 2):
                a, b, c = state[channel, margin - gap :], state[channel, margin:], state[channel, margin + gap :]
                d, e, f = (
                    state[channel + 1, margin - gap :],
                    state[channel + 1, margin:],
                    state[channel + 1, margin + gap :],
                )
                k = 3 * channel
                u0, u1, u2, u3, u4, u5 = u[k], u[k + 1], u[k + 2], u[k + 3], u[k + 4], u[k + 5]
                v0, v1, v2, v3, v4, v5 = v[k], v[k + 1], v[k + 2], v[k + 3], v[k + 4], v[k + 5]
                for i in range(length):
                    ai, bi, ci, di, ei, fi = a[i], b[i], c[i], d[i], e[i], f[i]
                    one[i] += u0 * ai + u1 * bi + u2 * ci + u3 * di + u4 * ei + u5 * fi
                    two[i] += v0 * ai + v1 * bi + v2 * ci + v3 * di + v4 * ei + v5 * fi
    _mix(head, state, margin, scores)
