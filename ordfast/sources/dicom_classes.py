"""Telling the DICOM files that hold no image, of which every export has some, from their start.

Only the classes named here are passed over. A file of any other is read, and gets a row.
"""

from __future__ import annotations

import re

# The Media Storage SOP Class UID, or a bare data set's SOP Class UID, with or without its VR.
_CLASS = re.compile(rb"(?:\x02\0\x02\0|\x08\0\x16\0)(?:UI.\0|.\0\0\0)([\d.]+)", re.DOTALL)

_DIRECTORY = "1.2.840.10008.1.3.10"
_STORAGE = "1.2.840.10008.5.1.4.1.1."
# Each stands for the classes below it too. See PS3.4, table B.5-1.
_WITHOUT_IMAGES = (
    *(f"{_STORAGE}{number}." for number in (78, 79, 80, 88, 104)),  # Reports and documents.
    *(f"{_STORAGE}{number}." for number in (9, "4.2")),  # Waveforms and spectra.
    *(f"{_STORAGE}{number}." for number in (11, 131)),  # Presentation states and displays.
    *(f"{_STORAGE}66.{number}." for number in (1, 2, 3, 5, 6)),  # Registrations and surfaces.
    *(f"{_STORAGE}{number}." for number in (67, 68, 200)),  # Value maps, meshes and protocols.
    *(f"{_STORAGE}481.{number}." for number in range(3, 23)),  # Radiotherapy plans and records.
    "1.3.12.2.1107.5.9.1.",  # Siemens' CSA non-image.
    *(f"1.3.46.670589.11.0.0.12.{number}." for number in (1, 2, 4)),  # Philips' MR series data.
)
_RAW_DATA = f"{_STORAGE}66"  # Some of the classes below this one are images.


def skip_reason(head: bytes) -> str | None:
    """What the DICOM file that starts with `head` is counted under, if it has no image."""
    found = _CLASS.search(head)
    if found is None:
        return None
    uid = found[1].decode()
    if uid == _DIRECTORY:
        return "DICOMDIR"
    if uid == _RAW_DATA or f"{uid}.".startswith(_WITHOUT_IMAGES):
        return "DICOM with no image"
    return None
