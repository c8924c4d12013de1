"""An operation of the backend's, as PyTorch waits for it."""

import contextlib
import threading
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import torch
import torch.distributed as dist

import sennit

from ._tensors import Steps

if TYPE_CHECKING:
    from ._ranks import Ranks

# A rank may be waiting for one that lives, and so not hear from the operation itself that another has died.
_SECONDS_BETWEEN_LOOKS = 0.1
_this_thread = threading.local()


class Work(dist.Work):
    """Unless it has a `peer`, it depends on every rank."""

    def __init__(
        self,
        name: str,
        ranks: "Ranks",
        operations: list[sennit.Operation],
        tensors: list[torch.Tensor],
        steps: Steps,
        peer: int | None = None,
    ) -> None:
        super().__init__()
        self._name = name
        self._ranks = ranks
        self._operations = operations
        self._tensors = tensors
        self._steps = steps
        self._peer = peer
        self._lock = threading.Lock()
        self._failure: str | None = None
        self._future: torch.futures.Future[Any] | None = None

    def _give_up(self, why: str) -> None:
        self._failure = self._failure or why
        for operation in self._operations:
            operation.cancel()

    def _explain(self, error: sennit.Error) -> str:
        if error.status == sennit.Status.TIMED_OUT:
            return "it has timed out, since some rank has not done its part"
        if error.peer is None or error.status in (sennit.Status.TRUNCATED, sennit.Status.CANCELLED):
            return str(error)
        direct = self._peer is not None or error.status in (sennit.Status.PEER_DIED, sennit.Status.MISMATCH)
        # A rank that has seen a death gives up, and may have left since.
        return (None if direct else self._ranks.find_loss()) or self._ranks.describe(error.status, error.peer)

    def _finish(self) -> list[torch.Tensor]:
        """Once the operations have ended. It takes the last steps, unless another thread has."""
        try:
            for operation in self._operations:
                operation.wait()
        except sennit.Error as error:
            self._failure = self._failure or self._explain(error)
            raise dist.DistBackendError(f"sennit: {self._name} has failed: {self._failure}") from error
        if self._steps:
            with self._lock, torch.inference_mode():
                while self._steps:
                    self._steps[-1]()
                    self._steps.pop()
        return self._tensors

    def _look_for_losses(self) -> None:
        if self._peer is not None:
            return
        if loss := self._ranks.find_loss():
            self._give_up(loss)
        elif self._ranks.all_others_gone() and not self._operations[-1].done(_SECONDS_BETWEEN_LOOKS):
            self._give_up("every other rank has left the process group")

    def _wait_long(self, operation: sennit.Operation, timeout: timedelta | None) -> None:
        seconds = timeout.total_seconds() if timeout else self._ranks.seconds
        deadline = time.monotonic() + seconds
        while not operation.done(max(0.0, min(_SECONDS_BETWEEN_LOOKS, deadline - time.monotonic()))):
            self._look_for_losses()
            if time.monotonic() < deadline or operation.done():
                continue
            if timeout:
                raise dist.DistBackendError(
                    f"sennit: waiting for {self._name} has timed out after {seconds:g} s"
                )
            self._give_up(f"it has timed out after {seconds:g} s")

    def wait(self, timeout: timedelta | None = None) -> bool:
        """After a timeout of its own, the operation goes on."""
        for operation in self._operations:
            if not operation.done(0.001):
                self._wait_long(operation, timeout)
        self._finish()
        return True

    def is_completed(self) -> bool:
        if not all(operation.done() for operation in self._operations):
            return False
        self.exception()
        return True

    def exception(self) -> Exception | None:
        try:
            if all(operation.done() for operation in self._operations):
                self._finish()
        except dist.DistBackendError as error:
            return error
        return None

    def is_success(self) -> bool:
        return self.exception() is None

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._tensors

    def _source_rank(self) -> int:
        return self._ranks.peers.index(self._operations[0].wait(0).peer or 0)

    source_rank = _source_rank

    def get_future(self) -> torch.futures.Future[Any]:
        if self._future is not None:
            return self._future
        if getattr(_this_thread, "in_callback", False):
            # The caller may wait for the future, which only this thread could complete.
            with contextlib.suppress(dist.DistBackendError):
                self.wait()
        ended: torch.futures.Future[None] = torch.futures.Future()
        # Only an exception in such a callback is an error to PyTorch's C++ too.
        self._future = future = ended.then(lambda _: self._finish())

        def complete(_: sennit.Operation) -> None:
            outer, _this_thread.in_callback = getattr(_this_thread, "in_callback", False), True
            try:
                ended.set_result(None)
            finally:
                _this_thread.in_callback = outer
                self._ranks.promised.discard(self)

        self._ranks.promised.add(self)
        # A group's collectives end in order.
        self._operations[-1].add_done_callback(complete)
        return future


class Promised:
    """The works whose futures are not complete. No thread waits in them, so one of its own looks for deaths."""

    def __init__(self) -> None:
        self._works: dict[Work, None] = {}
        self._lock = threading.Lock()
        self._looking = False

    def works(self) -> list[Work]:
        return list(self._works)

    def add(self, work: Work) -> None:
        with self._lock:
            self._works[work] = None
            if not self._looking:
                threading.Thread(target=self._look, name="sennit-lookout", daemon=True).start()
                self._looking = True

    def discard(self, work: Work) -> None:
        self._works.pop(work, None)

    def _look(self) -> None:
        while self._look_once():
            pass

    def _look_once(self) -> bool:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        with self._lock:
            works = self.works()
            self._looking = bool(works)
        for work in works:
            work._look_for_losses()
        return bool(works)
