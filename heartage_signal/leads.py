"""The standard leads: their names, and how the limb leads follow from one another."""

import re
from functools import lru_cache

import numpy as np

LIMB_LEADS = ("I", "II", "III", "aVR", "aVL", "aVF")
CHEST_LEADS = ("V1", "V2", "V3", "V4", "V5", "V6")
STANDARD_LEADS = LIMB_LEADS + CHEST_LEADS
INDEPENDENT_LEADS = ("I", "II", *CHEST_LEADS)
INDEPENDENT_ROWS = np.array([STANDARD_LEADS.index(lead) for lead in INDEPENDENT_LEADS])

# Einthoven's and Goldberger's relations: each limb lead from I and II.
LIMB_FROM_I_II = np.array([[1, 0], [0, 1], [-1, 1], [-0.5, -0.5], [1, -0.5], [-0.5, 1]])

_BY_SPELLING = {lead.lower(): lead for lead in STANDARD_LEADS} | {
    "mli": "I", "mlii": "II", "mliii": "III", "di": "I", "dii": "II", "diii": "III",
}  # fmt: skip
_DECORATION = re.compile(r"-ref$|mdc|ecg|ekg|lead|[\s_.:]|(?<=\w)-")


@lru_cache(maxsize=1024)
def standard_name(label: str) -> str | None:
    """The standard lead that a label such as `i`, `AVR`, `ECG II` or `Lead V1` means, if any."""
    return _BY_SPELLING.get(_DECORATION.sub("", label.lower()))
