"""What the extractor returns: named measures, and the reason for each one that is withheld."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

MEASURES_VERSION = 1
"""Raised whenever a measure's definition changes; a model refuses measures of another version."""

Status = Literal["ok", "partial", "failed"]


@dataclass(frozen=True, eq=False, repr=False)
class Features(Mapping[str, Any]):
    """Maps each measure's name to a float, NaN when withheld.

    The mapping also holds `age_blocked_by` and `measures_version`, so that a copy of it
    tells the model as much as the original.
    """

    measures: dict[str, float]
    reasons: dict[str, str]  # for each withheld measure
    status: Status
    notes: tuple[str, ...]
    age_blocked_by: str  # empty, or why no heart age may be given
    measures_version: int = MEASURES_VERSION

    def why(self, name: str) -> str:
        """The reason that a measure is withheld; empty when it is given."""
        if name not in self.measures:
            raise KeyError(name)
        return self.reasons.get(name, "")

    def __repr__(self) -> str:
        return f"<Features {self.status}: {len(self.measures)} measures, {len(self.reasons)} of them withheld>"

    def _repr_html_(self) -> str:
        """For notebooks; without the shape samples, which mean little one by one."""
        rows = "".join(
            f"<tr><td>{name}</td><td>{value:.4g}</td><td>{escape(self.why(name))}</td></tr>"
            for name, value in self.measures.items()
            if not name.startswith("shape_")
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        header = "<tr><th>Measure</th><th>Value</th><th>Withheld because</th></tr>"
        return f"<p><b>Status: {self.status}</b></p>{notes}<table>{header}{rows}</table>"

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name) if name in _MODEL_KEYS else self.measures[name]

    def __iter__(self) -> Iterator[str]:
        yield from _MODEL_KEYS
        yield from self.measures

    def __len__(self) -> int:
        return len(_MODEL_KEYS) + len(self.measures)


_MODEL_KEYS = ("age_blocked_by", "measures_version")
