"""CT figures: `python -m benchmarks.ct DATA`. Shape features against pyradiomics, a real series, and timings."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import command, cpu_seconds
from heartage_signal.ct import Mask, measure_ct, read_ct, read_masks, shape_features
from heartage_signal.ct.learn.design import SIZES
from heartage_signal.ct.learn.grid import Grid
from heartage_signal.ct.phantom import EXTENT_MM, chest_phantom
from heartage_signal.ct.screening import likely_contrast
from heartage_signal.ct.shape import SHAPE_FEATURES
from heartage_signal.threads import one_blas_thread


def shape_errors_percent(folder: Path) -> pd.DataFrame:
    expected = pd.read_csv(folder / "pyradiomics_shape_expected.csv", index_col=0)
    labels = {name: read_ct(folder / f"{name}_label.nii.gz") for name in expected}
    found = {name: shape_features(Mask.from_array(one.hu), one.spacing_mm) for name, one in labels.items()}
    return 100 * abs(pd.DataFrame(found).rename(SHAPE_FEATURES) / expected - 1)


def describe_series(folder: Path) -> dict[str, object]:
    scan = read_ct(folder)
    return {
        "shape": scan.hu.shape,
        "spacing, mm": scan.spacing_mm.round(4).tolist(),
        "median of air, HU": float(np.median(scan.hu[:, -30:])),
        "contrast": likely_contrast(scan) or "none",
        "reading, CPU s": cpu_seconds(lambda: read_ct(folder), 3),
    }


@one_blas_thread()
def timings(shape: tuple[int, int, int]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        file, folder = Path(scratch, "scan.nii.gz"), Path(scratch, "masks")
        chest_phantom(7, spacing_mm=EXTENT_MM / shape).write(file, folder)
        masks = read_masks(folder, scan := read_ct(file))
        return {
            "reading, CPU s": cpu_seconds(lambda: read_masks(folder, read_ct(file)), 3),
            "measuring, CPU s": cpu_seconds(lambda: measure_ct(scan, masks), 3),
            "resampling, CPU s": cpu_seconds(lambda: Grid(SIZES["large"].shape, (256, 256, 150)).channels(scan), 3),
        } | command("ct", "measure", file, "--masks", folder)


def main(data: Path) -> None:
    print(
        "Largest difference from pyradiomics, %",
        shape_errors_percent(data / "ct/shape_reference").max(axis=1).round(3),
        sep="\n",
    )
    print(describe_series(data / "ct/chest_8mm"))
    print(pd.DataFrame({str(shape): timings(shape) for shape in ((512, 512, 60), (512, 512, 300))}).round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
