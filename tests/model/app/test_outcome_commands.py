import json

import pandas as pd
import pytest

from benchmarks.simulated_cohort import simulated_outcomes

PERSON = "ID;Age;Gender;Race;Total chol;HDL;SBP;BP treated;Smoker;Diabetes;Remark;Change\n"
PERSON += "00123;55;F;white;213;50;120,0;no;no;no;'=x;-1,5\n"


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_risk_keeps_the_tables_columns(heartage, tmp_path, suffix):
    (tmp_path / "people.csv").write_text("Our clinic\n" + PERSON)
    assert "egfr is missing" in heartage("risk", "people.csv", "-o", f"once.{suffix}").err
    header, row = heartage("risk", f"once.{suffix}").out.splitlines()
    assert header.startswith(PERSON.split("\n")[0].replace(";", ",") + ",pce_ascvd_10y,prevent_cvd_10y")
    assert header.count("pce_ascvd_10y") == 1
    assert row.startswith('00123,55,F,white,213,50,"120,0",no,no,no,\'=x,"-1,5",0.020')


def test_downstream_predictions_go_straight_into_evaluate(heartage, tmp_path):
    simulated_outcomes(800).rename(columns={"site": "<b id=raw>"}).to_parquet("table.parquet")
    columns = "--time", "years", "--event", "event"
    done = heartage(
        "downstream",
        "table.parquet",
        *columns,
        "--feature",
        "Z*",
        "--patient",
        "patient",
        "-o",
        "fit.json",
        "--predictions",
        "test.csv",
    )
    fit = json.loads((tmp_path / "fit.json").read_text())
    assert f"{fit['summary']['c_index']['mean']:.3f} ±" in done.out
    assert (len(fit["settings"]["features"]), len(pd.read_csv("test.csv"))) == (8, 160)

    options = (
        "test.csv",
        *columns,
        "--score",
        "risk_5",
        "--score",
        "Z0",
        "--horizon",
        5,
        "--horizon",
        99,
        "--by",
        "<b id=raw>",
        "--adjust",
        "z1",
    )
    for output in ("result.json", "result.html"):
        assert heartage("evaluate", *options, "-o", output).status == 0
    scores, page = json.loads((tmp_path / "result.json").read_text())["scores"], (tmp_path / "result.html").read_text()
    assert scores["risk_5"]["c_index"] > 0.6
    assert f"{scores['Z0']['tertile_hazard_ratio']:.2f}" in page
    assert page.count("<img") == 5
    assert "<b id=raw>" not in page
    assert "no column named absent" in heartage("evaluate", *options, "--score", "absent", "-o", "x.json").err
