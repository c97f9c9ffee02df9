"""The six biomarkers and the 70 shape features of a scan, each given or withheld with its reason."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from heartage_signal.ct import screening
from heartage_signal.ct.calcium import MIN_LESION_MM2, score_calcium
from heartage_signal.ct.scan import Mask, Scan, describe_shape
from heartage_signal.ct.shape import SHAPE_FEATURES, shape_features
from heartage_signal.ct.structures import CHAMBERS, assemble, is_cut_off, lacking

VOLUMES = {f"{structure}_volume_ml": structure for structure in ("heart", "aorta", "lung", "myocardium")}
CALCIUM = ("calcium_volume_mm3", "agatston_score")
BIOMARKERS = (*VOLUMES, *CALCIUM)
SHAPED = ("aorta", *CHAMBERS)
CT_MEASURES = (
    *BIOMARKERS,
    "pixel_spacing_mm",
    "slice_spacing_mm",
    *(f"{structure}_{feature}" for structure in SHAPED for feature in SHAPE_FEATURES),
)
CALCIUM_REGIONS = ("calcium", "coronary_arteries", "heart")  # the first that there is a mask for
OPEN_ENDED = ("aorta", "lung")  # no cardiac scan holds them whole
THICK_SLICE_MM = 3.5
MAX_PIXEL_MM = 2.0
MAX_TILT_DEG = 15
STANDARD_KVP, KVP_TOLERANCE = 120, 10


@dataclass(frozen=True, eq=False)
class CtMeasures(Mapping[str, float]):
    """NaN for what is withheld, with the cause in `reasons`."""

    measures: dict[str, float]
    reasons: dict[str, str]
    notes: tuple[str, ...]
    calcium_region: str  # the structure inside which calcium was scored

    def __getitem__(self, name: str) -> float:
        return self.measures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.measures)

    def __len__(self) -> int:
        return len(self.measures)

    @property
    def status(self) -> str:
        measured = [name for name in CT_MEASURES if name not in self.reasons and not name.endswith("_spacing_mm")]
        return "failed" if not measured else "partial" if self.reasons else "ok"


def measure_ct(scan: Scan, masks: Mapping[str, Mask]) -> CtMeasures:
    """`masks` are on the scan's grid, under the names of their files."""
    structures, causes = _usable_structures(scan, masks)
    values = {"pixel_spacing_mm": float(scan.spacing_mm[:2].max()), "slice_spacing_mm": float(scan.spacing_mm[2])}
    reasons = {}
    for name, structure in VOLUMES.items():
        if structure in causes:
            reasons[name] = causes[structure]
        else:
            values[name] = structures[structure].voxels * scan.voxel_mm3 / 1000

    region = next((name for name in CALCIUM_REGIONS if name in structures), "heart")
    if not (cause := _against_calcium(scan, structures, causes, region)):
        calcium = score_calcium(scan, structures[region])
        cause = _against_lesions(scan, structures, region, calcium.volume_mm3)
    if cause:
        reasons |= dict.fromkeys(CALCIUM, cause)
    else:
        values |= dict(zip(CALCIUM, (calcium.volume_mm3, calcium.agatston_score), strict=True))

    for structure in SHAPED:
        names = [f"{structure}_{feature}" for feature in SHAPE_FEATURES]
        if structure in causes:
            reasons |= dict.fromkeys(names, causes[structure])
        else:
            values |= dict(zip(names, shape_features(structures[structure], scan.spacing_mm).values(), strict=True))

    region = "" if cause else region
    notes = (*_withheld(reasons), *_cautions(scan, masks, structures, region))
    return CtMeasures({name: values.get(name, math.nan) for name in CT_MEASURES}, reasons, notes, region)


def _usable_structures(scan: Scan, masks: Mapping[str, Mask]) -> tuple[dict[str, Mask], dict[str, str]]:
    """The structures, and for those that cannot be measured, why not."""
    structures = assemble(masks)
    names = [*VOLUMES.values(), *CHAMBERS]
    absent = [name for structure in names if structure not in structures for name in lacking(structure, masks)]
    causes = {}
    for name in [*names, *structures.keys() & {"coronary_arteries"}]:
        if name not in structures:
            causes[name] = f"there is no mask for {_listed(absent)}"
        elif structures[name].voxels < 2:
            causes[name] = f"the mask of the {_spoken(name)} is empty"
        elif name not in (*OPEN_ENDED, "coronary_arteries") and is_cut_off(structures[name], scan):
            causes[name] = f"the scan cuts off the {_spoken(name)}"
    return structures, causes


def _against_calcium(scan: Scan, structures: Mapping[str, Mask], causes: Mapping[str, str], region: str) -> str:
    if region in causes:
        return causes[region]
    if "heart" in structures and is_cut_off(structures["heart"], scan):
        return causes["heart"]
    if scan.spacing_mm[:2].max() > MAX_PIXEL_MM:
        return f"axial pixels of {describe_shape(scan.spacing_mm[:2].round(1))} mm are too coarse for calcium"
    return screening.not_hounsfield(scan) or screening.likely_contrast(scan, structures)


def _against_lesions(scan: Scan, structures: Mapping[str, Mask], region: str, found_mm3: float) -> str:
    if region == "calcium":  # the user's own word on what is calcium
        return ""
    inside = structures[region]
    tissue = structures.get("heart") or structures.get("aorta") or inside
    return screening.too_noisy(scan, tissue, inside, found_mm3) or screening.reaches_bone(scan, inside, found_mm3)


def _withheld(reasons: Mapping[str, str]) -> Iterator[str]:
    for cause in dict.fromkeys(reasons.values()):
        names = [name for name in BIOMARKERS if reasons.get(name) == cause]
        names += [f"{structure}_shape" for structure in SHAPED if reasons.get(f"{structure}_sphericity") == cause]
        yield f"{cause}: no {', '.join(names)}"


def _cautions(scan: Scan, masks: Mapping[str, Mask], structures: Mapping[str, Mask], region: str) -> Iterator[str]:
    if (thickness := max(scan.thickness_mm or 0, scan.spacing_mm[2])) > THICK_SLICE_MM:
        yield f"thick slices of {thickness:.3g} mm blur shapes and hide small calcifications"
    if region == "heart":
        yield "calcium is scored in the whole heart for want of a coronary or calcium mask, so valves are included"
    if region and scan.spacing_mm[:2].prod() > 1.1 * MIN_LESION_MM2:
        yield f"pixels are larger than the least lesion of {MIN_LESION_MM2:g} mm2, so small ones are missed"
    if (tilt := math.degrees(math.acos(min(scan.affine[2, 2] / scan.spacing_mm[2], 1)))) > MAX_TILT_DEG:
        yield f"the slices are {tilt:.0f} degrees from axial, and calcium and planar diameters follow them"
    if region and scan.kvp and abs(scan.kvp - STANDARD_KVP) > KVP_TOLERANCE:
        yield f"scanned at {scan.kvp:g} kVp, while the calcium thresholds are meant for {STANDARD_KVP}"
    if "heart" in structures and "heart" not in masks:
        yield "the heart is taken as its four chambers and myocardium"
    if cut := [name for name in OPEN_ENDED if name in structures and is_cut_off(structures[name], scan)]:
        yield f"only the part of the {' and '.join(cut)} inside the scan is measured"


def _spoken(structure: str) -> str:
    return structure.replace("_", " ")


def _listed(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 4 else f"{', '.join(names[:3])} and {len(names) - 3} others"
