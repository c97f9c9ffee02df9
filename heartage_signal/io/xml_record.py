"""XML: parsed within limits, then handed to the reader for its root element."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from heartage_signal.errors import RecordingError
from heartage_signal.io import hl7_aecg, muse, philips
from heartage_signal.io.fields import check_size, reading
from heartage_signal.recording import Recording

MAX_MIB = 128  # half an hour of 12 leads at 1 kHz, as text
MAX_DEPTH, MAX_ELEMENTS = 100, 500_000  # aECG nests about 20 deep; annotating every beat takes thousands
SCHEMAS = {
    "RestingECG": ("GE MUSE", muse.read),
    "restingecgdata": ("Philips Sierra", philips.read),
    "AnnotatedECG": ("HL7 aECG", hl7_aecg.read),
}


def recognises(head: bytes) -> bool:
    """XML that mentions an ECG, even in a schema that we lack: its user should hear of it."""
    return bool(re.search(rb"(?i)ecg|ekg|cardio", head.replace(b"\0", b"")))


def read(path: Path) -> Recording:
    with reading("the XML file", quote=False):
        check_size(path, MAX_MIB)
        root = _parse(path)
        return SCHEMAS[root.tag][1](root, path)


def _parse(path: Path) -> Element:
    """The tree, with tags freed of their namespaces."""
    depth = elements = 0
    try:
        with path.open("rb") as file:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                if event == "end":
                    depth -= 1
                    continue
                element.tag, depth, elements = element.tag.rpartition("}")[2], depth + 1, elements + 1
                if depth > MAX_DEPTH or elements > MAX_ELEMENTS:
                    raise RecordingError(
                        f"the XML nests deeper than {MAX_DEPTH}, or has over {MAX_ELEMENTS:,} elements"
                    )
                if elements == 1 and (root := element).tag not in SCHEMAS:
                    known = ", ".join(f"{name} <{tag}>" for tag, (name, _) in SCHEMAS.items())
                    raise RecordingError(f"XML with the root <{root.tag[:40]}> is not supported; these are: {known}")
    except DefusedXmlException as error:
        raise RecordingError("the XML declares entities, which no ECG needs") from error
    except ElementTree.ParseError as error:
        raise RecordingError(f"the XML is not well-formed, at line {error.position[0]}") from error
    return root
