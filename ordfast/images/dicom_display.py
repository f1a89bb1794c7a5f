"""Grey DICOM samples as a viewer shows them (PS3.3 C.11): the modality step, then the VOI step."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid

from .levels import stretch
from .outliers import Mask, missing_samples, spread_of
from .picture import Pixels

# Their modality step undoes a logarithm, for measuring, and isn't for display (PS3.3 C.8.7.1.1.2).
_ANGIOGRAPHY = (
    uid.XRayAngiographicImageStorage,
    uid.XRayRadiofluoroscopicImageStorage,
    "1.2.840.10008.5.1.4.1.1.12.3",  # Bi-plane, now retired.
)
_PADDING = (
    ("PixelPaddingValue", "PixelPaddingRangeLimit"),
    ("FloatPixelPaddingValue", "FloatPixelPaddingRangeLimit"),
    ("DoubleFloatPixelPaddingValue", "DoubleFloatPixelPaddingRangeLimit"),
)
_FEWEST_GREYS = 3


def shown(samples: NDArray[Any], data: Dataset) -> Pixels:
    """By the first VOI table or window that shows the picture, or else over its own range."""
    missing = _padding(samples, data) | missing_samples(samples)
    if samples.dtype.kind == "f":
        samples = np.where(missing, 0, samples)
    values = _modality(samples, data)
    grey = _by_voi(values, missing, _settings(data, "FrameVOILUTSequence"))
    if grey is None:
        spread = spread_of(samples, missing)
        kept = values[~missing & (samples >= spread.least) & (samples <= spread.most)]
        grey = stretch(values, float(kept.min()), float(kept.max()))
    is_negative = data.PhotometricInterpretation == "MONOCHROME1"
    if is_negative or data.get("PresentationLUTShape") == "INVERSE":
        grey = ~grey
    grey[missing] = 0
    return grey


def _padding(samples: NDArray[Any], data: Dataset) -> Mask:
    """PS3.3 C.7.5.1.1.2."""
    for keywords in _PADDING:
        ends = [data.get(keyword) for keyword in keywords]
        ends = [end for end in ends if isinstance(end, int | float)]
        if not ends:
            continue
        if samples.dtype.kind != "f":  # Files often give it the other sign than their samples.
            word = np.int16 if samples.dtype.kind == "i" else np.uint16
            ends = np.array(ends).astype(word).tolist()
        return (samples >= min(ends)) & (samples <= max(ends))
    return np.zeros(samples.shape, bool)


def _settings(data: Dataset, sequence: str) -> Dataset:
    """Enhanced images keep their tables in functional groups, and older ones at the top."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if data.get(groups) and (found := data[groups][0].get(sequence)):
            return found[0]
    return data


def _modality(samples: NDArray[Any], data: Dataset) -> NDArray[Any]:
    values = samples.astype(np.float32)
    if data.get("SOPClassUID") in _ANGIOGRAPHY:
        return values
    settings = _settings(data, "PixelValueTransformationSequence")
    tables = settings.get("ModalityLUTSequence")
    if tables and data.get("Modality") not in ("XA", "RF"):
        entries = _entries(tables[0])
        if entries.size:
            return _look_up(entries, tables[0], values).astype(np.float32)
    slope, intercept = settings.get("RescaleSlope") or 1, settings.get("RescaleIntercept") or 0
    return values * float(slope) + float(intercept)


def _entries(table: Dataset) -> NDArray[np.uint16]:
    stored = table.get("LUTData")
    if stored is None or np.size(table.get("LUTDescriptor")) != 3:
        return np.zeros(0, np.uint16)
    if isinstance(stored, bytes):
        order = ">" if table.original_encoding[1] is False else "<"
        words = np.frombuffer(stored, f"{order}u2", len(stored) // 2).astype(np.uint16)
    else:
        words = np.ravel(stored).astype(np.uint16)
    count = table.LUTDescriptor[0] % 2**16 or 2**16
    if count > 1 and len(words) == (count + 1) // 2 and table.LUTDescriptor[2] <= 8:
        words = np.column_stack([words & 255, words >> 8]).ravel()  # Two entries to a word.
    return words[:count]


def _look_up(entries: NDArray[Any], table: Dataset, values: NDArray[Any]) -> NDArray[Any]:
    """The first value is 16 bits, whose sign files often lack: it is the one nearer the values."""
    unsigned = table.LUTDescriptor[1] % 2**16
    first = unsigned
    if unsigned >= 2**15:
        middle = float(np.median(values)) - len(entries) / 2
        first = min(unsigned, unsigned - 2**16, key=lambda start: abs(start - middle))
    return entries[np.rint(values - first).clip(0, len(entries) - 1).astype(np.int32)]


def _by_voi(values: NDArray[Any], missing: Mask, settings: Dataset) -> Pixels | None:
    """A window that was left from before a conversion can miss the values, and leave a blank."""
    for grey in _voi_views(values, settings):
        greys = _count_of_main_values(np.bincount(grey[~missing]))
        if greys >= _FEWEST_GREYS:
            return grey
        if greys >= _count_of_main_values(np.unique(values[~missing], return_counts=True)[1]):
            return grey  # The picture itself is that plain.
    return None


def _count_of_main_values(counts: NDArray[Any]) -> int:
    """How many values it takes to make up all but a thousandth of the pixels."""
    covered = np.cumsum(np.sort(counts)[::-1])
    return int(np.searchsorted(covered, 0.999 * counts.sum())) + 1


def _voi_views(values: NDArray[Any], settings: Dataset) -> Iterator[Pixels]:
    for table in settings.get("VOILUTSequence") or ():
        entries = _entries(table)
        if entries.size:
            bits = max(int(entries.max()).bit_length(), 8)  # Many hold fewer than they declare.
            yield _look_up(stretch(entries, 0, 2**bits - 1), table, values)
    function = settings.get("VOILUTFunction") or "LINEAR"
    for centre, width in _windows(settings):
        if function == "SIGMOID":
            yield stretch(np.tanh(2 * (values - centre) / width), -1, 1)
            continue
        if function == "LINEAR" and width >= 1:
            centre, width = centre - 0.5, max(width - 1, 1e-3)
        yield stretch(values, centre - width / 2, centre + width / 2)


def _windows(settings: Dataset) -> Iterator[tuple[float, float]]:
    """The centre and width of each that is a number, and wider than nothing."""
    try:
        centres, widths = (np.ravel(settings.get(key)) for key in ("WindowCenter", "WindowWidth"))
    except ValueError:
        return
    for centre, width in zip(centres, widths, strict=False):
        try:
            if np.isfinite([float(centre), float(width)]).all() and float(width) > 0:
                yield float(centre), float(width)
        except (TypeError, ValueError):
            continue
