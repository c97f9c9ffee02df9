"""Cardiac CT to named measures. It needs the extra `ct`; `learn`, below it, needs the extra `learn`."""

from heartage_signal.ct.io import read_ct
from heartage_signal.ct.io.masks import read_masks
from heartage_signal.ct.measures import BIOMARKERS, CT_MEASURES, CtMeasures, measure_ct
from heartage_signal.ct.scan import Mask, Scan
from heartage_signal.ct.shape import shape_features
from heartage_signal.errors import ScanError

__all__ = [
    "BIOMARKERS",
    "CT_MEASURES",
    "CtMeasures",
    "Mask",
    "Scan",
    "ScanError",
    "measure_ct",
    "read_ct",
    "read_masks",
    "shape_features",
]
