"""Rebuild the shipped heart-age model, and with --cross-validate the figures of its model card."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec.structs import replace
from sklearn.metrics import roc_auc_score

from benchmarks import datasets
from heartage_model.age.estimator import Estimates
from heartage_model.age.figures import plot_heart_ages
from heartage_model.age.fitting import fit_model, long_terms, smooth
from heartage_model.age.fitting.study import as_people, prepare_study
from heartage_model.age.model import SHIPPED_FILE, Model
from heartage_model.age.norms import fit_norms
from scripts.autonomic_aging import spectral_powers

DESCRIPTION = (
    "Our own coefficients, not those of Ball et al. 2014. Fitted on PTB-XL (Wagner et al. 2020, CC BY 4.0); the "
    "long-recording terms on PTB Diagnostic (Bousseljot et al., ODC-By 1.0) and Autonomic Aging (Schumann and Bär "
    "2021, beats by Paunovic et al. 2025, ODbL 1.0). Research use only."
)
FIGURE = Path(__file__).parents[1] / "docs/images/held_out_heart_ages.png"


def measured(rows: pd.DataFrame, healthy: pd.Series, diseased: pd.Series) -> pd.DataFrame:
    """The adults' measures, with `group`. Age and sex come from the database's table, else the headers."""
    rows = rows.assign(group=np.select([healthy, diseased], ["healthy", "diseased"], ""))
    rows = rows[rows.group != ""]
    table = datasets.measure(rows)
    table = table.assign(**{name: rows[name] for name in ("subject", "group", "age", "sex") if name in rows})
    return table[table.age >= 20]


def load(data: Path) -> dict[str, pd.DataFrame]:
    xl, ptb = datasets.ptb_xl(data / "ptb-xl"), datasets.ptb(data / "ptbdb")
    return {
        "xl": measured(xl, xl.normal, xl.diseased),
        "ptb": measured(ptb, ptb.healthy, ~ptb.healthy & ~ptb.diagnosis.isin(["", "n/a"])),
        "rhythms": spectral_powers(data / "autonomic-aging"),
    }


def with_long_terms(model: Model, ptb: pd.DataFrame, rhythms: pd.DataFrame) -> Model:
    (main,), reference = model.composites, as_people(rhythms)
    study = prepare_study(ptb, [name for name in model.measures if not smooth.is_optional(name)], hold_out=False)
    terms = long_terms.long_recording_terms(main, study, {"hf_power_ms2": reference})
    norms = model.norms | fit_norms(reference, ["hf_power_ms2", "lf_power_ms2"])
    return replace(model, composites=(replace(main, terms=main.terms + terms),), norms=norms, description=DESCRIPTION)


def predict(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    return table[["subject", "group", "age", "sex"]].assign(
        **Estimates(model, as_people(table), list(table.age_blocked_by)).results
    )


def separation(rows: pd.DataFrame) -> dict[str, float]:
    given = rows.dropna(subset="gap_years")
    healthy, diseased = (given[given.group == group] for group in ("healthy", "diseased"))
    figures = {
        "normal recordings": (rows.group == "healthy").sum(),
        "normal with a heart age": len(healthy) / (rows.group == "healthy").sum(),
        "normal mean gap": healthy.gap_years.mean(),
        "normal gap SD": healthy.gap_years.std(),
        "normal ecg_age MAE": (healthy.ecg_age - healthy.age).abs().mean(),
    }
    if len(diseased):
        figures |= {
            "diseased recordings": (rows.group == "diseased").sum(),
            "diseased with a heart age": len(diseased) / (rows.group == "diseased").sum(),
            "diseased mean gap": diseased.gap_years.mean(),
            "diseased gap SD": diseased.gap_years.std(),
            "diseased above body age": (diseased.gap_years > 0).mean(),
            "AUROC": roc_auc_score(given.group == "diseased", given.gap_years),
        }
    return figures


def cross_validate(data: Path, tables: dict[str, pd.DataFrame], shipped: Model, short_only: Model) -> None:
    xl, ptb = tables["xl"], tables["ptb"]
    fast, chapman = datasets.ptb_xl(data / "ptb-xl", "filename_hr"), datasets.chapman(data / "chapman")
    fast = measured(fast, fast.normal, fast.diseased).rename(index=lambda name: name.replace("_hr", "_lr"))
    chapman = measured(chapman, chapman.normal, chapman.normal & False)
    fold, slow_rows, fast_rows = datasets.folds(xl.subject), [], []
    for k in fold.unique():
        model = fit_model(xl[fold != k], hold_out=False).model
        slow_rows.append(predict(model, xl[fold == k]))
        fast_rows.append(predict(model, fast[fast.subject.isin(xl.subject[fold == k])]))
    rows = pd.concat(slow_rows)
    normal = rows[rows.group == "healthy"].dropna(subset="gap_years").sort_index()
    pairs = np.array([gaps[:2] for gaps in normal.groupby(["subject", "age"]).gap_years.agg(list) if len(gaps) > 1])
    shift = (pd.concat(fast_rows).gap_years - normal.gap_years).dropna()
    cells = normal.groupby(["sex", pd.cut(normal.age, [19, 39, 59, 89])], observed=True).gap_years.mean()
    with_terms = pd.concat(
        predict(with_long_terms(short_only, ptb[ptb.subject != one], tables["rhythms"]), ptb[ptb.subject == one])
        for one in ptb.subject.unique()
    )
    without_terms = predict(short_only, ptb)
    moved = (with_terms.heart_age - without_terms.heart_age)[ptb.group == "healthy"]
    print(pd.DataFrame({
        "PTB-XL, held out": separation(rows),
        "Chapman": separation(predict(shipped, chapman)),
        "PTB, shape alone": separation(without_terms),
        "PTB, long terms held out": separation(with_terms),
    }).round(3).to_string())  # fmt: skip
    print(f"worst normal mean gap by sex and age band: {cells.abs().max():.2f}")
    print(
        f"test-retest r: {np.corrcoef(pairs.T)[0, 1]:.3f} in {len(pairs)} pairs",
        f"SD within a person: {np.diff(pairs).std() / 2**0.5:.2f}",
    )
    print(f"posterior SD: {(normal.heart_age_high - normal.heart_age).median() / 1.96:.2f}")
    print(f"gap at 500 Hz minus at 100 Hz: {shift.mean():.2f}, SD {shift.std():.2f}, {len(shift)} records")
    print(f"heart ages from {rows.heart_age.min():.1f} to {rows.heart_age.max():.1f}")
    print(f"the long terms move a healthy heart age by {(moved**2).mean() ** 0.5:.2f} years RMS")
    FIGURE.parent.mkdir(exist_ok=True)
    plot_heart_ages(rows.replace({"group": {"healthy": "normal ECG", "diseased": "abnormal ECG"}})).savefig(
        FIGURE, dpi=110
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="folder with ptb-xl, ptbdb and autonomic-aging; chapman to cross-validate"
    )
    parser.add_argument("--cross-validate", action="store_true")
    options = parser.parse_args()
    tables = load(options.data)
    result = fit_model(tables["xl"], hold_out=False)
    shipped = with_long_terms(result.model, tables["ptb"], tables["rhythms"])
    shipped.save(SHIPPED_FILE)
    print(result)
    print(
        "PTB subjects:",
        tables["ptb"].groupby("group").subject.nunique().to_dict(),
        "Autonomic Aging:",
        len(tables["rhythms"]),
    )
    if options.cross_validate:
        cross_validate(options.data, tables, shipped, result.model)


if __name__ == "__main__":
    main()
