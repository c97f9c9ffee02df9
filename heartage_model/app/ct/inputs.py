"""The scans that the user's paths stand for, and the folder of masks that belongs to each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from heartage_model.app.ct.names import NAMING_LEVELS, find_by_name
from heartage_model.app.inputs import PathLike, PathList
from heartage_model.errors import InputError
from heartage_signal.ct import ScanError
from heartage_signal.ct.io import dicom, nifti
from heartage_signal.ct.io.masks import is_mask_name, mask_files
from heartage_signal.io import record_name

MASK_SUBFOLDERS = ("segmentations", "masks")


class Scans(PathList):
    """NIfTI files other than masks, and folders that hold DICOM CT slices."""

    def __init__(self, paths: PathLike | Iterable[PathLike]) -> None:
        super().__init__(paths, "CT scans", "; NIfTI files of bytes, or named as heart or cac, are taken for masks")

    def _choose(self, folder: str, kinds: dict[str, str]) -> Iterator[tuple[str, bool]]:
        others = [name for name, kind in kinds.items() if kind == "file" and not nifti.is_nifti(name)]
        if any(dicom.may_hold_slices(Path(folder, name)) for name in others):
            yield folder, False
        else:
            self.passed_over += len(others)
        only_masks = set(Path(folder).parts[-NAMING_LEVELS:]) & set(MASK_SUBFOLDERS) and any(map(is_mask_name, kinds))
        for name in sorted(kinds):
            path = Path(folder, name)
            if kinds[name] == "folder":
                yield str(path), True
            elif kinds[name] == "file" and nifti.is_nifti(name):
                if only_masks or is_mask_name(name) or nifti.holds_labels(path):
                    self.passed_over += 1
                else:
                    yield str(path), False


@dataclass(frozen=True)
class MaskFolders:
    root: Path
    single: bool  # there is one scan, so its masks may lie in the root itself
    contested: dict[Path, list[str]] = field(default_factory=dict)  # folders, and two scans that would share each

    @classmethod
    def of(cls, root: Path, scans: Scans) -> Self:
        if not root.is_dir():
            raise InputError(f"{root}: the masks must be a folder, with a NIfTI file for each structure")
        folders, claims, failure = cls(root, scans.count == 1), defaultdict(list), ""
        for scan in scans:
            try:
                claims[folders(scan)].append(scan)
            except ScanError as error:
                failure = failure or f"{scan}: {error}"
        if not claims:
            raise InputError(failure)
        return replace(folders, contested={folder: some[:2] for folder, some in claims.items() if len(some) > 1})

    def __call__(self, scan: str) -> Path:
        folder = (self.single and self._named([])) or find_by_name(scan, self._named, "masks")
        if folder is None:
            example = self.root / ("" if self.single else record_name(scan)) / "heart.nii.gz"
            raise ScanError(f"found no masks such as {example}")
        if rivals := self.contested.get(folder):
            raise ScanError(f"the masks in {folder} match several scans, as {' and '.join(rivals)}")
        return folder

    def _named(self, parts: list[str]) -> Path | None:
        named = self.root.joinpath(*parts)
        return next(filter(_holds_masks, [*(named / subfolder for subfolder in MASK_SUBFOLDERS), named]), None)


def _holds_masks(folder: Path) -> bool:
    try:
        return bool(mask_files(folder))
    except OSError as error:
        return isinstance(error, PermissionError)  # reading it then says so
