"""Fitting the age from the ECG alone."""

import warnings

import numpy as np
from sklearn.neural_network import MLPRegressor

from heartage_model.age.columns import People
from heartage_model.age.composite import transformed
from heartage_model.age.ecg_age import EcgAgeModel, Input, design
from heartage_model.age.fitting.paper import transforms
from heartage_model.age.fitting.smooth import is_optional

MIN_RECORDINGS = 500
# Small networks, averaged: side by side they are one wider network.
NETWORKS, UNITS, EPOCHS, WEIGHT_DECAY = 4, 24, 150, 3.0


def fit_ecg_age(healthy: People, measures: list[str]) -> EcgAgeModel | None:
    """None where there are too few recordings."""
    if len(healthy) < MIN_RECORDINGS:
        return None
    inputs = tuple(
        Input(
            measure=name,
            transform=transform,
            mean=float(np.nanmean(values)),
            sd=float(np.nanstd(values)),
            optional=is_optional(name),
        )
        for name in measures
        for transform in transforms(name)
        if np.nanstd(values := transformed(healthy.measure(name), transform)) > 0
    )
    scores, mean, sd = design(inputs, healthy).astype(np.float32), healthy.age.mean(), healthy.age.std()
    hidden, output, bias = [], [], 0.0
    for seed in range(NETWORKS):
        network = MLPRegressor(hidden_layer_sizes=(UNITS,), alpha=WEIGHT_DECAY, max_iter=EPOCHS, random_state=seed)
        with warnings.catch_warnings(action="ignore"):  # that it stops at `EPOCHS`
            network.fit(scores, ((healthy.age - mean) / sd).astype(np.float32))
        hidden.append(np.vstack([network.coefs_[0], network.intercepts_[0]]).T)
        output.append(network.coefs_[1][:, 0] * sd / NETWORKS)
        bias += (mean + network.intercepts_[1][0] * sd) / NETWORKS
    units, weights = np.vstack(hidden).astype(float).round(4), np.concatenate(output).astype(float).round(4)
    alive = (weights != 0) & units.any(axis=1)
    return EcgAgeModel(
        inputs=inputs,
        hidden=tuple(map(tuple, units[alive].tolist())),
        output=(*weights[alive].tolist(), float(bias)),
        limits=(float(healthy.age.min()), float(healthy.age.max())),
    )
