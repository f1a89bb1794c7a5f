"""What a resumed job must find out beyond an input's own stamp."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

import numpy as np

from ..sources.item import Item
from .ids import DIGEST_BYTES, IdSet, digest

_MOST_ASKED = 64  # At once.


def with_current_stamps(items: Iterable[Item], done: IdSet) -> Iterator[Item]:
    """No listing says whether a named URL has changed, so its server is asked."""
    waiting: deque[tuple[Item, Future[None] | None]] = deque()

    def first() -> Item:
        item, asked = waiting.popleft()
        if asked:
            asked.result()
        return item

    for item in items:
        if item.download and not item.stamp and done.has_stamp(item.id):
            waiting.append((item, item.download.ask_for_stamp()))
            if len(waiting) > _MOST_ASKED:
                yield first()
        else:  # A member of an archive must be read before the listing moves on.
            while waiting:
                yield first()
            yield item
    while waiting:
        yield first()


class TableRows:
    """The rows that each Parquet file has now.

    A row's id holds its number, so one that is inserted or removed renames all after it. An earlier
    run's row whose id is gone is then of an image that has another row.
    """

    def __init__(self) -> None:
        self._digests: dict[str, bytearray] = {}
        self._sets: dict[str, IdSet] = {}

    def begin(self, table: str) -> None:
        self._digests.setdefault(table, bytearray())

    def see(self, item: Item) -> None:
        if item.table and item.is_container:  # It broke off, so what it has is unknown.
            self._digests.pop(item.table, None)
        elif item.table:
            self._digests.setdefault(item.table, bytearray()).extend(digest(item.id))

    def is_gone(self, item_id: str) -> bool:
        """Once the listing has ended."""
        above = item_id.rpartition("/")[0]
        table = above if above in self._digests else above.rpartition("/")[0]
        if table not in self._digests:
            return False
        if table not in self._sets:
            self._sets[table] = IdSet(
                np.sort(np.frombuffer(self._digests[table], f"S{DIGEST_BYTES}"))
            )
        return item_id not in self._sets[table]
