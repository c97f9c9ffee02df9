"""Age from the ECG and sex alone: a perceptron with one hidden layer over named measures."""

import numpy as np

from heartage_model.age.columns import Floats, People
from heartage_model.age.composite import Part, Positive, Transform, transformed

MAX_DEVIATIONS = 4.0  # an input further from the healthy mean counts as this far


class Input(Part, frozen=True, kw_only=True):
    measure: str
    transform: Transform = "identity"
    mean: float
    sd: Positive
    optional: bool = False  # taken at its mean when withheld


class EcgAgeModel(Part, frozen=True, kw_only=True):
    inputs: tuple[Input, ...]
    hidden: tuple[tuple[float, ...], ...]  # per unit: a weight for each input, one for being female, and the bias
    output: tuple[float, ...]  # years per unit, and the bias
    limits: tuple[float, float]  # the ages that it was fitted on

    def __post_init__(self) -> None:
        if {len(unit) for unit in self.hidden} != {len(self.inputs) + 2} or len(self.output) != len(self.hidden) + 1:
            raise ValueError("the sizes of inputs, hidden and output do not fit together")

    def predict(self, people: People) -> Floats:
        hidden = np.array(self.hidden)
        units = np.maximum(design(self.inputs, people) @ hidden[:, :-1].T + hidden[:, -1], 0)
        return np.clip(units @ self.output[:-1] + self.output[-1], *self.limits)


def design(inputs: tuple[Input, ...], people: People) -> Floats:
    """Standardised inputs and sex, (person, input + 1); NaN where a required one is unknown."""
    values = np.array([transformed(people.measure(one.measure), one.transform) for one in inputs]).T
    scores = np.clip(
        (values - [one.mean for one in inputs]) / [one.sd for one in inputs], -MAX_DEVIATIONS, MAX_DEVIATIONS
    )
    scores[np.isnan(scores) & [one.optional for one in inputs]] = 0
    return np.column_stack([scores, np.select([people.sex == "male", people.sex == "female"], [-1.0, 1.0], np.nan)])
