"""The simulator's beat shapes: means of real averaged beats, each wave stretched to a common length."""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks import datasets
from heartage_signal import Analysis, analyse, extract_features, read_ecg
from heartage_signal.leads import INDEPENDENT_ROWS
from heartage_signal.simulate.beat import SHAPES_FILE

CREDIT = "Means over PTB Diagnostic (Bousseljot et al., ODC-By 1.0) and PTB-XL (Wagner et al. 2020, CC BY 4.0)"
WAVES = {"p": ("p_on", "p_off", 9), "qrs": ("qrs_on", "qrs_off", 21), "t": ("qrs_off", "t_off", 17)}
INFARCT_ANGLE_DEG = 120  # infarcts with an inverted T wave, so that their T waves do not cancel in the mean


def mean_shape(analyses: list[Analysis]) -> dict:
    shape: dict = {}
    for wave, (first, last, points) in WAVES.items():
        spans = np.array([[getattr(one.waves, end) for end in (first, last)] for one in analyses])
        mv = np.mean([
            [np.interp(np.linspace(*span, points), np.arange(len(lead)), lead) for lead in one.leads[INDEPENDENT_ROWS]]
            for one, span in zip(analyses, spans, strict=True)
        ], axis=0)  # fmt: skip
        # A wave starts and ends at zero, but for the J point between QRS and T.
        mv -= np.linspace(mv[:, 0] * (wave != "t"), mv[:, -1] * (wave != "qrs"), points, axis=1)
        shape[f"{wave}_uv"], shape[f"{wave}_ms"] = (
            (1000 * mv).round().astype(int).tolist(),
            round(np.diff(spans).mean()),
        )
    shape["pr_ms"] = round(np.mean([one.waves.qrs_on - one.waves.p_on for one in analyses]))
    return shape | {"rr_ms": round(np.mean([one.beats.typical_rr_ms for one in analyses])), "records": len(analyses)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with ptbdb and ptb-xl")
    data = parser.parse_args().data
    ptb, xl = datasets.ptb(data / "ptbdb"), datasets.ptb_xl(data / "ptb-xl")
    healthy = [read_ecg(path) for path in ptb[ptb.healthy].drop_duplicates("subject").path]
    infarcts = [read_ecg(path) for path in xl[xl.diseased & xl.codes.map(lambda codes: "ASMI" in codes)].path]
    infarcts = [
        one
        for one in infarcts
        if (f := extract_features(one)).status == "ok" and f["mean_qrs_t_angle_deg"] > INFARCT_ANGLE_DEG
    ]
    shapes = {"healthy": mean_shape(list(map(analyse, healthy))), "infarct": mean_shape(list(map(analyse, infarcts)))}
    lines = [
        f'  "{name}": {{\n' + ",\n".join(f'    "{k}": {json.dumps(v)}' for k, v in shape.items()) + "\n  }"
        for name, shape in shapes.items()
    ]
    SHAPES_FILE.write_text(f'{{\n  "credit": "{CREDIT}",\n' + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
