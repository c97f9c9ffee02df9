"""One fold's model: scaling and weights from its training rows, choices and calibration from its validation rows."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from heartage_model.age.columns import Floats
from heartage_model.outcomes.calibration import log_odds
from heartage_model.outcomes.cox import PartialLikelihood, fit_elastic_net
from heartage_model.outcomes.follow_up import Flags, FollowUp

Calibration = Literal["platt", "isotonic", "none"]
L1_SHARE = 0.5
PENALTY_SHARES = np.geomspace(0.9, 0.003, 12)  # of the penalty at which every coefficient is zero
PATIENCE = 3  # penalties past the best one so far


@dataclass(frozen=True, eq=False)
class CoxModel:
    scaling: Pipeline
    coefficients: Floats  # per standard deviation
    penalty: float
    baseline_hazard: Floats  # at the horizons

    def score(self, features: Floats) -> Floats:
        return self.scaling.transform(features) @ self.coefficients

    def risks(self, features: Floats) -> Floats:
        """(row, horizon); NaN for a horizon past the training rows' follow-up."""
        with np.errstate(over="ignore", invalid="ignore"):
            return -np.expm1(-np.outer(np.exp(self.score(features)), self.baseline_hazard))


@dataclass(frozen=True, eq=False)
class HorizonClassifier:
    name: str
    classifier: Pipeline
    calibrator: Any

    def risk(self, features: Floats) -> Floats:
        raw = self.classifier.predict_proba(features)[:, 1:]
        if self.calibrator is None:
            return raw[:, 0]
        return (
            self.calibrator.predict(raw)
            if isinstance(self.calibrator, IsotonicRegression)
            else self.calibrator.predict_proba(raw)[:, 1]
        )


def learn_cox(training: tuple[Floats, FollowUp], validation: tuple[Floats, FollowUp], horizons: Floats) -> CoxModel:
    """The elastic net whose penalty gives the best partial likelihood in validation."""
    scaling = _scaling().fit(training[0])
    seen, unseen = (
        PartialLikelihood(scaling.transform(features), follow_up, "breslow")
        for features, follow_up in (training, validation)
    )
    coefficients: Floats = np.zeros(training[0].shape[1])
    largest = abs(seen.evaluate(coefficients)[1]).max() / len(training[0]) / L1_SHARE
    path: list[tuple[float, float, Floats]] = []
    for penalty in largest * PENALTY_SHARES:
        coefficients = fit_elastic_net(seen, penalty, L1_SHARE, coefficients)
        path.append((unseen.evaluate(coefficients)[0], penalty, coefficients))
        if len(path) - (best := int(np.argmax([value for value, _, _ in path]))) > PATIENCE:
            break
    _, penalty, coefficients = path[best]
    return CoxModel(scaling, coefficients, float(penalty), seen.baseline_hazard(coefficients, horizons))


def learn_classifier(
    training: tuple[Floats, Flags], validation: tuple[Floats, Flags], calibration: Calibration, seed: int
) -> HorizonClassifier:
    """Of three kinds, the one with the best AUROC in validation, calibrated there."""
    candidates = {
        "boosted trees": HistGradientBoostingClassifier(
            learning_rate=0.05, max_depth=3, early_stopping=False, random_state=seed
        ),
        "random forest": RandomForestClassifier(min_samples_leaf=10, random_state=seed),
        "perceptron": MLPClassifier(
            hidden_layer_sizes=(32,), alpha=1.0, max_iter=100, learning_rate_init=0.005, random_state=seed
        ),
    }
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = {name: make_pipeline(_scaling(), candidate).fit(*training) for name, candidate in candidates.items()}
    features, positive = validation
    raw = {name: model.predict_proba(features)[:, 1:] for name, model in fitted.items()}
    name = max(raw, key=lambda name: roc_auc_score(positive, raw[name][:, 0]))
    calibrator = {
        "platt": make_pipeline(FunctionTransformer(log_odds), LogisticRegression(C=100)),
        "isotonic": IsotonicRegression(y_min=0, y_max=1, out_of_bounds="clip"),
    }.get(calibration)
    return HorizonClassifier(name, fitted[name], None if calibrator is None else calibrator.fit(raw[name], positive))


def _scaling() -> Pipeline:
    return make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())
