import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from heartage_model import estimate_heart_age
from heartage_model.app import report
from heartage_signal import Recording, analyse, extract_features
from heartage_signal.leads import STANDARD_LEADS
from tests.helpers import write_wfdb

MARKUP = "<b id=raw>$x^$"


@pytest.fixture(scope="module")
def page(resting):
    return report.record_page(resting.recording, name=MARKUP).html


def test_a_records_page_is_whole_and_self_contained(page, clean):
    assert page.count("<img") == 9
    assert f"{estimate_heart_age(clean, age=45, sex='male').heart_age:.0f} <small>years" in page
    assert "no diagnosis" in page
    assert "Withheld" not in page
    assert MARKUP not in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert len(page) < 3e6


@pytest.mark.parametrize(
    ("rows", "gain", "reasons"),
    [
        (range(12), 1, ["shorter than 60 s", "age and sex are unknown"]),
        ([1], 1, ["are not recorded", "a lead is missing"]),
        (range(12), 0, ["Every lead is flat"]),
    ],
)
def test_what_is_withheld_shows_its_reason(short, rows, gain, reasons):
    mv = gain * short.recording.to_millivolts()[list(rows)]
    html = report.record_page(Recording.from_array(mv, fs=500, leads=[STANDARD_LEADS[row] for row in rows])).html
    for reason in reasons:
        assert reason in html
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", html))


def test_the_strip_is_true_to_scale():
    second = np.tile(np.repeat([0.0, 1, 0, 0], 125), 10)
    figure = report.plot_strip(Recording.from_array(second, fs=500, leads=["II"]))
    trace = figure.axes[0].lines[0]
    millimetres = trace.get_transform().transform(trace.get_xydata()) / figure.dpi * 25.4
    assert np.ptp(millimetres, axis=0) == pytest.approx([250, 10], abs=0.1)


def test_figures_and_notebook_views(resting):
    analysis, features = analyse(resting.recording), extract_features(resting.recording, per_lead=True)
    result = estimate_heart_age(features, age=45, sex="male")
    assert sum(bar.get_width() for bar in report.plot_years(result).axes[0].patches) == pytest.approx(result.gap_years)
    assert sum(bar.get_height() for bar in report.plot_hf_qrs(features).axes[0].patches) == pytest.approx(
        features["hf_qrs_rms_sum_uv"]
    )
    for plot in (
        report.plot_average_beats,
        report.plot_vectorcardiogram,
        report.plot_rr_series,
        report.plot_rr_spectrum,
        report.plot_qt_series,
    ):
        assert isinstance(plot(analysis), Figure)
    assert "qtvi_ii" in features._repr_html_()
    assert "Heart age" in result._repr_html_()


def test_cohort_pages_from_a_folder_and_from_its_tables(heartage, folder, tmp_path):
    write_wfdb(folder / "flat", np.zeros((12, 5000)))
    for command in ("features", "predict"):
        heartage(command, folder, "-o", f"{command}.csv")
    for source in (folder, "features.csv", "predict.csv"):
        assert heartage("report", source, "-o", "page.html").status == 1
        html = (tmp_path / "page.html").read_text()
        assert "4 recordings, 1 with a heart age" in html
        assert "every lead is flat" in html


def test_a_large_cohorts_page_stays_small_and_its_text_stays_text():
    rng, count = np.random.default_rng(0), 100_000
    table = pd.DataFrame(
        {
            "age": rng.uniform(20, 90, count),
            "gap_years": rng.normal(0, 7, count),
            "sex": rng.choice(["male", "female"], count),
        }
    )
    table = table.assign(
        heart_age=table.age + table.gap_years,
        record=MARKUP,
        notes=MARKUP,
        status="ok",
        group=rng.choice([MARKUP, "b"], count),
    )
    html = report.cohort_page(table)
    assert "100,000 recordings" in html
    assert MARKUP not in html
    assert len(html) < 1e6


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_the_page_fits_a_phone_and_prints_on_four_sheets(page, tmp_path):
    # The page itself allows no script, so a frame around a copy measures it.
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    (tmp_path / "phone.html").write_text("""<iframe src="page.html" width=360 height=700 onload="
        const page = this.contentDocument, drawn = [...page.images].filter(image => image.naturalWidth).length;
        const fits = page.documentElement.scrollWidth <= 360;
        document.title = `${drawn} drawn, fits ${fits}, markup ${page.getElementById('raw')}`"></iframe>""")
    browser = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path}/profile",
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    shown = subprocess.run(
        [*browser, "--dump-dom", (tmp_path / "phone.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    assert "<title>9 drawn, fits true, markup null</title>" in shown.stdout
    subprocess.run(
        [*browser, f"--print-to-pdf={tmp_path}/page.pdf", (tmp_path / "page.html").as_uri()],
        capture_output=True,
        timeout=120,
    )
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) == 4
