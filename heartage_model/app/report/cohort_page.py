"""A cohort's page. Its size does not grow with the number of rows."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from heartage_model.age.figures import MAX_PANELS, plot_heart_ages
from heartage_model.app import summary
from heartage_model.app.cohort import as_columns
from heartage_model.app.report.age_figures import plot_gap_distribution
from heartage_model.app.report.page import render
from heartage_model.app.report.style import as_data_uri
from heartage_model.errors import InputError

LISTED_REASONS, LISTED_RECORDS = 15, 10
# Faults of the file or the electrodes, which someone may be able to put right.
FIXABLE = ("arms_swapped", "inverted", "chest_leads", "wrong_gain", "lead_fault", "unmeasurable")
ROUTINE_NOTES = ("shorter than", "no heart age", "variability measures rest", "boundaries rest")


def cohort_page(table: pd.DataFrame, *, name: str = "Cohort") -> str:
    """A self-contained HTML page for a table from `predict`; a `group` column splits its figures."""
    if absent := {"heart_age", "gap_years"} - set(table):
        raise InputError(f"{name}: it has no column {absent.pop()}; make the table with `heartage predict`")
    columns = as_columns(table)
    rows, counts = pd.DataFrame(columns), summary.tally(columns)
    rows["group"] = rows["group"].replace("", "no group") if "group" in rows else "all"
    given = rows.dropna(subset="gap_years")
    in_figure = given[given.group.isin(given.group.value_counts().index[:MAX_PANELS])]
    gaps = in_figure.groupby(["group", "sex"]).gap_years.agg(["count", "mean", "std", lambda years: (years > 0).mean()])
    faulty = rows[rows.age_blocked_by.isin(FIXABLE) | (rows.status == "failed")]
    # One of each kind of fault before a second of any.
    faulty = faulty.iloc[faulty.groupby("age_blocked_by").cumcount().argsort(kind="stable")]
    return render(
        "cohort.html",
        name=name,
        rows=len(rows),
        given=len(given),
        ages_image=as_data_uri(plot_heart_ages(given)) if len(given) else "",
        panels=min(in_figure.group.nunique(), 3),
        gaps_image=as_data_uri(plot_gap_distribution(given)) if len(given) else "",
        gaps=[(*key, *values) for key, values in zip(gaps.index, gaps.to_numpy(), strict=True)],
        statuses={status: counts[f"status {status}"] for status in summary.STATUSES},
        reasons=[(reason, count) for reason, count in counts.most_common() if not reason.startswith("status ")][
            :LISTED_REASONS
        ],
        largest=given.loc[given.gap_years.abs().nlargest(LISTED_RECORDS).index].to_dict("records"),
        faulty=[row | {"causes": _faults(row)} for row in faulty.head(LISTED_RECORDS).to_dict("records")],
        faulty_count=len(faulty),
    )


def _faults(row: Mapping[Any, Any]) -> str:
    causes = summary.causes_in(row["notes"].removeprefix(f"{row['path']}: "))
    return "; ".join([cause for cause in causes if not any(words in cause for words in ROUTINE_NOTES)] or causes)
