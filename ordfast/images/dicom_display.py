"""Grey DICOM samples as a viewer shows them (PS3.3 C.11): the modality step, then the VOI step."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid

from .levels import stretch
from .outliers import Range, missing_samples, picked_from, spread_of
from .picture import Pixels, Pointwise, Samples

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


def tone_of(samples: Samples, data: Dataset) -> Pointwise:
    """By the first VOI table or window that shows the picture, or else over its own range."""
    padding = _padding(samples, data)
    picked = picked_from(samples, padding)
    modality = _modality(data, picked)
    voi = _first_that_shows(modality(picked), settings_of(data, "FrameVOILUTSequence"))
    if voi is None:
        spread = spread_of(samples, padding)
        inside = picked[(picked >= spread.least) & (picked <= spread.most)]
        kept = modality(np.concatenate([inside, [spread.least, spread.most]]))
        voi = partial(stretch, black=float(kept.min()), white=float(kept.max()))
    is_negative = data.PhotometricInterpretation == "MONOCHROME1"
    is_negative = is_negative or data.get("PresentationLUTShape") == "INVERSE"

    def shown(values: Samples) -> Pixels:
        missing = missing_samples(values, padding)
        grey = voi(modality(np.where(missing, 0, values)))
        return (~grey if is_negative else grey) * ~missing

    return shown


def settings_of(data: Dataset, sequence: str) -> Dataset:
    """Enhanced images keep their tables in functional groups, and older ones at the top."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if data.get(groups) and (found := data[groups][0].get(sequence)):
            return found[0]
    return data


def _padding(samples: Samples, data: Dataset) -> Range | None:
    """PS3.3 C.7.5.1.1.2."""
    for keywords in _PADDING:
        ends = [data.get(keyword) for keyword in keywords]
        ends = [end for end in ends if isinstance(end, int | float)]
        if not ends:
            continue
        if samples.dtype.kind != "f":  # Files often give it the other sign than their samples.
            word = np.int16 if samples.dtype.kind == "i" else np.uint16
            ends = np.array(ends).astype(word).tolist()
        return min(ends), max(ends)
    return None


def _modality(data: Dataset, picked: Samples) -> Pointwise:
    settings = settings_of(data, "PixelValueTransformationSequence")
    if data.get("SOPClassUID") in _ANGIOGRAPHY:
        settings = Dataset()
    tables = settings.get("ModalityLUTSequence")
    if tables and data.get("Modality") not in ("XA", "RF"):
        entries = _entries(tables[0])
        if entries.size:
            return _look_up(entries.astype(np.float32), tables[0], picked)
    slope, intercept = settings.get("RescaleSlope") or 1, settings.get("RescaleIntercept") or 0
    return lambda values: values.astype(np.float32) * float(slope) + float(intercept)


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


def _look_up(entries: Samples, table: Dataset, picked: Samples) -> Pointwise:
    """The first value is 16 bits, whose sign files often lack: it is the one nearer the values."""
    unsigned = table.LUTDescriptor[1] % 2**16
    first = unsigned
    if unsigned >= 2**15:
        middle = float(np.median(picked)) - len(entries) / 2
        first = min(unsigned, unsigned - 2**16, key=lambda start: abs(start - middle))

    def looked_up(values: Samples) -> Samples:
        places = np.rint(values.astype(np.float32) - first)
        return entries[places.clip(0, len(entries) - 1).astype(np.int32)]

    return looked_up


def _first_that_shows(picked: Samples, settings: Dataset) -> Pointwise | None:
    """A window that was left from before a conversion can miss the values, and leave a blank."""
    for view in _voi_views(picked, settings):
        greys = _count_of_main_values(np.bincount(view(picked)))
        if greys >= _FEWEST_GREYS:
            return view
        if greys >= _count_of_main_values(np.unique(picked, return_counts=True)[1]):
            return view  # The picture itself is that plain.
    return None


def _count_of_main_values(counts: NDArray[Any]) -> int:
    """How many values it takes to make up all but a thousandth of the pixels."""
    covered = np.cumsum(np.sort(counts)[::-1])
    return int(np.searchsorted(covered, 0.999 * counts.sum())) + 1


def _voi_views(picked: Samples, settings: Dataset) -> Iterator[Pointwise]:
    for table in settings.get("VOILUTSequence") or ():
        entries = _entries(table)
        if entries.size:
            bits = max(int(entries.max()).bit_length(), 8)  # Many hold fewer than they declare.
            yield _look_up(stretch(entries, 0, 2**bits - 1), table, picked)
    function = settings.get("VOILUTFunction") or "LINEAR"
    for centre, width in _windows(settings):
        if function == "SIGMOID":
            yield partial(_sigmoid, centre, width)
            continue
        if function == "LINEAR" and width >= 1:
            centre, width = centre - 0.5, max(width - 1, 1e-3)
        yield partial(stretch, black=centre - width / 2, white=centre + width / 2)


def _sigmoid(centre: float, width: float, values: Samples) -> Pixels:
    return stretch(np.tanh(2 * (values - centre) / width), -1, 1)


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
