import subprocess
import sys
from pathlib import Path

import numpy as np

from heartage_signal import Recording, extract_features
from heartage_signal.leads import STANDARD_LEADS

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "heartage_model"]


def measure(mv, fs=1000, leads=STANDARD_LEADS, **options):
    return extract_features(Recording.from_array(mv, fs=fs, leads=leads), **options)


def withheld(features):
    return {name for name in features.reasons if not name.startswith("shape_")}


def write_wfdb(stem, mv, *, fs=500, leads=STANDARD_LEADS, gain="1000/mV", first_line=None, comments=(), checksum=None):
    """Format 16 at 1000 counts per mV, whatever `gain` claims, written without wfdb."""
    counts = np.where(np.isnan(mv), -32768, np.round(np.asarray(mv) * 1000)).astype("<i2")
    stem.parent.mkdir(parents=True, exist_ok=True)
    counts.T.tofile(stem.with_suffix(".dat"))
    lines = [first_line or f"{stem.name} {len(leads)} {fs} {counts.shape[1]}"]
    for lead, row in zip(leads, counts, strict=True):
        lines.append(f"{stem.name}.dat 16 {gain} 16 0 {row[0]} {checksum or row.sum(dtype=np.int16)} 0 {lead}")
    stem.with_suffix(".hea").write_text("\n".join([*lines, *comments, ""]), encoding="utf-8")
    return stem.with_suffix(".hea")


def run_process(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
