"""Several runs in flight on one GPU, each on a stream of its own.

A stream is a thread, but only the one whose turn it is runs, and it gives up its turn only to wait
for the device. So runs never see each other's random numbers, and none disturbs a capture.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

import torch


class RunStream:
    def __init__(self, device: torch.device, turn: "Lock | None" = None) -> None:
        self.device = device
        self._stream, self._turn = torch.cuda.Stream(device), turn or Lock()
        self._pool = torch.cuda.graph_pool_handle()
        self._graph: torch.cuda.CUDAGraph | None = None

    @contextmanager
    def entered(self) -> Iterator[None]:
        # Backward passes stay on this thread, where the capture is.
        with self._turn, torch.autograd.set_multithreading_enabled(False):
            torch.cuda.set_device(self.device)
            with torch.cuda.stream(self._stream):
                yield
            self._stream.synchronize()

    def capture(self, work: Callable[[], None]) -> None:
        """Records `work` without doing it, in the memory of the stream's last capture.

        `torch.cuda.graph` would wait for every stream, and empty the allocator's cache.
        """
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(self._pool, capture_error_mode="thread_local")
        try:
            work()
        finally:
            graph.capture_end()
        self._graph = graph  # only now may the last one go, as a pool dies with its last graph

    def replay(self, times: int) -> None:
        assert self._graph is not None
        for _ in range(times):
            self._graph.replay()
        self._turn.release()
        try:
            self._stream.synchronize()
        finally:
            self._turn.acquire()
