"""Put grade names in order."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from ordfast.errors import InputError

_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d\d?)?")
# A hyphen is a minus sign only at the start: `0-2` and `grade-3` hold no negative number.
_NUMBERS = re.compile(r"(?:^-)?\d+(?:\.\d+)?")


def key(name: str) -> str:
    """The same for names that differ only in case, spaces or a number's spelling."""
    name = re.sub(r"^(-?\d+),(\d\d?)$", r"\1.\2", " ".join(name.split()))  # A decimal comma.
    return format(Decimal(name).normalize(), "f") if _NUMBER.fullmatch(name) else name.casefold()


def scale(labels: Iterable[str], grades: Sequence[str] | None) -> dict[str, str]:
    """Each grade's `key` and name, lowest first: as `grades` lists them, or by their numbers."""
    found: dict[str, str] = {}
    for label in sorted(set(labels)):
        found.setdefault(key(label), key(label) if _NUMBER.fullmatch(key(label)) else label)
    if grades is not None:
        given = {key(grade): grade.strip() for grade in grades}
        if len(given) < len(grades) or "" in given:
            raise InputError(f"each grade needs a name of its own: {','.join(grades)}")
        if unknown := [name for name_key, name in found.items() if name_key not in given]:
            raise InputError(
                f"the labels {', '.join(unknown[:8])} are not on the scale {', '.join(grades)}"
            )
        return given
    numbers = {name: [float(n) for n in _NUMBERS.findall(name)] for name in found.values()}
    firsts = {values[0] for values in numbers.values() if values}
    if len(found) < 2:
        raise InputError(f"there is only one grade, {min(numbers)}: is --labels missing?")
    # Numbers beside different words order `0_none, 1_mild`, but not `1 year, 6 months`.
    wordings = {re.sub(r"[\W\d_]|s\b", "", name_key) for name_key in found}
    counting = bool(firsts) and max(firsts) - min(firsts) == len(found) - 1
    if len(firsts) < len(found) or not (counting or len(wordings - {""}) <= 1):
        raise InputError(
            f"the order of the grades {', '.join(list(numbers)[:8])} isn't in their names: "
            "list them from lowest to highest with --grades"
        )
    return dict(sorted(found.items(), key=lambda item: numbers[item[1]]))
