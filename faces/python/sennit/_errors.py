"""The exceptions for the core's statuses."""

from ._native import Status


class Error(Exception):
    """A call was refused, or an operation has failed."""

    status: Status
    peer: int | None
    """The peer that the operation named. For a collective, the member that was the cause."""


class PeerError(Error, ConnectionError):
    """The peer has closed, has died, or cannot be reached."""


class TimedOut(Error, TimeoutError):
    """A deadline has passed."""


class Cancelled(Error):
    """The operation was ended by cancel(), or by closing its endpoint."""


class InvalidArgument(Error, ValueError):
    """An argument or a setting is wrong, or past a limit."""


_CLASSES: dict[Status, type[Error]] = {
    Status.PEER_CLOSED: PeerError,
    Status.PEER_DIED: PeerError,
    Status.PEER_UNREACHABLE: PeerError,
    Status.TIMED_OUT: TimedOut,
    Status.CANCELLED: Cancelled,
    Status.INVALID_ARGUMENT: InvalidArgument,
    Status.TOO_LARGE: InvalidArgument,
}


def error_for(status: Status, message: str, peer: int | None) -> Error:
    error = _CLASSES.get(status, Error)(message)
    error.status = status
    error.peer = peer
    return error
