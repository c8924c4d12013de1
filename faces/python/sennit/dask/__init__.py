"""A transport for Dask's distributed scheduler, which finds it by addresses that start with sennit://."""

import asyncio
import errno
import functools
import logging
import os
import secrets
import weakref
from collections.abc import Awaitable, Callable
from typing import Any

from distributed.comm import core, registry
from distributed.comm.addressing import parse_host_port, unparse_host_port
from distributed.comm.core import CommClosedError
from distributed.comm.utils import ensure_concrete_host, from_frames, to_frames
from distributed.utils import ensure_ip, get_ip

import sennit

from ._stream import Stream

__all__ = ["Backend"]

_PREFIX = "sennit://"
_CONNECT = 0  # The handler that accepts a connection. The call has its tag, and the caller's address.
# Dask's sockets never hold up an exit, and it recovers from a lost message, but not from a process that stays.
_SETTINGS = {"SENNIT_CLOSE_TIMEOUT": "10s"}
_log = logging.getLogger("sennit")


def _refuse_encryption(connection_args: dict[str, Any]) -> None:
    if connection_args.get("require_encryption"):
        raise RuntimeError(
            "Dask's configuration requires encryption, which sennit:// does not have; use tls://"
        )


class Comm(core.Comm):
    def __init__(self, stream: Stream, local_address: str, peer_address: str, deserialize: bool) -> None:
        super().__init__(deserialize=deserialize)
        self._stream = stream
        self._local_addr = local_address
        self._peer_addr = peer_address
        weakref.finalize(self, stream.close)

    @property
    def local_address(self) -> str:
        return self._local_addr

    @property
    def peer_address(self) -> str:
        return self._peer_addr

    async def read(self, deserializers: Any = None) -> Any:
        try:
            frames = await self._stream.read()
        except BaseException as error:
            self.abort()  # The rest of the message could not be told from the next.
            if isinstance(error, sennit.Error | ConnectionError):
                raise CommClosedError(f"in {self!r}: {error}") from error
            raise
        return await from_frames(frames, self.deserialize, deserializers, self.allow_offload)

    async def write(self, msg: Any, serializers: Any = None, on_error: str = "message") -> int:
        context = {"sender": self.local_info, "recipient": self.remote_info, **self.handshake_options}
        frames = await to_frames(
            msg, self.allow_offload, serializers=serializers, on_error=on_error, context=context
        )
        try:
            self._stream.write(frames)
        except BaseException as error:
            self.abort()
            if isinstance(error, sennit.Error | ConnectionError):
                raise CommClosedError(f"in {self!r}: {error}") from error
            raise
        return sum(memoryview(frame).nbytes for frame in frames)

    async def close(self) -> None:
        self._stream.close()

    def abort(self) -> None:
        self._stream.close()

    def closed(self) -> bool:
        return self._stream.closed


@functools.cache
def _outgoing_endpoint(pid: int) -> sennit.Endpoint:
    return sennit.Endpoint(settings=_SETTINGS)


class Connector(core.Connector):
    async def connect(self, address: str, deserialize: bool = True, **connection_args: Any) -> Comm:
        _refuse_encryption(connection_args)
        endpoint = _outgoing_endpoint(os.getpid())
        host, port = parse_host_port(address)
        host = ensure_ip(host)
        tag = secrets.randbits(63) << 1
        peer = endpoint.add_peer(unparse_host_port(host, port))
        local_address = _PREFIX + unparse_host_port(get_ip(host), 0)
        try:
            await endpoint.call(peer, _CONNECT, local_address.encode(), data=tag)
            stream = Stream(endpoint, peer, tag)
        except sennit.Error as error:
            raise CommClosedError(f"cannot connect to {_PREFIX}{address}: {error}") from error
        except asyncio.CancelledError:
            Stream(endpoint, peer, tag).close()  # The listener may accept it yet.
            raise
        return Comm(stream, local_address, _PREFIX + address, deserialize)


class Listener(core.BaseListener):
    prefix = _PREFIX

    def __init__(
        self,
        address: str,
        comm_handler: Callable[[Comm], Awaitable[None]],
        deserialize: bool = True,
        allow_offload: bool = True,
        default_host: str | None = None,
        default_port: int = 0,
        **connection_args: Any,
    ) -> None:
        super().__init__()
        _refuse_encryption(connection_args)
        self._host, self._port = parse_host_port(address, default_port)
        self._comm_handler = comm_handler
        self._deserialize = deserialize
        self._allow_offload = allow_offload
        self._default_host = default_host
        self._endpoint: sennit.Endpoint | None = None
        self._serving: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        host = "" if self._host in ("0.0.0.0", "::") else self._host
        try:
            self._endpoint = sennit.Endpoint(
                listen=f"{unparse_host_port(host)}:{self._port}", settings=_SETTINGS
            )
        except sennit.Error as error:
            if os.strerror(errno.EADDRINUSE) not in str(error):
                raise
            # By this, a worker knows to try the next port of its range.
            raise OSError(errno.EADDRINUSE, str(error)) from error
        self._port = parse_host_port(self._endpoint.location)[1]
        self._endpoint.set_handler(_CONNECT, self._accept)

    def stop(self) -> None:
        """The endpoint closes with the last of its connections."""
        endpoint, self._endpoint = self._endpoint, None
        if endpoint is not None and not endpoint.closed:
            endpoint.set_handler(_CONNECT, None)

    async def _accept(self, call: sennit.Call) -> None:
        endpoint = self._endpoint
        if endpoint is None or call.data is None:
            raise ConnectionRefusedError(f"{self.listen_address} has stopped listening")
        stream = Stream(endpoint, call.peer, call.data)
        comm = Comm(stream, self.contact_address, call.message.decode(), self._deserialize)
        comm.allow_offload = self._allow_offload
        task = asyncio.create_task(self._serve(comm))
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)

    async def _serve(self, comm: Comm) -> None:
        try:
            if self._endpoint is None:
                comm.abort()
            await self.on_connection(comm)
        except CommClosedError:
            _log.info("the connection from %s closed before its handshake", comm.peer_address)
        else:
            await self._comm_handler(comm)

    def get_host_port(self) -> tuple[str, int]:
        return self._host, self._port

    @property
    def listen_address(self) -> str:
        return _PREFIX + unparse_host_port(self._host or "0.0.0.0", self._port)

    @property
    def contact_address(self) -> str:
        return _PREFIX + unparse_host_port(ensure_concrete_host(self._host, self._default_host), self._port)


class Backend(registry.Backend):
    def get_connector(self) -> Connector:
        return Connector()

    def get_listener(self, loc: str, handle_comm: Any, deserialize: bool, **connection_args: Any) -> Listener:
        return Listener(loc, handle_comm, deserialize, **connection_args)

    def get_address_host(self, loc: str) -> str:
        return parse_host_port(loc)[0]

    def get_address_host_port(self, loc: str) -> tuple[str, int]:
        return parse_host_port(loc)

    def resolve_address(self, loc: str) -> str:
        host, port = parse_host_port(loc)
        return unparse_host_port(ensure_ip(host), port)

    def get_local_address_for(self, loc: str) -> str:
        return unparse_host_port(get_ip(ensure_ip(parse_host_port(loc)[0])))
