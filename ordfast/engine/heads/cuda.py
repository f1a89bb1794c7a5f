"""Ord2Seq's masked decisions on a GPU, in one launch."""

from __future__ import annotations

import numpy as np

from ..gpu import Site
from ..prediction import Memory, Prediction
from .base import Head
from .records import folder_weights, read_records, record_size


class CudaHead(Head):
    def __init__(self, site: Site) -> None:
        self._site, folder = site, site.request.folder
        self._decoder = site.runtime.Decoder(
            folder_weights(folder, site.native), device=site.device, fp16=site.precision == "fp16"
        )
        batch, tokens = site.batch_size, folder.spec.encoder.tokens
        needed = (self._decoder.workspace_bytes(batch, tokens, greedy) for greedy in (False, True))
        self._workspace = site.buffer(max(needed))
        self.record_size = record_size(folder.tree)
        self.records = site.buffer(4 * batch * self.record_size)

    def enqueue(self, batch: int, greedy: bool) -> None:
        """Put the decode of the site's memory, into `records`, on the site's stream."""
        self._decoder.decode(
            self._site.memory.address,
            batch,
            *self._site.memory_shape,
            greedy=greedy,
            workspace=self._workspace.address,
            workspace_size=self._workspace.size,
            records=self.records.address,
            stream=self._site.stream.handle,
        )

    def decode(self, memory: Memory, greedy: bool, threads: int = 1) -> Prediction:
        site, memory = self._site, np.ascontiguousarray(memory, np.float32)
        if len(memory) > site.batch_size or memory.shape[1:] != site.memory_shape:
            raise ValueError(f"a memory of shape {memory.shape} doesn't fit the GPU's buffer")
        records = np.empty((len(memory), self.record_size), np.float32)
        with site.turn():
            site.stream.copy(site.memory.address, memory.ctypes.data, memory.nbytes)
            self.enqueue(len(memory), greedy)
            site.stream.copy(records.ctypes.data, self.records.address, records.nbytes)
            site.stream.synchronize()
        return read_records(records, site.request.folder.tree, greedy)
