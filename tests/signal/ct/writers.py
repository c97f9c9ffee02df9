import nibabel
import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from heartage_signal.ct import Mask, Scan

AXIAL = [1, 0, 0, 0, 1, 0]


def write_nifti(path, values, affine):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values, affine), path)
    return path


def write_slice(path, stored, position, *, syntax=uid.ExplicitVRLittleEndian, kind=uid.CTImageStorage, **fields):
    """`stored` is (row, column) or (frame, row, column), and 1024 above its Hounsfield units."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(stored.astype(np.uint16), "MONOCHROME2", 16)
    usual = {
        "SOPClassUID": kind, "SeriesInstanceUID": "1.2.3", "PatientName": "Secret^Name", "PatientID": "SECRET-1",
        "ImagePositionPatient": position, "ImageOrientationPatient": AXIAL, "PixelSpacing": [0.5, 0.8],
        "SliceThickness": 3, "RescaleSlope": 1, "RescaleIntercept": -1024, "KVP": 120,
    }  # fmt: skip
    dataset.update({name: value for name, value in (usual | fields).items() if value is not None})
    if syntax.is_compressed:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_series(folder, stored, *, names=None, **fields):
    """Slices 3 mm apart, from the feet up."""
    for number, plane in enumerate(stored):
        write_slice(folder / (names[number] if names else f"{number}.dcm"), plane, [10, 20, 3 * number], **fields)
    return folder


def block(shape, *sides):
    values = np.zeros(shape, np.uint8)
    values[tuple(slice(*side) for side in sides)] = 1
    return values


def plain_chest(spacing=(0.5, 0.5, 3.0), noise=0):
    """Values to edit, a function that makes them a scan, and a heart mask."""
    hu = (40 + noise * np.random.default_rng(0).normal(size=(120, 120, 12))).astype(np.int16)
    hu[:5], hu[-5:] = -1000, 800

    def scan(**stated):
        return Scan.from_array(hu, np.diag([*spacing, 1]), **stated)

    return hu, scan, {"heart": Mask.from_array(block(hu.shape, (15, 105), (15, 105), (1, 11)))}
