"""What is done at the interpreter's exit, while the buffers of outstanding operations still exist."""

import atexit
import functools
import os
import sys

from . import _native


def is_failing() -> bool:
    # At a prompt, the last exception need not be why the interpreter is leaving.
    return hasattr(sys, "last_value") and not hasattr(sys, "ps1")


@functools.cache
def _register(pid: int) -> None:
    atexit.register(lambda: _native._close_all(aborting=is_failing()) if os.getpid() == pid else None)


def close_endpoints_at_exit() -> None:
    """Each process needs its own handler, since multiprocessing drops those that a child inherits."""
    _register(os.getpid())
