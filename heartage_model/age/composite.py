"""A composite: one number from several measures, as a sum of terms."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct, field

from heartage_model.age.columns import Floats, People, Sex

Transform = Literal["identity", "log", "log10", "sin", "cos"]
Positive = Annotated[float, Meta(gt=0)]
Quadratics = dict[Sex, tuple[float, float, float]]


class Part(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A piece of the model file. A misspelt field is an error, not a default."""


def transformed(values: Floats, transform: Transform) -> Floats:
    """Angles are in degrees. What has no finite result is NaN."""
    values = np.where(np.isfinite(values), values, np.nan)
    if transform in ("sin", "cos"):
        return getattr(np, transform)(np.radians(values))
    return values if transform == "identity" else getattr(np, transform)(np.where(values > 0, values, np.nan))


class Term(Part, frozen=True, kw_only=True):
    """`weight` times the transformed measure, or the line through (`knots`, `values`), level beyond its ends."""

    measure: str
    transform: Transform = "identity"
    weight: float | None = None
    knots: tuple[float, ...] = ()
    values: tuple[float, ...] = ()
    centre: Quadratics | None = None  # by age; subtracted from the transformed measure first
    if_missing: float | None = None  # the term's value without its measure; None makes the measure required

    def __post_init__(self) -> None:
        if (self.weight is None) == (not self.knots):
            raise ValueError("a term has either a weight or knots")
        if len(self.knots) != len(self.values) or sorted(set(self.knots)) != list(self.knots):
            raise ValueError("knots must increase, and each needs one value")
        if self.centre is not None and len(self.centre) < 2:
            raise ValueError("a centre is needed for both male and female")

    def inputs(self, people: People) -> Floats:
        inputs = transformed(people.measure(self.measure), self.transform)
        return inputs if self.centre is None else inputs - people.quadratic(self.centre)

    def evaluate(self, people: People) -> Floats:
        inputs = self.inputs(people)
        values = np.interp(inputs, self.knots, self.values) if self.weight is None else self.weight * inputs
        return values if self.if_missing is None else np.where(np.isnan(inputs), self.if_missing, values)


class Compression(Part, frozen=True, kw_only=True):
    """Above `start`, the sum grows only as `scale` asinh(excess / `scale`): gross disease gives no absurd age."""

    start: float
    scale: Positive

    def apply(self, total: Floats) -> Floats:
        return np.minimum(total, self.start + self.scale * np.arcsinh(np.maximum(total - self.start, 0) / self.scale))

    def undo(self, value: Floats) -> Floats:
        return np.where(value > self.start, self.start + self.scale * np.sinh((value - self.start) / self.scale), value)


class Composite(Part, frozen=True, kw_only=True):
    name: str
    terms: Annotated[tuple[Term, ...], Meta(min_length=1, max_length=10_000)]
    intercept: float = 0.0
    compression: Compression | None = None
    healthy_sums: dict[str, Quadratics] = field(default_factory=dict)  # each measure's mean in health, by age

    def by_measure(self, people: People) -> dict[str, Floats]:
        """The sum of each measure's terms."""
        sums: dict[str, Floats] = {}
        for term in self.terms:
            sums[term.measure] = sums.get(term.measure, 0.0) + term.evaluate(people)
        return sums

    def total(self, by_measure: dict[str, Floats]) -> Floats:
        return self.intercept + np.sum(list(by_measure.values()), axis=0)

    def compress(self, total: Floats) -> Floats:
        return total if self.compression is None else self.compression.apply(total)

    def evaluate(self, people: People) -> Floats:
        """NaN for a person who lacks a required measure."""
        return self.compress(self.total(self.by_measure(people)))
