"""One connection of Dask's: lists of frames in both directions, as messages with a tag of their own.

A list starts with a head: the number of frames and, if all of it fits there, their sizes and bytes. Otherwise the
sizes follow as one message, and each frame as another. The next tag is for a farewell, after which its sender
neither reads nor writes. It says how many lists were written, since the bytes of some may be yet to come. The other side then answers
with its own, and both drop what nobody will read.
"""

import contextlib
import itertools
from array import array
from collections.abc import Sequence
from typing import Any

from distributed.protocol.utils import host_array

import sennit

_WORD = 8
_HEAD_SIZE = 4096


class Stream:
    def __init__(self, endpoint: sennit.Endpoint, peer: int, tag: int) -> None:
        self._endpoint: sennit.Endpoint | None = endpoint
        self._peer = peer
        self._tag = tag
        self._closed = False
        self._peer_closed = False
        self._written = 0
        self._read = 0
        self._readable = 0  # Once the peer has closed.
        self._farewells = itertools.count()  # The dispatcher thread may say one too.
        self._head = bytearray(_HEAD_SIZE)
        self._reading: list[sennit.Operation] = []
        self._awaiting_head: sennit.Operation | None = None
        endpoint.receive(peer, bytearray(), tag + 1).add_done_callback(self._on_farewell)

    @property
    def closed(self) -> bool:
        """Like a socket, it stays open until all that the peer wrote has been read."""
        endpoint = self._endpoint
        if self._closed or endpoint is None or endpoint.closed:
            return True
        return not self._reading and self._is_exhausted(endpoint)

    def _is_exhausted(self, endpoint: sennit.Endpoint) -> bool:
        """A peer that has gone gives no count, and what it sent has either come or been lost."""
        return (
            self._peer_closed and self._read >= self._readable and not endpoint.probe(self._peer, self._tag)
        )

    def _open_endpoint(self) -> sennit.Endpoint:
        endpoint = self._endpoint
        if self._closed or endpoint is None:
            raise ConnectionError("it is closed")
        return endpoint

    def write(self, frames: Sequence[Any]) -> None:
        """Never waits, as Dask expects. The endpoint keeps the frames until they have gone."""
        endpoint = self._open_endpoint()
        if self._peer_closed:
            raise ConnectionError("the other side has closed it")
        views = [memoryview(frame) for frame in frames]
        sizes = array("Q", [view.nbytes for view in views])
        count = len(views).to_bytes(_WORD, "little")
        if _WORD * (1 + len(sizes)) + sum(sizes) <= _HEAD_SIZE:
            messages: list[Any] = [b"".join([count, sizes, *views])]
        else:
            messages = [count, sizes, *views]
        for message in messages:
            endpoint.send(self._peer, message, self._tag)
        self._written += 1

    async def _receive(self, *buffers: Any) -> int:
        """Returns the size of the last."""
        endpoint = self._open_endpoint()
        self._reading = reading = [endpoint.receive(self._peer, buffer, self._tag) for buffer in buffers]
        try:
            if buffers[0] is self._head:
                self._awaiting_head = reading[0]
                self._stop_awaiting_head()
            return [(await operation).size for operation in reading][-1]
        finally:
            self._reading, self._awaiting_head = [], None
            for operation in reading:
                operation.cancel()

    async def read(self) -> list[memoryview]:
        size = await self._receive(self._head)
        self._read += 1
        head = memoryview(self._head[:size])
        count = int.from_bytes(head[:_WORD], "little")
        if size > _WORD or count == 0:
            start = _WORD * (1 + count)
            ends = list(itertools.accumulate(head[_WORD:start].cast("Q"), initial=start))
            return [head[first:last] for first, last in itertools.pairwise(ends)]
        sizes = array("Q", bytes(_WORD * count))
        await self._receive(sizes)
        frames = [host_array(each) for each in sizes]
        await self._receive(*frames)
        return frames

    def _stop_awaiting_head(self) -> None:
        # In this order, since the reader may be going on to the next head in another thread.
        operation = self._awaiting_head
        if operation is not None and self._peer_closed and self._read >= self._readable:
            operation.cancel()

    def _say_farewell(self, endpoint: sennit.Endpoint) -> None:
        if next(self._farewells) == 0:
            endpoint.send(self._peer, b"", self._tag + 1, data=self._written)

    def _on_farewell(self, farewell: sennit.Operation) -> None:
        """On the dispatcher thread. The peer's going counts as one."""
        with contextlib.suppress(sennit.Error):
            self._readable = farewell.wait().data or 0
        self._peer_closed = True
        self._stop_awaiting_head()
        self._tidy()

    def close(self) -> None:
        self._closed = True
        for operation in self._reading:
            operation.cancel()
        self._tidy()

    def _tidy(self) -> None:
        endpoint = self._endpoint
        if endpoint is None:
            return
        with contextlib.suppress(sennit.Error):  # The peer has gone, or the endpoint has closed.
            self._say_farewell(endpoint)
        if not self._closed:
            return
        finished = self._peer_closed
        with contextlib.suppress(sennit.Error):
            endpoint.discard(self._peer, self._tag)
        if finished:
            self._endpoint = None
