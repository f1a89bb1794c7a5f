"""Grading as a step of someone's own Ray Data pipeline."""

from __future__ import annotations

import copy
from typing import Any

from ..errors import OrdfastError
from ..grader import Grader
from ..model.folder import DEFAULT_MODEL, ModelName
from ..resources import thread_budget


class GradeBatch:
    """A callable for Ray Data's `map_batches`, which gives each actor one warm `Grader`.

    It grades `column`, which holds paths, bytes or pixels, and returns the batch's other columns
    beside the row's. An unreadable image gets an error row. `loading` goes to `ordfast.load`.
    """

    def __init__(
        self,
        model: ModelName = DEFAULT_MODEL,
        *,
        column: str = "image",
        greedy: bool = False,
        **loading: Any,
    ) -> None:
        self._column, self._greedy = column, greedy
        self._grader = Grader(
            model, **{"threads": _actor_threads(), "lone_images": False, **loading}
        )

    def __call__(self, batch: Any) -> Any:
        from ray.data.block import BlockAccessor

        if self._column not in batch:
            raise OrdfastError(f"there is no column {self._column} among {', '.join(batch)}")
        images = list(batch[self._column])
        rows = self._grader.predict(images, greedy=self._greedy, on_error="record")
        if len(rows) != len(images):
            raise OrdfastError(f"each value of {self._column} must be one image, not a folder")
        table = rows.to_arrow()
        named = all(isinstance(image, str) for image in images)
        if not named or "id" in batch:  # A position in a batch names nothing.
            table = table.drop_columns("id")
        # Ray's own conversion, since plain Arrow takes no column of tensors.
        others = copy.copy(batch)  # A dict or a DataFrame.
        del others[self._column]
        passed = BlockAccessor.for_block(BlockAccessor.batch_to_block(others)).to_arrow()
        for name in others:
            if name in table.column_names:
                raise OrdfastError(f"the column {name} is also one of ordfast's: rename it")
            table = table.append_column(name, passed[name])
        return table


def _actor_threads() -> int:
    import ray

    if not ray.is_initialized() or ray.get_runtime_context().get_actor_id() is None:
        return thread_budget()
    return max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)))
