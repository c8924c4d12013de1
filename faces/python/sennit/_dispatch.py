"""The dispatcher thread, which runs an endpoint's callbacks and handlers, and asyncio on top of it."""

from __future__ import annotations

import contextlib
import inspect
import logging
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ._errors import Error

if TYPE_CHECKING:
    from asyncio import Task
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

    async def handle(call: Call) -> Any:
        return await handler(call)  # Even calling it may raise.

    def serve(call: Call) -> None:
        coroutine = handle(call)
        try:
            reply: Future[Any] = asyncio.run_coroutine_threadsafe(coroutine, loop)
        except RuntimeError:  # The loop has closed.
            coroutine.close()
            call._answer(None, failed=True)
        else:
            reply.add_done_callback(lambda _: _answer(call, reply.result))

    return serve


def _cancel_again(task: Task[Any]) -> None:
    if sys.version_info >= (3, 11):
        if not task.cancelling():
            return  # It was a timeout's, which has ended since.
        task.uncancel()
    if task.cancel():
        return
    import asyncio

    # It has ended, and so has kept the cancellation from a task that awaits it and had passed it on.
    for each in asyncio.all_tasks():
        if getattr(each, "_fut_waiter", None) is task:
            _cancel_again(each)


def _has_succeeded(operation: Operation) -> bool:
    try:
        operation.wait()
    except Error:
        return False
    return True


async def awaited(operation: Operation) -> Completion:
    """Cancelling the task cancels the operation, so that nothing touches its buffers afterwards.

    If it has succeeded already, a message would be lost. So the task gets it, and is cancelled at its next wait.
    """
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
        except BaseException as error:
            operation.cancel()
            if not isinstance(error, asyncio.CancelledError) or not _has_succeeded(operation):
                raise
            if task := asyncio.current_task():
                loop.call_soon(_cancel_again, task)
    return operation.wait()
