import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from skimage.measure import label, marching_cubes, mesh_surface_area

from heartage_signal.ct import BIOMARKERS, CT_MEASURES, Mask, Scan, measure_ct, shape_features
from heartage_signal.ct.calcium import score_calcium
from heartage_signal.ct.learn.grid import Grid
from heartage_signal.ct.learn.perturbations import PERTURBATIONS, perturbed
from heartage_signal.ct.phantom import chest_phantom
from heartage_signal.ct.screening import likely_contrast
from heartage_signal.ct.structures import CHAMBERS, LOBES
from tests.signal.ct.writers import block, plain_chest

CALCIUM = {"calcium_volume_mm3", "agatston_score"}


@pytest.fixture(scope="module")
def phantom():
    return chest_phantom(1)


def plain_agatston(hu, inside, pixel_mm2, slice_mm):
    score = 0
    for plane, allowed in zip(hu.T, inside.T, strict=True):
        lesions = label((plane >= 130) & allowed, connectivity=2)
        for number in range(1, lesions.max() + 1):
            if (area := (lesions == number).sum() * pixel_mm2) >= 1:
                score += area * min(plane[lesions == number].max() // 100, 4) * slice_mm / 3
    return score


@given(st.integers(0, 2**32), st.sampled_from([0.4, 0.5, 0.7, 1.0]), st.sampled_from([1.0, 2.5, 3.0]))
def test_agatston_against_a_plain_version(seed, pixel_mm, slice_mm):
    rng = np.random.default_rng(seed)
    hu, inside = rng.normal(30, 160, (20, 17, 4)).astype(np.int16), rng.random((20, 17, 4)) < 0.8
    found = score_calcium(Scan.from_array(hu, np.diag([pixel_mm, pixel_mm, slice_mm, 1])), Mask.from_array(inside))
    assert found.agatston_score == pytest.approx(plain_agatston(hu, inside, pixel_mm**2, slice_mm))


@pytest.mark.parametrize(("peak", "weight"), [(129, 0), (130, 1), (199, 1), (200, 2), (300, 3), (399, 3), (400, 4)])
def test_weights_at_their_edges(peak, weight):
    hu, scan, masks = plain_chest()
    hu[40:42, 40:42, 5], hu[60, 60:63, 5] = peak, 900  # exactly 1 mm2, and just under it
    measures = measure_ct(scan(), masks)
    assert (measures["agatston_score"], measures["calcium_volume_mm3"]) == (weight, 3 * bool(weight))


def test_the_narrowest_region_is_used():
    hu, scan, masks = plain_chest()
    hu[40:44, 40:44, 5], hu[70:74, 70:74, 5] = 250, 450
    for name, mask, score in (
        ("heart", masks["heart"], 24),
        ("coronary_arteries", Mask.from_array(block(hu.shape, (30, 50), (30, 50), (3, 8))), 8),
        ("calcium", Mask.from_array(0 * hu), 0),
    ):
        measures = measure_ct(scan(), masks := masks | {name: mask})
        assert (measures["agatston_score"], measures.calcium_region) == (score, name)
        assert any("valves" in note for note in measures.notes) == (name == "heart")


def test_shape_of_an_ellipsoid():
    spacing, semi_axes = np.array([0.5, 0.6, 0.8]), np.array([30, 20, 12])
    inside = sum(
        ((i - 64) * step / a) ** 2 for i, step, a in zip(np.indices([128] * 3), spacing, semi_axes, strict=True)
    )
    shape = shape_features(Mask.from_array(inside < 1), spacing)
    volume, axes = 4 / 3 * np.pi * semi_axes.prod(), 4 * semi_axes / 5**0.5
    expected = {
        "mesh_volume_mm3": volume, "voxel_volume_mm3": volume, "max_diameter_mm": 60, "max_axial_diameter_mm": 60,
        "max_sagittal_diameter_mm": 40, "major_axis_mm": axes[0], "minor_axis_mm": axes[1], "least_axis_mm": axes[2],
        "elongation": 2 / 3, "flatness": 0.4,
    }  # fmt: skip
    assert {name: shape[name] for name in expected} == pytest.approx(expected, rel=0.015)


@given(st.integers(0, 2**32))
def test_diameters_and_area_against_plain_versions(seed):
    inside, spacing = np.random.default_rng(seed).random((7, 6, 5)) < 0.3, (0.5, 0.75, 2.0)
    shape = shape_features(Mask.from_array(inside), spacing)
    vertices, triangles, _, _ = marching_cubes(np.pad(inside, 1), 0.5, spacing=spacing, method="lorensen")
    distances = pdist(vertices)
    assert shape["surface_area_mm2"] == pytest.approx(mesh_surface_area(vertices, triangles))
    assert shape["max_diameter_mm"] == pytest.approx(distances.max())
    for axis, plane in enumerate(("sagittal", "coronal", "axial")):
        assert shape[f"max_{plane}_diameter_mm"] == pytest.approx(distances[pdist(vertices[:, [axis]]) == 0].max())


def test_a_phantom_gives_everything(phantom):
    measures = measure_ct(phantom.scan, phantom.masks)
    assert measures.status == "ok" and np.isfinite(list(measures.values())).all()
    assert len(CT_MEASURES) == 6 + 2 + 70 and (measures["agatston_score"] > 0) == (phantom.plaques > 0)
    chambers = sum(measures[f"{chamber}_voxel_volume_mm3"] for chamber in CHAMBERS) / 1000
    assert measures["heart_volume_ml"] == pytest.approx(chambers + measures["myocardium_volume_ml"])
    parts = measure_ct(phantom.scan, {name: mask for name, mask in phantom.masks.items() if name != "heart"})
    assert parts["heart_volume_ml"] == measures["heart_volume_ml"]


@pytest.mark.parametrize(("name", "added_hu"), [("aorta", 70), ("heart_ventricle_right", 250), ("heart", 250)])
def test_contrast_withholds_only_calcium(phantom, name, added_hu):
    hu, mask = phantom.scan.hu.copy(), phantom.masks[name]
    hu[mask.box][mask.inside] += added_hu
    measures = measure_ct(scan := replace(phantom.scan, hu=hu), phantom.masks)
    assert set(measures.reasons) == CALCIUM and "contrast" in measures.reasons["agatston_score"]
    assert math.isnan(measures["agatston_score"]) and measures.status == "partial"
    if name == "heart":
        assert likely_contrast(scan) and not likely_contrast(phantom.scan)  # without masks too


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda hu: hu + 1024, "shifted"),
        (lambda hu: np.where(hu < -990, -2000, hu + 1024), "shifted"),
        (lambda hu: (hu.clip(-1000) + 1000) / 16, "bytes"),
        (lambda hu: hu / 1000, "normalised"),
        (lambda hu: (np.where(hu == hu.max(), 30000, hu) - hu.mean()) / hu.std(), "normalised"),
        (lambda hu: hu.clip(-160, 240), "display window"),
    ],
)
def test_values_that_are_not_hounsfield_units(phantom, change, cause):
    measures = measure_ct(Scan.from_array(change(phantom.scan.hu), phantom.scan.affine), phantom.masks)
    assert set(measures.reasons) == CALCIUM and cause in measures.reasons["agatston_score"]


def test_noise_withholds_a_score_that_it_could_explain():
    for noise, withheld in ((15, False), (45, True)):
        hu, scan, masks = plain_chest(noise=noise)
        hu[40:44, 40:44, 5] = 250
        measures = measure_ct(scan(), masks)
        assert "noise of" in measures.reasons["agatston_score"] if withheld else measures["agatston_score"] == 8


def test_a_mask_that_grazes_bone_withholds_the_score():
    hu, scan, masks = plain_chest()
    hu[12:18, 40:44, 5] = 250  # a plaque on the heart's surface
    assert measure_ct(scan(), masks)["agatston_score"] == 6
    hu[30:90, 103:115, 4:7] = 500  # a sternum
    assert "bone" in measure_ct(scan(), masks).reasons["agatston_score"]


def test_what_the_file_states():
    _, scan, masks = plain_chest()
    assert "contrast" in measure_ct(scan(names_contrast=True), masks).reasons["agatston_score"]
    notes = " ".join(measure_ct(scan(thickness_mm=5, kvp=80), masks).notes)
    assert "thick slices of 5 mm" in notes and "80 kVp" in notes
    assert "thick" not in " ".join(measure_ct(scan(thickness_mm=3), masks).notes)
    assert "too coarse" in measure_ct(plain_chest((0.5, 3, 0.5))[1](), masks).reasons["agatston_score"]


def test_cut_empty_and_missing_structures():
    hu, scan, masks = plain_chest()
    part, empty = (Mask.from_array(block(hu.shape, (20, 60), (20, 60), (0, top))) for top in (6, 0))
    measures = measure_ct(scan(), {"heart": part, "aorta": part, "heart_myocardium": empty, LOBES[0]: part})
    assert measures["aorta_volume_ml"] == pytest.approx(7.2)
    assert {name: measures.reasons[name][:24] for name in BIOMARKERS if name in measures.reasons} == {
        **dict.fromkeys(["heart_volume_ml", *CALCIUM], "the scan cuts off the he"),
        "myocardium_volume_ml": "the mask of the myocardi",
        "lung_volume_ml": "there is no mask for lun",
    }
    lobes = dict.fromkeys(LOBES, empty) | {LOBES[1]: part, LOBES[4]: masks["heart"]}
    overlap = 40 * 40 * 5
    assert measure_ct(scan(), lobes)["lung_volume_ml"] == pytest.approx((9600 + 81000 - overlap) * 0.75e-3)
    assert measure_ct(scan(), {}).status == "failed"


@given(st.sampled_from([(0.4, 0.4, 3.0), (0.7, 0.55, 1.25)]), st.integers(10, 100), st.integers(130, 900))
def test_the_grid_holds_as_much_calcium_as_the_scan(spacing, place, peak):
    hu, scan, _ = plain_chest(spacing)
    hu[-5:] = 40
    hu[place : place + 3, 50:53, 4] = peak
    grid, found = Grid((8, 12, 4), (100, 90, 50)), score_calcium(scan(), Mask.from_array(np.ones(hu.shape)))
    _, _, volume, weighted = grid.channels(scan()).sum(axis=(1, 2, 3), dtype=float) * grid.cell_mm3
    assert (volume, weighted / 3) == pytest.approx((found.volume_mm3, found.agatston_score), rel=0.002)


def test_perturbations_do_what_their_names_say(phantom):
    scan = replace(phantom.scan, hu=phantom.scan.hu.clip(-999))
    damaged = dict(zip(PERTURBATIONS, (one.hu for one in perturbed(scan)), strict=True))
    np.testing.assert_allclose(damaged["intensity_x0.9"], 0.9 * scan.hu, rtol=1e-6)
    assert (damaged["slice_dropout_20%"] == -1000).all(axis=(0, 1)).sum() == 10
    assert np.mean(damaged["spatial_mask_20%"] != scan.hu) == pytest.approx(0.2, abs=0.01)
