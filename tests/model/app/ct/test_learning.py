import json
import shutil
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from heartage_model import InputError
from heartage_model.app.ct.measuring import measure_scans
from heartage_signal.ct import BIOMARKERS, ScanError, read_ct
from heartage_signal.ct.learn.design import SIZES, Design, Target
from heartage_signal.ct.learn.grid import Grid
from heartage_signal.ct.phantom import chest_phantom
from tests.signal.ct.writers import write_nifti

pytestmark = [pytest.mark.learn, pytest.mark.skipif(not find_spec("monai"), reason="needs the extra `learn`")]
if find_spec("monai"):
    import torch

    from heartage_model.app.ct import training
    from heartage_model.app.ct.embedding import embed_scans
    from heartage_model.app.ct.evaluating import evaluate_encoder
    from heartage_signal.ct.learn import checkpoint
    from heartage_signal.ct.learn.encoder import load_encoder, read_tensors, write_tensors
    from heartage_signal.ct.learn.network import Network
    from heartage_signal.ct.learn.training import nested_loss

SCANS = 80


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Coarse phantoms; the first ten subjects have two each."""
    folder = tmp_path_factory.mktemp("study")
    for number in range(SCANS):
        name = f"p{number:02}"
        chest_phantom(number, spacing_mm=(2, 2, 4)).write(folder / "scans" / f"{name}.nii", folder / "masks" / name)
    table = measure_scans(folder / "scans", folder / "masks", jobs=1)
    table["subject"] = [f"subject{number % (SCANS - 10)}" for number in range(SCANS)]
    table.to_csv(folder / "table.csv", index=False)
    table[:30].drop(columns=list(BIOMARKERS[1:5])).to_csv(folder / "few.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def model(study):
    training.train_encoder(study / "table.csv", path := study / "joint.safetensors", epochs=30, batch_size=8, jobs=1)
    return path


def same_weights(one, other):
    return all(torch.equal(value, other.network.state_dict()[name]) for name, value in one.network.state_dict().items())


def test_a_short_training_learns_what_holds_on_unseen_patients(study, model):
    result = evaluate_encoder(study / "table.csv", model, jobs=1)
    assert result["rows"] + result["rows_learned_from"] == SCANS and 14 <= result["rows"] <= 20
    # An untrained encoder gives 0. With 55 scans, single biomarkers vary too much from one CPU to the next.
    assert np.mean([result["recovery"][name]["8"]["log_icc"] for name in BIOMARKERS]) > 0.4
    assert result["robustness"]["spatial_mask_20%"]["similarity"] < result["robustness"]["intensity_x1.1"]["similarity"]
    json.dumps(result, allow_nan=False)


def test_embeddings_are_nested_and_split_by_patient(study, model):
    table = embed_scans(study / "scans", model, subjects=study / "table.csv", jobs=2)
    assert (table.status == "ok").all() and table.groupby("subject").encoder_split.nunique().max() == 1
    assert table.groupby("encoder_split").subject.nunique().to_dict() == {"training": 49, "validation": 7, "test": 14}
    short = embed_scans(path := table.path[3], model, dimensions=8).filter(like="embedding_")
    np.testing.assert_array_equal(short.iloc[0], table.filter(like="embedding_").iloc[3, :8])
    np.testing.assert_allclose(short.iloc[0], load_encoder(model).embed(read_ct(path))[:8], rtol=1e-5)
    assert b"subject" not in model.read_bytes() and b"p03" not in json.dumps(read_tensors(model)[1]).encode()


def test_a_new_scan_of_a_patient_learned_from_is_not_held_out(study, model, tmp_path):
    pd.read_csv(study / "table.csv").assign(subject="one").to_csv(tmp_path / "one.csv")
    with pytest.raises(InputError, match="only 0 usable scans"):
        evaluate_encoder(tmp_path / "one.csv", model, jobs=1)
    patient = pd.read_csv(f"{model}.splits.csv").query("split == 'training'").patient.iloc[0]
    chest_phantom(1000, spacing_mm=(2, 2, 4)).write(tmp_path / "later.nii", tmp_path / "masks")
    (tmp_path / "people.csv").write_text(f"record,subject\nlater,{patient.upper()}\n")
    assert embed_scans(tmp_path / "later.nii", model, subjects=tmp_path / "people.csv").encoder_split[0] == "training"
    pd.read_csv(study / "table.csv").assign(subject=patient).to_csv(tmp_path / "one.csv")
    with pytest.raises(InputError, match="only 0 usable scans"):
        evaluate_encoder(tmp_path / "one.csv", model, jobs=1)


def test_unfit_scans_get_no_embedding(study, model, tmp_path):
    scan = chest_phantom(1000, spacing_mm=(2, 2, 4)).scan
    for name, hu, affine in (
        ("a_good", scan.hu, scan.affine),
        ("contrast", np.where(abs(scan.hu - 45) < 40, 300, scan.hu), scan.affine),
        ("long", scan.hu, scan.affine * [1, 1, 3, 1]),
        ("water", 0 * scan.hu + 40, scan.affine),
    ):
        write_nifti(tmp_path / f"{name}.nii", hu, affine)
    table = embed_scans(tmp_path, model, dimensions=8, jobs=1)
    assert table.embedding_0001.notna().tolist() == [True, False, False, False] and table.encoder_split[0] == "new"
    for notes, cause in zip(table.notes[1:], ("contrast", "encoder's field", "unlike any scan"), strict=True):
        assert cause in notes


@pytest.mark.parametrize(("form", "stop_at"), [("joint", 2), ("experts", 3), ("experts", 4), ("experts", 7)])
def test_a_stopped_training_resumes_to_the_same_weights(study, tmp_path, monkeypatch, form, stop_at):
    options, lines = {"form": form, "epochs": 3, "batch_size": 8, "jobs": 1}, []
    unbroken = training.train_encoder(study / "few.csv", tmp_path / "unbroken.safetensors", **options)
    assert [target.name for target in unbroken.design.targets] == ["heart_volume_ml", "agatston_score"]

    def stop(line):
        if "epoch" in line and len(lines.append(line) or lines) == stop_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "say", stop)
    monkeypatch.setattr(checkpoint, "WORK_PER_SAVE", 0)
    arguments = study / "few.csv", tmp_path / "stopped.safetensors"
    with pytest.raises(KeyboardInterrupt):
        training.train_encoder(*arguments, **options)
    for changes, message in (({}, "--resume"), ({"resume": True, "seed": 1}, "differ.*seed")):
        with pytest.raises(InputError, match=message):
            training.train_encoder(*arguments, **options, **changes)
    training.train_encoder(*arguments, resume=True, **options)
    assert len(lines) == (9 if form == "experts" else 3) and same_weights(load_encoder(arguments[1]), unbroken)
    assert not list(tmp_path.glob("*.partial"))


def test_neither_outcomes_nor_test_patients_shape_the_weights(study, tmp_path):
    first = training.train_encoder(study / "few.csv", tmp_path / "first.safetensors", epochs=1, jobs=1)
    table = pd.read_csv(study / "few.csv")
    tested = [first.design.splits[read_ct(path).fingerprint] == "test" for path in table.path]
    table.loc[tested, "heart_volume_ml"] *= 2
    table.assign(event=1, years=2).to_csv(tmp_path / "other.csv", index=False)
    second = training.train_encoder(tmp_path / "other.csv", tmp_path / "second.safetensors", epochs=1, jobs=1)
    assert any(tested) and same_weights(first, second)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda table: table.drop(columns="subject"), "no column named subject"),
        (lambda table: table[:10], "needs 20 patients"),
        (lambda table: table.assign(heart_volume_ml=-1), "heart_volume_ml is -1 in line 2"),
        (lambda table: table.assign(path=table.path + "x"), "cannot be read"),
        (lambda table: pd.concat([table, table[:1].assign(subject="twin")]), "lines 2 and 32 hold the same scan"),
    ],
)
def test_tables_that_cannot_be_trained_on(heartage, study, tmp_path, edit, message):
    edit(pd.read_csv(study / "few.csv")).to_csv("table.csv", index=False)
    done = heartage("ct", "train", "table.csv", "-o", "encoder.safetensors", "--jobs", 1)
    assert done.status == 2 and message in done.err and [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_files_that_are_no_encoder(model, tmp_path):
    tensors, metadata = read_tensors(model)
    shutil.copy(model.with_name("table.csv"), tmp_path / "text")
    write_tensors(tmp_path / "foreign", tensors, {})
    write_tensors(tmp_path / "later", tensors, metadata | {"heartage_encoder": "2"})
    write_tensors(tmp_path / "short", dict(list(tensors.items())[1:]), metadata)
    for name, cause in {
        "text": "damaged",
        "foreign": "no encoder",
        "later": "later",
        "short": "damaged",
        "absent": "No such",
    }.items():
        with pytest.raises(ScanError, match=f"{name}: .*{cause}"):
            load_encoder(tmp_path / name)


@pytest.mark.parametrize("size", SIZES)
def test_every_size_runs_on_a_device_other_than_the_cpu(size):
    """Torch's meta device computes shapes alone, and refuses tensors that were left on the CPU."""
    grid, target = Grid(SIZES[size].shape, (250, 250, 150)), Target("heart_volume_ml", 1, 0, 1)
    network = Network(Design("experts", grid, SIZES[size].architecture, (target,), {}, 1, 2, 1e-3, 0)).to("meta")
    assert network(torch.zeros(2, 4, *grid.shape, device="meta")).shape == (2, 1024)


def test_withheld_biomarkers_give_no_gradient():
    scores = torch.ones(2, 8, 2, requires_grad=True)
    nested_loss(scores, torch.tensor([[0, np.nan], [0, 0]])).backward()
    assert (scores.grad != 0).all(1).tolist() == [[True, False], [True, True]] and scores.grad.isfinite().all()


def test_the_thinnest_field_can_be_encoded():
    grid, target = Grid(SIZES["small"].shape, (10, 10, 10)), Target("heart_volume_ml", 1, 0, 1)
    network = Network(Design("joint", grid, SIZES["small"].architecture, (target,), {}, 1, 2, 1e-3, 0))
    assert network.eval()(torch.zeros(1, 4, *grid.shape)).isfinite().all()
