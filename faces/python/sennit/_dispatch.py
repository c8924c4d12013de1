"""The dispatcher thread, which runs an endpoint's callbacks and handlers, and asyncio on top of it."""

from __future__ import annotations

import contextlib
import inspect
import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ._native import Call, Completion, Operation, _Session

_log = logging.getLogger("sennit")


def start(session: _Session) -> None:
    threading.Thread(target=_run, args=(session,), name="sennit-dispatcher", daemon=True).start()


def _run(session: _Session) -> None:
    while _run_once(session):
        pass


def _run_once(session: _Session) -> bool:
    """Apart from the loop, so that no local keeps an endpoint open while the thread sleeps."""
    is_open, callbacks, calls = session.take_work()
    for callback in callbacks:
        try:
            callback()
        except BaseException:  # noqa: BLE001 - the thread must go on, even after a SystemExit
            _log.exception("an operation's callback has raised")
    for serve, call in calls:
        # The handler may have been removed since the call came.
        call._answer(None, failed=True) if serve is None else serve(call)
    return is_open


def _answer(call: Call, find_reply: Callable[[], Any]) -> None:
    try:
        call._answer(find_reply())
    except BaseException:  # noqa: BLE001 - a cancelled handler's call must be answered too
        _log.exception("the handler of a call from peer %d has raised", call.peer)
        call._answer(None, failed=True)


def server_for(handler: Callable[[Call], Any]) -> Callable[[Call], None]:
    """Wraps a handler so that each call is answered."""
    if not inspect.iscoroutinefunction(handler):
        return lambda call: _answer(call, lambda: handler(call))

    import asyncio

    loop = asyncio.get_running_loop()

    def serve(call: Call) -> None:
        coroutine = handler(call)
        try:
            reply: Future[Any] = asyncio.run_coroutine_threadsafe(coroutine, loop)
        except RuntimeError:  # The loop has closed.
            coroutine.close()
            call._answer(None, failed=True)
        else:
            reply.add_done_callback(lambda _: _answer(call, reply.result))

    return serve


async def awaited(operation: Operation) -> Completion:
    """Cancelling the task cancels the operation, so that nothing touches its buffers afterwards."""
    if not operation.done():
        import asyncio

        loop = asyncio.get_running_loop()
        ended = asyncio.Event()

        def wake(_: Operation) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(ended.set)

        operation.add_done_callback(wake)
        try:
            await ended.wait()
        except BaseException:
            operation.cancel()
            raise
    return operation.wait()
