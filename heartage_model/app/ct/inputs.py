"""The scans that the user's paths stand for, and the folder of masks that belongs to each."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from heartage_model.app.inputs import PathLike, PathList
from heartage_model.errors import InputError
from heartage_signal.ct import ScanError
from heartage_signal.ct.io import dicom, nifti
from heartage_signal.ct.io.masks import is_mask_name, mask_files
from heartage_signal.io import record_name

NAMING_LEVELS = 4  # patient, study, series, file
MASK_SUBFOLDERS = ("segmentations", "masks", "")


class Scans(PathList):
    """NIfTI files other than masks, and folders that hold DICOM CT slices."""

    def __init__(self, paths: PathLike | Iterable[PathLike]) -> None:
        super().__init__(paths, "CT scans")

    def _choose(self, folder: str, kinds: dict[str, str]) -> Iterator[tuple[str, bool]]:
        others = [name for name, kind in kinds.items() if kind == "file" and not nifti.is_nifti(name)]
        if any(dicom.may_be_ct(Path(folder, name)) for name in others):
            yield folder, False
        else:
            self.passed_over += len(others)
        for name in sorted(kinds):
            path = Path(folder, name)
            if kinds[name] == "folder":
                yield str(path), True
            elif kinds[name] == "file" and nifti.is_nifti(name):
                if is_mask_name(name) or nifti.holds_labels(path):
                    self.passed_over += 1
                else:
                    yield str(path), False


@dataclass(frozen=True)
class MaskFolders:
    root: Path
    single: bool  # there is one scan, so its masks may lie in the root itself
    contested: frozenset[Path] = frozenset()

    @classmethod
    def of(cls, root: Path, scans: Scans) -> Self:
        if not root.is_dir():
            raise InputError(f"{root}: the masks must be a folder, with a NIfTI file for each structure")
        folders = cls(root, scans.count == 1)
        claims = Counter(map(folders._find, scans))
        if set(claims) == {None}:
            raise InputError(f"{root}: {folders._advice(next(iter(scans)))}")
        return replace(folders, contested=frozenset(folder for folder, count in claims.items() if folder and count > 1))

    def __call__(self, scan: str) -> Path:
        if (folder := self._find(scan)) is None:
            raise ScanError(self._advice(scan))
        if folder in self.contested:
            raise ScanError(f"the masks in {folder} match several scans: name their folders by the scans' paths")
        return folder

    def _advice(self, scan: str) -> str:
        example = self.root / ("" if self.single else record_name(scan)) / "heart.nii.gz"
        return f"found no masks such as {example}"

    def _find(self, scan: str) -> Path | None:
        """Named as the end of the scan's path, else as that of a folder above it. The longest match wins."""
        *above, name = Path(os.path.abspath(scan)).parts[1:] or [""]  # noqa: PTH100 - links keep their names
        parts = [*above, record_name(name)][-NAMING_LEVELS:]
        endings = [parts[first:last] for last in range(len(parts), 0, -1) for first in range(last)]
        for ending in [[], *endings] if self.single else endings:
            if os.path.isdir(named := self.root.joinpath(*ending)):  # noqa: PTH112 - unlike Path's, it never raises
                for folder in (named / subfolder for subfolder in MASK_SUBFOLDERS):
                    if _holds_masks(folder):
                        return folder
        return None


def _holds_masks(folder: Path) -> bool:
    try:
        return bool(mask_files(folder))
    except OSError as error:
        return isinstance(error, PermissionError)  # reading it then says so
