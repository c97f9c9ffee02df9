"""Results in words: one record's measures, a line for each of several, and the closing count."""

import re
from collections import Counter, defaultdict
from typing import Any

from heartage_model.app.rows import NOTE_SEPARATOR, PAPER_MEASURES, Columns, printable
from heartage_signal import MEASURES

HEADLINE_MEASURES = ["heart_rate_bpm", "pr_ms", "qrs_ms", "qt_ms", "qtc_fridericia_ms", "qt_sd_ii_ms", "svg_mv_ms"]
DISCLAIMER = "Research software: not a medical device, and no diagnosis."
STATUSES = ("ok", "partial", "failed")
LISTED_REASONS, LISTED_EFFECTS = 8, 6


def format_value(value: float, unit: str = "") -> str:
    """About three significant digits, and none that the measurement lacks."""
    if value != value:
        return "withheld"
    digits = (
        0
        if abs(value) >= 100 or unit in ("°", "bpm") or (unit == "ms" and abs(value) >= 20)
        else 1
        if abs(value) >= 10
        else 2
    )
    return f"{value:.{digits}f}"


def largest_effects(years: dict[str, float], count: int) -> list[tuple[str, float]]:
    """By label, so that the samples of one wave in one lead make one entry; the smaller ones are summed last."""
    sums: defaultdict[str, float] = defaultdict(float)
    for name, value in years.items():
        sums[MEASURES[name].label if name in MEASURES else name] += value
    effects = sorted(sums.items(), key=lambda item: -abs(item[1]))
    rest = effects[count:]
    return effects[:count] + [(f"{len(rest)} smaller ones", sum(value for _, value in rest))] * bool(rest)


def describe_record(row: dict[str, Any]) -> str:
    lines = [f"{printable(row['record'])}: {row['status'] or 'from a table'}"]
    if (heart_age := row.get("heart_age", float("nan"))) == heart_age:
        lines += [
            "",
            f"  Heart age  {heart_age:.1f} years "
            f"(95% interval {row['heart_age_low']:.0f} to {row['heart_age_high']:.0f})",
            f"  Body age   {row['age']:g} years, {row['sex']}; gap {row['gap_years']:+.1f}",
        ]
    if (ecg_age := row.get("ecg_age", float("nan"))) == ecg_age:
        lines.append(f"  ECG age    {ecg_age:.0f} years, from the ECG and sex alone")
    if row["status"] != "failed":
        for names in (PAPER_MEASURES, HEADLINE_MEASURES):
            lines += ["", *(_measure_line(name, row) for name in names if name in row)]
    years = {
        name.removeprefix("years_of_"): value
        for name, value in row.items()
        if name.startswith("years_of_") and value == value
    }
    if years:
        effects = largest_effects(years, LISTED_EFFECTS)
        lines += [
            "",
            "  Years added or removed",
            *(f"  {printable(label):24}{value:+9.1f}" for label, value in effects),
        ]
    if row["notes"]:
        lines += ["", *(f"  Note: {printable(note)}" for note in row["notes"].split(NOTE_SEPARATOR))]
    return "\n".join([*lines, "", DISCLAIMER, ""])


def _measure_line(name: str, row: dict[str, Any]) -> str:
    measure, share = MEASURES[name], row.get(f"percentile_of_{name}", float("nan"))
    unit = measure.unit if row[name] == row[name] else ""
    rank = f"percentile {share:.0f}" if share == share else ""
    return f"  {measure.label:24}{format_value(row[name], unit):>9} {unit:6}{rank}".rstrip()


def describe_recordings(columns: Columns, alone: bool, first: bool) -> str:
    if alone:
        return describe_record({name: values[0] for name, values in columns.items()})
    shown = {"heart_rate_bpm": "rate", "qrs_ms": "QRS", "qt_ms": "QT", "mean_qrs_t_angle_deg": "QRS-T"}
    if "heart_age" in columns:
        shown = {
            "age": "age",
            "heart_age": "heart age",
            "heart_age_low": "95% from",
            "heart_age_high": "to",
            "gap_years": "gap",
        }
    return record_lines(columns, shown, header=first)


def record_lines(columns: Columns, shown: dict[str, str], *, header: bool, all_notes: bool = False) -> str:
    """A line per row, with the `shown` columns under short titles."""
    shown = {name: title for name, title in shown.items() if name in columns}
    lines = [f"{'record':18} {'status':8}" + "".join(f"{title:>10}" for title in shown.values())] * header
    for row, (record, status) in enumerate(zip(columns["record"], columns["status"], strict=True)):
        values = "".join(f"{'-':>10}" if (value := columns[name][row]) != value else f"{value:10.1f}" for name in shown)
        lines.append(f"{printable(record):18} {status:8}{values}")
        if all_notes or status != "ok" or "no heart age" in columns["notes"][row]:
            lines += [f"    {printable(note)}" for note in columns["notes"][row].split(NOTE_SEPARATOR) if note]
    return "\n".join(lines) + "\n"


def causes_in(notes: str) -> list[str]:
    """A row's notes without their lists of withheld measures."""
    return [
        re.sub(r"(?<!no heart age): no \w+_\w+(, \w+)*( and \d+ more)?$", "", note)
        for note in notes.split(NOTE_SEPARATOR)
        if note
    ]


def reasons_in(notes: str) -> set[str]:
    """A row's notes without what is particular to it, so that they can be counted."""
    kinds = set()
    for note in causes_in(notes):
        note = re.sub(r"^\S+ (is cut short).*", r"a signal file \1", note)
        note = re.sub(r"(signal file|header) \S+\.\w+", r"\1", note)
        kinds.add(re.sub(r"(?<=[ (])(?<!than )(?<!under )(?<!age )\d[\d.e+-]*(?=[ )])(?! Hz)", "N", note)[:110])
    return kinds


def tally(columns: Columns) -> Counter[str]:
    """Rows by status, and by reason."""
    counts = Counter(f"status {status}" for status in columns["status"])
    for notes, times in Counter(
        notes.replace(f"{path}: ", "") for notes, path in zip(columns["notes"], columns["path"], strict=True)
    ).items():
        counts.update(dict.fromkeys(reasons_in(notes), times))
    return counts


def closing_count(counts: Counter[str]) -> str:
    statuses = {key.removeprefix("status "): count for key, count in counts.items() if key.startswith("status ")}
    reasons = Counter({key: count for key, count in counts.items() if not key.startswith("status ")})
    total = sum(statuses.values())
    by_status = ", ".join(f"{statuses.get(status, 0):,} {status}" for status in STATUSES)
    lines = [f"{total:,} row{'s' * (total != 1)}" + ("" if "" in statuses else f": {by_status}")]
    lines += [f"{count:9,}  {printable(reason)}" for reason, count in reasons.most_common(LISTED_REASONS)]
    if len(reasons) > LISTED_REASONS:
        lines.append(f"{'':9}  and {len(reasons) - LISTED_REASONS} rarer reasons; see the notes column")
    return "\n".join(lines)
