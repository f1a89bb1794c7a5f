"""The order that the numbers in grades' names give them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal

from ..errors import InputError

_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d\d?)?")
_DASHES = str.maketrans(dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}", "-"))
# A hyphen after a letter or digit joins: `0-2` and `grade-3` hold no negative number.
_FIRST_NUMBER = re.compile(
    r"(?P<minus>(?<![^\W_])-|(?<![a-z])(?:minus|neg|negative)[ _-]?)?"
    r"(?P<digits>\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
)
# Signs, unless every name has one: `EV-1` beside `EV0`, or `m1` beside `0`.
_MAYBE_MINUS = re.compile(r"\D*?(?:[^\W\d_]-|(?<![a-z])[mn])\d")
_NOT_ONE_NUMBER = re.compile(r"\D*\d+(?:[, ]\d{3}(?!\d)|/\d|e[-+]?\d|k\b)")
_UNITS = set(
    "sec second min minute h hr hour d day w wk week mo month y yr year "
    "mg g kg um mm cm m km in ft ml l".split()
)


def key(name: str) -> str:
    """The same for names that differ only in case, spaces or a number's spelling."""
    name = " ".join(name.translate(_DASHES).split())
    name = re.sub(r"^([-+]?\d+),(\d\d?|\d{4,})$", r"\1.\2", name)  # A decimal comma.
    if _NUMBER.fullmatch(name):
        return format(Decimal(name).normalize() + 0, "f")  # Adding 0 turns -0 into 0.
    return name.casefold()


def number_in(label: str) -> float | None:
    """Its value, if the whole label is a number."""
    spelled = key(label)
    return float(spelled) if _NUMBER.fullmatch(spelled) else None


def in_order(names: Sequence[str]) -> list[str]:
    """Lowest first, or an error if the names leave any doubt."""
    values = _first_numbers([key(name) for name in names])
    # Numbers beside different words order `0_none, 1_mild`, but not `1 year, 6 months`.
    wordings = {re.sub(r"[\W\d_]|s\b", "", _FIRST_NUMBER.sub("", key(name))) for name in names}
    counting = bool(values) and max(values) - min(values) == len(names) - 1
    are_alike = len(wordings - {""}) <= 1
    are_numbered = counting and len(wordings & _UNITS) < 2
    if len(set(values)) < len(names) or not (are_alike or are_numbered):
        raise InputError(
            f"the order of the grades {', '.join(name[:40] for name in names[:8])} isn't in "
            "their names: list them from lowest to highest with --grades"
        )
    return [name for _, name in sorted(zip(values, names, strict=True))]


def _first_numbers(keys: Sequence[str]) -> list[float]:
    """The first number in each name, or none if one is missing or can be read in two ways."""
    found = [_FIRST_NUMBER.search(name) for name in keys]
    doubtful = [bool(_MAYBE_MINUS.match(name)) for name in keys]
    if all(doubtful):
        doubtful = [False] * len(keys)
    has_plus = any(re.search(r"\+\d", name) for name in keys)
    if any(doubtful) and not has_plus:
        return []
    if all(number and number["minus"] and number.start() for number in found):
        return []  # `grade -1, grade -2`
    endings = {number.string[number.end() :] for number in found if number}
    if len(endings) > 1 and any(map(_NOT_ONE_NUMBER.match, keys)):
        return []
    return [
        -float(number["digits"]) if number["minus"] or signed else float(number["digits"])
        for number, signed in zip(found, doubtful, strict=True)
        if number
    ]
