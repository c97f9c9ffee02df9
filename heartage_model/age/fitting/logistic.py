"""Logistic regression with any quadratic penalty."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from heartage_model.age.columns import Floats

UNPENALISED = 1e-4  # for intercepts and covariates


def penalised_logistic(design: Floats, diseased: Floats, penalty: Floats, weights: Floats | None = None) -> Floats:
    """The coefficients w that minimise the log loss + w' penalty w / 2. An intercept is a column of `design`."""
    # In these coordinates the penalty is the plain ridge that scikit-learn has.
    whitening = np.linalg.inv(np.linalg.cholesky(penalty)).T
    fitted = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    return whitening @ fitted.fit(design @ whitening, diseased, sample_weight=weights).coef_[0]
