"""Downloads that may have been cut short unseen.

A server that states no length ends its answer by hanging up, just as a failing one does. Damage in
such an answer is `unreachable`, and not `corrupt`, which would blame a file that may be sound.
"""

from __future__ import annotations

from ..errors import InputError


class MaybeCut(bytes):
    """The bytes of such an answer."""


def as_cut_short(error: InputError) -> InputError:
    """What an error in reading such an answer is reported as."""
    if error.code != "corrupt":
        return error
    return InputError(f"the download may have been cut short: {error}", "unreachable")
