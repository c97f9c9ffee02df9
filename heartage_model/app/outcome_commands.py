"""What `risk`, `evaluate` and `downstream` do, once their options are parsed."""

from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd

from heartage_model.app import summary
from heartage_model.app.output import OUTPUT_SUFFIXES, check_output, csv_text, write_json, write_table, write_text
from heartage_model.app.rows import Columns
from heartage_model.app.run import say
from heartage_model.app.tables import as_typed, column_name, parse_sex_codes, parse_sexes, read_table, with_numbers
from heartage_model.errors import InputError, naming


def risk(source: Path, output: Path | None, cholesterol_unit: str, sex_codes: str | None) -> None:
    from heartage_model.risk import CALCIUM_COLUMNS, NUMBERS, risk_scores

    if output:
        check_output(output, OUTPUT_SUFFIXES, [source])
    table = read_table(source, [], known=[*NUMBERS, *CALCIUM_COLUMNS])
    inputs = with_numbers(table, [*NUMBERS, *CALCIUM_COLUMNS], source)
    if "sex" in table:
        inputs = inputs.assign(sex=parse_sexes(table.sex, parse_sex_codes(sex_codes), source))
    with naming(source):
        scores = risk_scores(inputs, cholesterol_unit=cholesterol_unit)
    columns = _with_own_columns(table, scores)
    write_table(output, columns) if output else print(csv_text(columns, header=True), end="")
    if "prior_cvd" not in table:
        say("There is no column prior_cvd, so everyone is taken to be free of cardiovascular disease.")
    say(f"{len(table):,} rows: " + ", ".join(f"{count:,} {name}" for name, count in scores.count()[:-1].items()))
    reasons: Counter[str] = Counter()
    for notes, count in scores.risk_notes.value_counts().items():
        reasons.update(dict.fromkeys((note for note in notes.split("; ") if note), count))
    for reason, count in reasons.most_common(summary.LISTED_REASONS):
        say(f"{count:9,}  {reason}")


def evaluate(
    source: Path,
    output: Path,
    time: str,
    event: str,
    scores: list[str],
    adjust: list[str],
    by: list[str],
    **options: Any,
) -> None:
    from heartage_model import outcomes

    check_output(output, (".json", ".html"), [source])
    table = _named_as_asked(source, [time, *scores], adjust, [event, *by])
    with naming(source):
        result = outcomes.evaluate(
            table,
            time=time,
            event=event,
            scores=list(dict.fromkeys(scores)),
            adjust=list(dict.fromkeys(adjust)),
            by=by,
            **options,
        )
    if output.suffix.lower() == ".html":
        from heartage_model.app.report.outcome_page import outcome_page

        write_text(output, outcome_page(result, name=source.name))
    else:
        write_json(output, result)
    say(f"{result['rows']:,} rows with {result['events']:,} events; {result['rows_dropped']:,} incomplete ones dropped")


def downstream(
    source: Path,
    output: Path,
    predictions: Path | None,
    patterns: list[str],
    classifier: dict[str, Any] | None,
    nested: bool,
    **design: Any,
) -> None:
    from heartage_model.outcomes import fit_cox_models, fit_horizon_classifiers, fit_prefixes
    from heartage_model.outcomes.evaluation import plain

    check_output(output, (".json",), [source])
    if predictions:
        check_output(predictions, OUTPUT_SUFFIXES, [source])
        if predictions.resolve() == output.resolve():
            raise InputError(f"{output}: the predictions and the result need different names")
    roles = {role: column_name(design[role]) for role in ("time", "event", "patient", "stratify") if design[role]}
    table = read_table(source, roles.values())
    headers = {
        name: header.strip().lower() for name, header in table.attrs["headers"].items() if name not in roles.values()
    }
    features = []
    for pattern in patterns:
        if not (found := [name for name, header in headers.items() if fnmatchcase(header, pattern.lower())]):
            raise InputError(f"{source}: no column other than the time, event and patient matches {pattern}")
        features += found
    design |= roles | {"features": list(dict.fromkeys(features))}
    numbers = with_numbers(table, [roles["time"], *features], source)
    fit, settings = fit_horizon_classifiers if classifier else fit_cox_models, design | (classifier or {})
    with naming(source):
        by_length = fit_prefixes(fit, numbers, **settings) if nested else {}
        result = by_length[max(by_length)] if nested else fit(numbers, **settings)
    content = {
        "settings": settings,
        "rows_dropped": result.rows_dropped,
        "test_rows": len(result.predictions),
        "summary": _means(result.summary),
        "folds": result.folds.to_dict("records"),
        "withheld": result.withheld,
    }
    if nested:
        content["prefixes"] = {str(length): _means(one.summary) for length, one in by_length.items()}
    write_json(output, plain(content))
    if predictions:
        write_table(predictions, _with_own_columns(table.loc[result.predictions.index], result.predictions))
    print("\n".join(f"{name:24}{row['mean']:8.3f} ± {row['std']:.3f}" for name, row in result.summary.iterrows()))
    if nested:
        means = pd.DataFrame({f"first {length}": one.summary["mean"] for length, one in by_length.items()}).T
        print("\n" + means.filter(regex="^(c_index|auroc)").to_string(float_format="{:.3f}".format))
    for horizon, reason in result.withheld.items():
        say(f"No figures at {horizon}: {reason}")


def _means(summary: pd.DataFrame) -> dict[Any, Any]:
    return summary.rename(columns={"std": "sd"}).to_dict("index")


def _named_as_asked(source: Path, numeric: list[str], maybe_numeric: list[str], others: list[str]) -> pd.DataFrame:
    """The columns under the names that the user typed, which the result then shows."""
    names = {asked: column_name(asked) for asked in [*numeric, *maybe_numeric, *others]}
    table = read_table(source, list(dict.fromkeys(names.values())))
    # A covariate is a number if most of its cells are.
    numeric = numeric + [
        asked
        for asked in maybe_numeric
        if table[names[asked]].str.fullmatch(r"[-+−]?[\d.,]+(?:[eE][-+]?\d+)?|").mean() > 0.5
    ]
    table = with_numbers(table, [names[asked] for asked in numeric], source)
    return pd.DataFrame({asked: table[name] for asked, name in names.items()})


def _with_own_columns(table: pd.DataFrame, added: pd.DataFrame) -> Columns:
    """The user's columns under their own headers and unchanged, then ours, which replace any of the same name."""
    own = {header: as_typed(table[name]) for name, header in table.attrs["headers"].items() if name not in added}
    return own | {
        str(name): values.to_numpy(float if values.dtype.kind == "f" else object) for name, values in added.items()
    }
