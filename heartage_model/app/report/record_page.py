"""One recording's page: the heart age, then the measures, then the evidence."""

from collections.abc import Callable
from dataclasses import dataclass

from matplotlib.figure import Figure

from heartage_model.age.estimator import HeartAge, estimate_heart_age
from heartage_model.age.model import Model
from heartage_model.app.report import age_figures, beat_figures, series_figures
from heartage_model.app.report.page import render
from heartage_model.app.report.style import as_data_uri
from heartage_model.app.rows import PAPER_MEASURES
from heartage_model.app.summary import HEADLINE_MEASURES, format_value
from heartage_signal import MEASURES, Analysis, Features, Recording, UnmeasurableError, analyse
from heartage_signal.catalog import select_families
from heartage_signal.evaluation import evaluate, nothing_measured


@dataclass(frozen=True)
class Panel:
    title: str
    caption: str
    image: str = ""
    reason: str = ""  # in place of the image


@dataclass(frozen=True)
class Page:
    html: str
    status: str


def record_page(
    recording: Recording,
    *,
    name: str = "Recording",
    age: float | None = None,
    sex: str | None = None,
    model: Model | None = None,
    start_s: float | None = None,
    duration_s: float | None = None,
    notes: tuple[str, ...] = (),
) -> Page:
    """A self-contained HTML page. Age and sex default to the recording's."""
    families, analysis = select_families(per_lead=True), None
    try:
        analysis = analyse(recording, start_s=start_s, duration_s=duration_s)
        features = evaluate(analysis, families)
        # The status and notes are those of the default table's row, which the per-lead measures do not touch.
        row = evaluate(analysis, select_families())
    except UnmeasurableError as error:
        features = row = nothing_measured(families, str(error), recording)
    age, sex = recording.age if age is None else age, sex or recording.sex
    result = estimate_heart_age(features, age=age, sex=sex, model=model)
    shown = analysis.recording if analysis else recording.window(start_s or 0)
    withholding = set(row.reasons.values())
    html = render(
        "record.html",
        name=name,
        sex=sex,
        recording=recording,
        window=shown,
        features=features,
        result=result,
        sentence=_sentence(result),
        age_image="" if result.reason else as_data_uri(age_figures.plot_heart_age(result)),
        years_image=as_data_uri(age_figures.plot_years(result)) if result.years else "",
        causes=[reason for reason in dict.fromkeys(row.reasons.values()) if result.reason and _blocks_age(reason, row)],
        tables={
            "The paper's 11 measures": _rows(PAPER_MEASURES, features, result),
            "Other measures": _rows(HEADLINE_MEASURES, features, result),
        },
        notes=[*notes, *(note for note in row.notes if note.partition(": no ")[0] not in withholding)],
        strip_image=as_data_uri(beat_figures.plot_strip(shown)),
        strip_width_mm=beat_figures.STRIP_WIDTH_MM,
        **_evidence(analysis, features),
    )
    return Page(html, row.status)


def _sentence(result: HeartAge) -> str:
    if result.reason:
        return ""
    if result.heart_age_low <= result.age <= result.heart_age_high:
        return "This ECG is in keeping with body age: the interval includes it."
    direction = "older" if result.gap_years > 0 else "younger"
    return f"This ECG looks about {abs(result.gap_years):.0f} years {direction} than body age."


def _blocks_age(reason: str, row: Features) -> bool:
    return bool(row.age_blocked_by) and any(
        row.why(name) == reason for name in row.reasons if name.startswith("shape_")
    )


def _rows(names: list[str], features: Features, result: HeartAge) -> list[dict[str, object]]:
    return [
        {
            "label": MEASURES[name].label,
            "value": format_value(features[name], MEASURES[name].unit).replace("-", "−"),
            "unit": MEASURES[name].unit,
            "reason": features.why(name),
            "percentile": result.percentiles.get(name),
            "years": result.years.get(name),
        }
        for name in names
    ]


def _evidence(analysis: Analysis | None, features: Features) -> dict[str, list[Panel]]:
    def panel(title: str, caption: str, draw: Callable[[Analysis], Figure], *shows: str) -> Panel:
        """Drawn if any of the measures that it shows is given."""
        if analysis is None or all(map(features.why, shows)):
            return Panel(title, "", reason=features.why(shows[0]))
        return Panel(title, caption, as_data_uri(draw(analysis)))

    per_lead = [name for name in features.measures if name.startswith("hf_qrs_") and "noise" not in name]
    withheld = "".join(
        f" {what} not marked: {why}."
        for what, name in (("P", "p_duration_ms"), ("QRS", "qrs_ms"), ("T", "qt_ms"))
        if (why := features.why(name))
    )
    return {
        "wide_panels": [
            panel(
                "Averaged beats",
                f"The mean of {features['averaged_beats']:.0f} beats. Shaded: P wave (green), QRS (blue), "
                f"ST segment and T wave (orange). The boundaries are common to all leads.{withheld}",
                beat_figures.plot_average_beats,
                "averaged_beats",
            ),
            panel(
                "Vectorcardiogram",
                "Derived by Kors' regression. The arrows point along the QRS and T area vectors; the angle "
                "between them in space is the mean QRS-T angle.",
                beat_figures.plot_vectorcardiogram,
                "mean_qrs_t_angle_deg",
            ),
        ],
        "narrow_panels": [
            panel(
                "RR intervals",
                "Excluded intervals touch an ectopic or unreadable beat, or a pause.",
                series_figures.plot_rr_series,
                "beats",
            ),
            panel(
                "RR spectrum",
                "Lomb periodogram. HF power is its area inside the band.",
                series_figures.plot_rr_spectrum,
                "hf_power_ms2",
            ),
            panel(
                "QT intervals",
                "By matching the averaged T wave to each normal beat.",
                series_figures.plot_qt_series,
                "qt_sd_ii_ms",
                "unexplained_qtvi_v5",
            ),
            panel(
                "High-frequency QRS",
                "150-250 Hz inside the averaged QRS.",
                lambda _: beat_figures.plot_hf_qrs(features),
                *per_lead,
            ),
        ],
    }
