"""Pages, and the figures in them. Each `plot_` function returns a matplotlib figure."""

from heartage_model.age.figures import plot_heart_ages
from heartage_model.app.report.age_figures import plot_gap_distribution, plot_heart_age, plot_years
from heartage_model.app.report.beat_figures import plot_average_beats, plot_hf_qrs, plot_strip, plot_vectorcardiogram
from heartage_model.app.report.cohort_page import cohort_page
from heartage_model.app.report.record_page import record_page
from heartage_model.app.report.series_figures import plot_qt_series, plot_rr_series, plot_rr_spectrum

__all__ = [
    "cohort_page",
    "plot_average_beats",
    "plot_gap_distribution",
    "plot_heart_age",
    "plot_heart_ages",
    "plot_hf_qrs",
    "plot_qt_series",
    "plot_rr_series",
    "plot_rr_spectrum",
    "plot_strip",
    "plot_vectorcardiogram",
    "plot_years",
    "record_page",
]
