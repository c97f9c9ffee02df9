"""The structures that are measured, and the masks that each is made of."""

from collections.abc import Mapping

import numpy as np

from heartage_signal.ct.scan import Mask, Scan

CHAMBERS = {
    "left_atrium": "heart_atrium_left",
    "right_atrium": "heart_atrium_right",
    "left_ventricle": "heart_ventricle_left",
    "right_ventricle": "heart_ventricle_right",
}
LOBES = [f"lung_{lobe}" for lobe in (
    "upper_lobe_left", "lower_lobe_left", "upper_lobe_right", "middle_lobe_right", "lower_lobe_right"
)]  # fmt: skip
# For each structure, the sets of masks whose union it is. The first whole set is used.
SOURCES = {
    "heart": [["heart"], ["heart_myocardium", *CHAMBERS.values()]],
    "aorta": [["aorta"]],
    "lung": [LOBES, ["lung_left", "lung_right"], ["lung"]],
    "myocardium": [["heart_myocardium"]],
    **{chamber: [[name]] for chamber, name in CHAMBERS.items()},
    "calcium": [["calcium"], ["coronary_calcium"], ["cac"]],
    "coronary_arteries": [["coronary_arteries"], ["coronary"]],
}
MASK_NAMES = {name for sets in SOURCES.values() for names in sets for name in names}
CUT_SHARE = 0.3  # of the widest cross-section; an ellipsoid cut there loses 2% of its volume


def assemble(masks: Mapping[str, Mask]) -> dict[str, Mask]:
    """The structures that these masks make up."""
    return {
        structure: Mask.union([masks[name] for name in names])
        for structure, sets in SOURCES.items()
        if (names := next((names for names in sets if masks.keys() >= set(names)), None))
    }


def lacking(structure: str, masks: Mapping[str, Mask]) -> list[str]:
    """The masks that would complete a structure which `assemble` could not make."""
    sets = SOURCES[structure]
    begun = next((names for names in sets if masks.keys() & set(names)), sets[0]) if structure == "lung" else sets[0]
    return [name for name in begun if name not in masks]


def is_cut_off(mask: Mask, scan: Scan) -> bool:
    """Whether the structure meets an edge of the scan with much of its cross-section."""
    for axis, (side, length) in enumerate(zip(mask.box, scan.hu.shape, strict=True)):
        if mask.inside.size and (side.start == 0 or side.stop == length):
            areas = np.count_nonzero(mask.inside, axis=tuple({0, 1, 2} - {axis}))
            if max(areas[0] * (side.start == 0), areas[-1] * (side.stop == length)) > CUT_SHARE * areas.max():
                return True
    return False
