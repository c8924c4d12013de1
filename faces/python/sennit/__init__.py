"""Messages, calls, one-sided operations, batches and collectives between processes.

Each method that communicates returns an Operation at once. Call its wait(), or await it.
"""

from . import _leaving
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

# Now, so that the exit handlers which the program registers later run first.
_leaving.close_endpoints_at_exit()
