"""Write docs/measures.md from the catalog."""

import re
from pathlib import Path

from heartage_signal.catalog import FAMILIES
from heartage_signal.leads import INDEPENDENT_LEADS, STANDARD_LEADS
from heartage_signal.measure import Measure, Needs
from heartage_signal.trust import CONDITIONS

PAGE = Path(__file__).parents[1] / "docs/measures.md"
_INTRODUCTION = """\
# Dictionary of measures

Generated from the catalog by `python -m scripts.write_dictionary`. A measure whose needs are not met is empty in
tables and NaN in Python, with the reason in `notes`. The paper's 11 measures carry their symbol from Ball et al. 2014
in bold. Where a definition says "our", the paper leaves it to sources that we could not open, and levels may differ
from its laboratory's. [Methods](methods.md) describes the stages behind them.
"""
_OPTIONS = {"per_lead": " (with `--per-lead`)", "extended_hrv": " (with `--extended-hrv`)"}
_LEAD = re.compile(rf"_({'|'.join(lead.lower() for lead in STANDARD_LEADS)})_(?=[mu]v$)")


def describe(needs: Needs, *, own_lead: bool) -> str:
    leads = (
        "that lead"
        if own_lead
        else "all 8 independent leads"
        if needs.leads == INDEPENDENT_LEADS
        else ", ".join(needs.leads)
    )
    amounts = {"s": needs.seconds, "Hz": needs.fs, "averaged beats": needs.beats, "NN intervals": needs.intervals}
    parts = [f"{amount:g} {unit}" for unit, amount in amounts.items() if amount]
    return "; ".join(filter(None, [*parts, leads, *needs.conditions]))


def row(measure: Measure, *, by_lead: bool) -> str:
    name = _LEAD.sub("_<lead>_", measure.name) if by_lead else measure.name
    symbol = f"**{measure.paper}.** " if measure.paper else ""
    needs = describe(measure.needs, own_lead=by_lead and len(measure.needs.leads) == 1)
    return f"| `{name}` | {measure.unit} | {symbol}{measure.definition} | {needs} |"


def dictionary() -> str:
    sections: dict[str, list[str]] = {}
    for family in FAMILIES:
        rows = [row(measure, by_lead=family.group in ("shape", "per_lead")) for measure in family.measures]
        sections.setdefault(family.title + _OPTIONS.get(family.group, ""), []).extend(dict.fromkeys(rows))
    conditions = [f"| {name} | {meaning} |" for name, meaning in CONDITIONS.items()]
    lines = [_INTRODUCTION, "| In the column Needs | Stands for |", "|---|---|", *conditions]
    for title, rows in sections.items():
        lines += ["", f"## {title}", "", "| Column | Unit | Definition | Needs |", "|---|---|---|---|", *rows]
    return "\n".join(
        [*lines, "", "`<lead>` is a lead's name in lower case. Shape samples exist for the leads that they need.", ""]
    )


if __name__ == "__main__":
    PAGE.write_text(dictionary(), encoding="utf-8")
