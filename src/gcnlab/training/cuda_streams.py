"""Several concurrent runs on one GPU, each with its own CUDA stream and thread.

Only the thread that holds the shared lock `turn` runs, and it releases the lock only to wait for
the device. So runs never see each other's random numbers, and none disturbs a capture.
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
        """Capture `work` as a CUDA graph, reusing the memory of this stream's last capture.

        `torch.cuda.graph` would wait for every stream, and empty the allocator's cache.
        """
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(self._pool, capture_error_mode="thread_local")
        try:
            work()
        finally:
            graph.capture_end()
        self._graph = graph  # replaced only now, as a pool is freed with its last graph

    def replay(self, times: int) -> None:
        assert self._graph is not None
        for _ in range(times):
            self._graph.replay()
        self._turn.release()
        try:
            self._stream.synchronize()
        finally:
            self._turn.acquire()
