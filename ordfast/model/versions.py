"""What tells the format versions of `model.json` apart.

Version 2 only adds keys, whose defaults are version 1's behaviour, so version 1 needs no migration.
"""

from __future__ import annotations

from typing import Any

_KEYS_OF_FORMAT_1 = (
    "format_version grades head tree alpha temperature decoder backbone encoder preprocessing "
    "int8_weight_bits training scores checksums"
).split()
_SECTIONS_OF_FORMAT_1 = {
    "encoder": "layers tokens mean std stage transformer one_pass".split(),
    "preprocessing": "size fit margin enlarge".split(),
}


def keys_after_format_1(stored: dict[str, Any]) -> list[str]:
    """In a file of version 1, these would give other rows than its own release gives."""
    later = [key for key in stored if key not in _KEYS_OF_FORMAT_1]
    for section, keys in _SECTIONS_OF_FORMAT_1.items():
        later += [f"{section}.{key}" for key in stored[section] if key not in keys]
    return later
