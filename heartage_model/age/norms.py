"""Where a measure lies among healthy people of the same age and sex."""

import numpy as np

from heartage_model.age.columns import Floats, People, Sex
from heartage_model.age.composite import Part

PERCENTS = (1, 2.5, 10, 25, 50, 75, 90, 97.5, 99)
AGES = (25, 40, 55, 70, 85)
AGE_BLUR_YEARS = 8.0
MIN_PEOPLE = 30  # effective, near each age


class Norm(Part, frozen=True, kw_only=True):
    ages: tuple[float, ...]
    quantiles: tuple[tuple[float, ...], ...]  # for each age, at `PERCENTS`

    def __post_init__(self) -> None:
        if (
            not self.ages
            or len(self.ages) != len(self.quantiles)
            or {len(row) for row in self.quantiles} != {len(PERCENTS)}
        ):
            raise ValueError(f"a norm has, for each of its ages, {len(PERCENTS)} quantiles")


Norms = dict[str, dict[Sex, Norm]]


def percentiles(name: str, by_sex: dict[Sex, Norm], people: People) -> Floats:
    """From 1 to 99; NaN where the age lies beyond the data."""
    values, result = people.measure(name), np.full(len(people), np.nan)
    for sex, norm in by_sex.items():
        covered = abs(people.age - np.clip(people.age, norm.ages[0], norm.ages[-1])) <= AGE_BLUR_YEARS
        rows = np.flatnonzero((people.sex == sex) & covered & np.isfinite(values))
        curves = np.array([np.interp(people.age[rows], norm.ages, column) for column in np.array(norm.quantiles).T]).T
        for row, quantiles in zip(rows, curves, strict=True):
            result[row] = np.interp(_near(name, values[row], quantiles[len(PERCENTS) // 2]), quantiles, PERCENTS)
    return result


def fit_norms(healthy: People, names: list[str]) -> Norms:
    """Quantiles of each measure among people near each age, wherever there are enough of them."""
    norms: Norms = {}
    for name in names:
        values = healthy.measure(name)
        for sex in ("male", "female"):
            rows = (healthy.sex == sex) & np.isfinite(values)
            found = {}
            for age in AGES:
                weights = np.exp(-0.5 * ((healthy.age[rows] - age) / AGE_BLUR_YEARS) ** 2)
                if weights.sum() >= MIN_PEOPLE:
                    unwrapped = _near(name, values[rows], np.median(values[rows]))
                    found[age] = tuple(
                        np.percentile(unwrapped, PERCENTS, weights=weights, method="inverted_cdf").tolist()
                    )
            if found:
                norms.setdefault(name, {})[sex] = Norm(ages=tuple(found), quantiles=tuple(found.values()))
    return norms


def _near(name: str, values: Floats, median: float) -> Floats:
    """An angle within half a turn of the median, so that -179° counts as just past +179°."""
    return (values - median + 180) % 360 - 180 + median if name.endswith("_deg") else values
