"""Whether a set of images has far more unfamiliar ones than a model's own images have."""

from __future__ import annotations

import math

from ..model.calibration import UNFAMILIAR_SHARE

# The limit is set on a sample, so a model's own images may well reach three times its aim.
_ORDINARY_SHARE = 3 * UNFAMILIAR_SHARE


def drift_warning(unfamiliar: int, graded: int) -> str | None:
    """A sentence for the user, if the count is three standard deviations over what is ordinary."""
    ordinary = _ORDINARY_SHARE * graded
    if unfamiliar <= max(1, ordinary + 3 * math.sqrt(ordinary * (1 - _ORDINARY_SHARE))):
        return None
    return (
        f"{unfamiliar:,} of {graded:,} images ({unfamiliar / graded:.0%}) are unfamiliar, where "
        f"about {UNFAMILIAR_SHARE:.0%} is normal. Check that this is the right model. If the "
        "images are from a new site or camera, label some, and run `ordfast eval` and "
        "`ordfast calibrate`"
    )
