"""Our outcome statistics against values computed in R with survival, pROC, nricens, dcurves and glmnet."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from heartage_model.outcomes import evaluate
from heartage_model.outcomes.cox import PartialLikelihood, fit_cox, fit_elastic_net
from heartage_model.outcomes.follow_up import FollowUp
from heartage_model.outcomes.survival import concordance

COVARIATES = ["age", "male", "total_chol", "hdl", "sbp", "bp_treated", "statin", "diabetes", "smoker", "bmi", "egfr"]
TOLERANCE = 1e-4  # glmnet itself stops at about this


def nhanes(folder: Path) -> dict[str, float]:
    people = pd.read_csv(folder / "nhanes_2003_2006_mortality.csv")
    table = pd.read_csv(folder / "nhanes_reference_scores.csv").merge(
        people.assign(male=people.sex == "male"), on="seqn"
    )
    result = evaluate(
        table, time="time_months", event="event", scores=["prevent_ascvd", "prevent_cvd", "pce", "age"], horizons=[120]
    )
    ascvd, at = (
        result["scores"]["prevent_ascvd"],
        {name: one["horizons"]["120"] for name, one in result["scores"].items()},
    )
    pairs = {
        pair["score"]: pair["horizons"]["120"]["with_fu"]
        for pair in result["comparisons"]
        if pair["reference"] == "pce"
    }
    labelled, cvd = at["prevent_ascvd"]["with_fu"], at["prevent_cvd"]["with_fu"]
    found = {
        "n": result["rows"],
        "events": result["events"],
        "n_with_fu": labelled["rows"],
        "tertile_hr_high_vs_low": ascvd["tertile_hazard_ratio"],
        "tertile_hr_lo95": ascvd["tertile_hazard_ratio_low"],
        "tertile_hr_hi95": ascvd["tertile_hazard_ratio_high"],
        "tertile_logrank_chisq_2df": ascvd["log_rank_chi2"],
        "auc_var_prevent_ascvd": ((labelled["auroc_high"] - labelled["auroc"]) / 1.959964) ** 2,
        "continuous_nri": pairs["prevent_cvd"]["nri"],
    }
    found |= {f"km_risk_120m_tertile{k}": risk for k, risk in enumerate(ascvd["tertile_incidence"]["120"], 1)}
    found |= {key: pairs["prevent_ascvd"][key] for key in ("delong_z", "delong_p")}
    found |= {key: pairs["prevent_cvd"][key] for key in ("nri_events", "nri_nonevents")}
    found |= {f"{key}_prevent_cvd": cvd[key] for key in ("brier", "calibration_slope", "calibration_in_the_large")}
    for name, one in result["scores"].items():
        found |= {
            f"c_index_{name}": one["c_index"],
            f"c_index_se_{name}": one["c_index_se"],
            f"auc_{name}": at[name]["with_fu"]["auroc"],
        }
    for kind, curve in (("binary", cvd["decision_curve"]), ("survival", at["prevent_cvd"]["decision_curve"])):
        for name, key in (("all", "treat_all"), ("prevent_cvd", "net_benefit")):
            found |= {
                f"net_benefit_{kind}_{name}_{t:g}": value
                for t, value in zip(curve["thresholds"], curve[key], strict=True)
            }

    inputs, follow_up = (
        table[COVARIATES].astype(float),
        FollowUp(table.time_months.to_numpy() + 1.0, table.event.to_numpy() == 1),
    )
    inputs = ((inputs - inputs.mean()) / inputs.std()).to_numpy()
    fits = {f"cox_{ties}": fit_cox(inputs, follow_up, ties)[0] for ties in ("efron", "breslow")}
    fits["coxnet"] = fit_elastic_net(PartialLikelihood(inputs, follow_up, "breslow"), 0.01, 0.5)
    return found | {
        f"{fit}_{name}": value for fit, values in fits.items() for name, value in zip(COVARIATES, values, strict=True)
    }


def asah(folder: Path) -> dict[str, float]:
    table = pd.read_csv(folder / "asah.csv")
    result = evaluate(
        table.assign(time=1, poor=table.outcome == "Poor"),
        time="time",
        event="poor",
        scores=["s100b", "wfns", "ndka"],
        horizons=[1],
    )
    at = {name: one["horizons"]["1"]["with_fu"] for name, one in result["scores"].items()}
    pair = result["comparisons"][0]["horizons"]["1"]["with_fu"]
    found = {f"auc_{name}": one["auroc"] for name, one in at.items()} | {
        f"{key}_s100b_vs_wfns": pair[key] for key in ("delong_z", "delong_p")
    }
    return found | {"auc_s100b_lo95": at["s100b"]["auroc_low"], "auc_s100b_hi95": at["s100b"]["auroc_high"]}


def flchain(folder: Path) -> dict[str, float]:
    table = pd.read_csv(folder / "flchain.csv")
    inputs = table.assign(sexM=table.sex == "M")[["age", "sexM", "kappa", "lambda"]].astype(float)
    follow_up = FollowUp(table.futime.to_numpy(float), table.death.to_numpy() == 1)
    coefficients = pd.Series(fit_cox(inputs.to_numpy(), follow_up)[0], inputs.columns)
    return coefficients.add_prefix("cox_").to_dict() | {
        "c_index": concordance((inputs @ coefficients).to_numpy(), follow_up)[0]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with r_reference_results.csv and the tables that it names")
    folder = parser.parse_args().folder
    ours = {"nhanes_reference_scores": nhanes(folder), "asah": asah(folder), "flchain": flchain(folder)}
    rows = pd.read_csv(folder / "r_reference_results.csv")
    rows["ours"] = [ours[row.dataset].get(row.quantity, np.nan) for row in rows.itertuples()]
    rows["difference"] = (rows.ours - rows.value).abs()
    print(rows.nlargest(5, "difference")[["quantity", "value", "ours", "difference"]].to_string(index=False))
    print(f"{(rows.difference <= TOLERANCE).sum()} of {len(rows)} agree within {TOLERANCE:g}")


if __name__ == "__main__":
    main()
