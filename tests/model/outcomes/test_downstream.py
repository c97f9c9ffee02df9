from functools import partial

import numpy as np
import pandas as pd
import pytest

from benchmarks.simulated_cohort import simulated_outcomes
from heartage_model.outcomes import fit_cox_models, fit_horizon_classifiers, fit_prefixes
from heartage_model.outcomes.splits import patient_folds

DESIGN = {"features": [f"z{number}" for number in range(8)], "time": "years", "event": "event", "patient": "patient"}


def test_splits_are_by_patient_stratified_and_independent_of_row_order():
    table = pd.concat([simulated_outcomes(1000)] * 2, ignore_index=True)
    folds = patient_folds(table.patient, table.event == 1, table.site)
    for fold in folds:
        parts = fold.training, fold.validation, fold.test
        assert [part.mean() for part in parts] == [0.7, 0.1, 0.2]
        assert sum(table.patient[part].nunique() for part in parts) == 1000
        assert [table.event[part].mean() for part in parts] == pytest.approx([table.event.mean()] * 3, abs=0.01)
        assert np.array_equal(fold.test, folds[0].test)
    assert np.sum([fold.validation for fold in folds], axis=0).max() == 1
    turned = table[::-1].reset_index(drop=True)
    assert np.array_equal(patient_folds(turned.patient, turned.event == 1, turned.site)[0].test[::-1], folds[0].test)


def test_cox_risks_are_the_true_ones():
    table = simulated_outcomes(20_000)
    result = fit_cox_models(table, horizons=[1, 3, 5, 10, 99], **DESIGN)
    assert (result.predictions.risk_5 - table.true_risk_5).abs().mean() < 0.02
    assert len(result.folds) == 5
    assert result.summary.loc["c_index", "mean"] > 0.68
    assert result.predictions.risk_99.isna().all()
    assert list(result.withheld) == ["99"]


@pytest.mark.parametrize(
    "fit",
    [
        fit_cox_models,
        partial(fit_horizon_classifiers, calibration="platt"),
        partial(fit_horizon_classifiers, calibration="isotonic"),
    ],
)
def test_scaling_choices_and_calibration_never_see_test_rows(fit):
    table = simulated_outcomes(500)
    table.loc[::7, "z1"] = np.nan
    before = fit(table, horizons=[5], **DESIGN)
    assert before.summary.loc["auroc_5", "mean"] > 0.6
    kept, spoiled = before.predictions.index[:20], before.predictions.index[20:]
    table.loc[spoiled, DESIGN["features"]] = 1000 - 50 * table.loc[spoiled, DESIGN["features"]]
    table.loc[spoiled, "years"] = table.years[spoiled].to_numpy()[::-1]
    after = fit(table, horizons=[5], **DESIGN)
    pd.testing.assert_frame_equal(after.predictions.loc[kept], before.predictions.loc[kept])
    assert not after.summary.equals(before.summary)


def test_prefixes_share_a_test_set_that_the_encoder_never_saw():
    table = simulated_outcomes(2000, features=20).rename(columns={"z0": "z19", "z19": "z0"})
    table["encoder_split"] = np.where(table.index < 1600, "training", "test")
    later_scans = table[:50].assign(encoder_split="new", patient=table.patient.str.upper())
    features = [f"z{number}" for number in range(20)]
    fits = fit_prefixes(
        fit_cox_models,
        pd.concat([table, later_scans], ignore_index=True),
        features=features,
        time="years",
        event="event",
    )
    assert list(fits) == [8, 16, 20]
    assert all(fit.predictions.index.tolist() == list(range(1600, 2000)) for fit in fits.values())
    assert fits[20].folds.c_index.mean() > fits[8].folds.c_index.mean() + 0.05
