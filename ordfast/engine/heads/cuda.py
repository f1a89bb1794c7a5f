"""Ord2Seq's masked decisions on a GPU, in one launch."""

from __future__ import annotations

import numpy as np

from ...model.folder import ModelFolder
from ..gpu import Site
from ..prediction import Floats, Memory, Prediction
from .base import Head
from .records import folder_weights, read_records, record_size


class CudaHead(Head):
    """It follows the encoder on the site's stream.

    The launch needs every multiprocessor at once, so a stream of its own would overlap nothing.
    """

    def __init__(self, site: Site, folder: ModelFolder) -> None:
        self._site, self.tree = site, folder.tree
        self._decoder = site.runtime.Decoder(
            folder_weights(folder, site.native), device=site.device, fp16=site.precision != "fp32"
        )
        batch, (tokens, width) = site.batch_size, site.memory_shape
        needed = (self._decoder.workspace_bytes(batch, tokens, greedy) for greedy in (False, True))
        self._workspace = site.buffer(max(needed))
        self.record_size = record_size(folder.tree)
        self._records = site.buffer(4 * batch * self.record_size)
        self._pooled = site.buffer(4 * batch * width)

    def enqueue(self, greedy: bool, records: Floats, pooled: Floats | None) -> None:
        """Decode the site's memory into the host's arrays, in the site's turn."""
        site = self._site
        self._decoder.decode(
            site.memory.address,
            len(records),
            *site.memory_shape,
            greedy=greedy,
            workspace=self._workspace.address,
            workspace_size=self._workspace.size,
            records=self._records.address,
            pooled=0 if pooled is None else self._pooled.address,
            stream=site.stream.handle,
        )
        site.stream.copy(records.ctypes.data, self._records.address, records.nbytes)
        if pooled is not None:
            site.stream.copy(pooled.ctypes.data, self._pooled.address, pooled.nbytes)

    def decode(self, memory: Memory, greedy: bool, threads: int = 1) -> Prediction:
        site, memory = self._site, np.ascontiguousarray(memory, np.float32)
        if len(memory) > site.batch_size or memory.shape[1:] != site.memory_shape:
            raise ValueError(f"a memory of shape {memory.shape} doesn't fit the GPU's buffer")
        records = np.empty((len(memory), self.record_size), np.float32)
        with site.turn():
            site.stream.copy(site.memory.address, memory.ctypes.data, memory.nbytes)
            self.enqueue(greedy, records, None)
            site.stream.synchronize()
        return read_records(records, self.tree, greedy)
