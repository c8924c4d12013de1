"""Messages, calls, one-sided operations, batches and collectives between processes.

Each method that communicates returns an Operation at once. Call its wait(), or await it.
"""

import atexit
import sys

from . import _native
from ._errors import Cancelled, Error, InvalidArgument, PeerError, TimedOut
from ._native import (
    Allocated,
    Batch,
    Call,
    Completion,
    Endpoint,
    Exposed,
    Group,
    Operation,
    Region,
    Status,
    __version__,
)

__all__ = [
    "Allocated",
    "Batch",
    "Call",
    "Cancelled",
    "Completion",
    "Endpoint",
    "Error",
    "Exposed",
    "Group",
    "InvalidArgument",
    "Operation",
    "PeerError",
    "Region",
    "Status",
    "TimedOut",
    "__version__",
]


@atexit.register
def _close_endpoints() -> None:
    """Runs while the buffers of outstanding operations still exist."""
    # At a prompt, the last exception need not be why the interpreter is leaving.
    uncaught = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    _native._close_all(aborting=uncaught)
