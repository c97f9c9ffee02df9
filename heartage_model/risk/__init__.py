"""Clinical risk equations on a table. A row that an equation does not apply to is left empty, with the reason."""

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from heartage_model.age.columns import Floats
from heartage_model.errors import InputError
from heartage_model.risk import pce, prevent
from heartage_model.variables import as_answers, as_codes, as_numbers

NUMBERS = ("age", "total_chol", "hdl", "sbp", "bmi", "egfr")
ANSWERS = ("bp_treated", "statin", "diabetes", "smoker", "prior_cvd")
CALCIUM_COLUMNS = ("agatston_score", "cac_score", "cac")
ARTERIAL_AGE = (39.1, 7.25)  # years, and years per unit of ln(Agatston score + 1); from a secondary source
MG_PER_UNIT = {"mg/dl": 1.0, "mmol/l": 1 / prevent.MMOL_PER_MG}
# No person's cholesterol is this low in mg/dL, or this high in mmol/L.
UNIT_DIVIDES = {"total_chol": 25.0, "hdl": 6.0}
_SOURCES = {"female": "sex", "black": "race"}
_BLACK = re.compile(r"(?<!non.)(?<!not )(?<!non)(black|african)|^(b|aa)$")

_Faults = dict[str, np.ndarray]  # a reason, and the rows that it holds for


def risk_scores(table: pd.DataFrame, *, cholesterol_unit: str = "mg/dL") -> pd.DataFrame:
    """Ten-year risks as fractions, risk ages, and `risk_notes`, with the table's index.

    Columns: `age`, `sex`, `race`, `total_chol`, `hdl`, `sbp`, `bmi`, `egfr`; as yes or no, `bp_treated`, `statin`,
    `diabetes`, `smoker` and, optionally, `prior_cvd`; optionally `agatston_score`.
    """
    inputs, misfits = _inputs(table, cholesterol_unit.lower())
    equations = {"pce_ascvd_10y": (pce.ascvd_risk, pce.NEEDS, pce.RANGES)} | {
        f"prevent_{outcome}_10y": (partial(prevent.risk, outcome=outcome), needs, prevent.RANGES)
        for outcome, needs in prevent.NEEDS.items()
    }
    calcium = next((name for name in CALCIUM_COLUMNS if name in table), None)
    absent = [
        [column for name in needs if (column := _SOURCES.get(name, name)) not in table]
        for _, needs, _ in equations.values()
    ]
    if all(absent) and calcium is None:
        nearest = min(absent, key=len)
        raise InputError(f"no equation has all its columns; the nearest lacks {', '.join(nearest)}")

    scores, faults = {}, {}
    for name, (equation, needs, ranges) in equations.items():
        faults[name] = _faults(inputs, needs, ranges, misfits)
        scores[name] = _where_sound(equation, {need: inputs[need] for need in needs}, faults[name])
    ages = prevent.risk_age(scores["prevent_cvd_10y"], np.nan_to_num(inputs["female"]))
    youngest, oldest = prevent.RANGES["age"]
    faults["prevent_risk_age"] = {
        f"the risk is below an optimal {youngest}-year-old's": ages < youngest,
        f"the risk is above an optimal {oldest}-year-old's": ages > oldest,
    } | faults["prevent_cvd_10y"]
    scores["prevent_risk_age"] = np.where((ages >= youngest) & (ages <= oldest), ages, np.nan)
    if calcium:
        score = as_numbers(table[calcium])
        faults["arterial_age"] = {f"{calcium} is missing or negative": ~(score >= 0)}
        scores["arterial_age"] = ARTERIAL_AGE[0] + ARTERIAL_AGE[1] * np.log1p(np.where(score >= 0, score, np.nan))
    return pd.DataFrame(scores | {"risk_notes": _notes(faults)}, table.index)


def _inputs(table: pd.DataFrame, unit: str) -> tuple[dict[str, Floats], _Faults]:
    """Every input as numbers, with cholesterol in mg/dL; and the rows whose cholesterol looks like the other unit."""
    if unit not in MG_PER_UNIT:
        raise InputError(f"the cholesterol unit is mg/dL or mmol/L, not {unit!r}")
    unknown = pd.Series(np.nan, table.index)
    inputs = {name: as_numbers(table.get(name, unknown)) for name in NUMBERS}
    inputs |= {name: as_answers(table.get(name, unknown)) for name in ANSWERS}
    inputs["prior_cvd"] = inputs["prior_cvd"] if "prior_cvd" in table else np.zeros(len(table))
    inputs["female"] = as_codes(
        table.get("sex", unknown), {"male": 0.0, "m": 0.0, "female": 1.0, "f": 1.0}.get, "male or female"
    )
    inputs["black"] = as_codes(
        table.get("race", unknown), _is_black, "words such as black or white, as codes are ambiguous"
    )
    misfits, other = {}, "mmol/L" if unit == "mg/dl" else "mg/dL"
    for name, divide in UNIT_DIVIDES.items():
        misfit = (inputs[name] > 0) & (inputs[name] < divide) if unit == "mg/dl" else inputs[name] > divide
        if misfit.sum() > np.isfinite(inputs[name]).sum() / 2:
            raise InputError(
                f"{name} looks like {other} (median {np.nanmedian(inputs[name]):.3g}): give --cholesterol-unit {other}"
            )
        misfits[f"{name} looks like {other}"], inputs[name] = misfit, inputs[name] * MG_PER_UNIT[unit]
    return inputs, misfits


def _is_black(race: str) -> float | None:
    return None if race.isdecimal() else float(bool(_BLACK.search(race)))


def _faults(
    inputs: Mapping[str, Floats], needs: tuple[str, ...], ranges: Mapping[str, tuple[float, float]], misfits: _Faults
) -> _Faults:
    faults = {"prior cardiovascular disease": inputs["prior_cvd"] == 1}
    faults |= {f"{_SOURCES.get(name, name)} is missing": np.isnan(inputs[name]) for name in (*needs, "prior_cvd")}
    faults |= misfits if "hdl" in needs else {}
    for name in needs:
        low, high = ranges.get(name, (-np.inf, np.inf))
        faults[f"{name} is outside {low:g}-{high:g}{' mg/dL' * (name in UNIT_DIVIDES)}"] = (inputs[name] < low) | (
            inputs[name] > high
        )
    return faults


def _where_sound(equation: Callable[..., Floats], inputs: dict[str, Floats], faults: _Faults) -> Floats:
    sound = ~np.any(list(faults.values()), axis=0)
    risks = np.full(len(sound), np.nan)
    risks[sound] = equation({name: values[sound] for name, values in inputs.items()})
    return risks


def _notes(faults: dict[str, _Faults]) -> np.ndarray:
    """Each empty column's first reason. Rows share few combinations, and each is put into words once."""
    firsts = [np.select(list(some.values()), range(1, len(some) + 1), 0) for some in faults.values()]
    sizes = [len(some) + 1 for some in faults.values()]
    combinations, places = np.unique(np.ravel_multi_index(firsts, sizes), return_inverse=True)
    texts = []
    for numbers in np.transpose(np.unravel_index(combinations, sizes)):
        columns: dict[str, list[str]] = {}
        for (column, some), number in zip(faults.items(), numbers, strict=True):
            if number:
                columns.setdefault(list(some)[number - 1], []).append(column)
        texts.append("; ".join(f"{reason}: no {', '.join(names)}" for reason, names in columns.items()))
    return np.array(texts, object)[places]
