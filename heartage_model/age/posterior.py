"""The normal posterior of heart age given body age and the composites."""

import numpy as np

from heartage_model.age.columns import Floats


def posterior_gains(theta: Floats, covariance: Floats, prior_sd: float, observed: Floats) -> tuple[Floats, Floats]:
    """Years of gap per unit of each composite's residual, (person, composite), and the posterior variance.

    `theta` is (person, composite). A composite that is not `observed` drops out of θ and Λ, and has gain zero.
    """
    pairs = np.logical_and(observed[:, :, None], observed[:, None, :])
    theta = np.where(observed, theta, 0.0)
    weights = np.linalg.solve(np.where(pairs, covariance, np.eye(len(covariance))), theta[:, :, None])[:, :, 0]
    variance = 1 / ((weights * theta).sum(axis=1) + prior_sd**-2)
    return variance[:, None] * weights, variance
