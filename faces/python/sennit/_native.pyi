import enum
from collections.abc import Awaitable, Callable, Generator, Iterable, Mapping, Sequence
from types import TracebackType
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias

from typing_extensions import Buffer, CapsuleType, Self

class _SupportsDLPack(Protocol):
    @property
    def __dlpack__(self) -> Callable[..., Any]: ...

_Memory: TypeAlias = Buffer | _SupportsDLPack | CapsuleType
_Integers: TypeAlias = _Memory | Iterable[SupportsIndex]
_Level: TypeAlias = Literal["reusable", "arrived", "delivered", "matched"]
_Reduction: TypeAlias = Literal[
    "min", "max", "sum", "product", "logical_or", "logical_and", "bit_or", "bit_and", "logical_xor", "bit_xor"
]
_Atomic: TypeAlias = (
    _Reduction
    | Literal[
        "read",
        "write",
        "swap_if_equal",
        "swap_if_not_equal",
        "swap_if_less_or_equal",
        "swap_if_less",
        "swap_if_greater_or_equal",
        "swap_if_greater",
        "swap_masked",
    ]
)

__version__: str

class Status(enum.Enum):
    OK = 0
    BUSY = 1
    TRUNCATED = 2
    CANCELLED = 3
    NOT_FOUND = 4
    TIMED_OUT = 5
    PEER_CLOSED = 6
    PEER_DIED = 7
    PEER_UNREACHABLE = 8
    INVALID_ARGUMENT = 9
    TOO_LARGE = 10
    NO_RESOURCES = 11
    FLOODED = 12
    PROTOCOL_ERROR = 13
    CLOSED = 14
    BAD_KEY = 15
    ACCESS_DENIED = 16
    OUT_OF_BOUNDS = 17
    NO_HANDLER = 18
    HANDLER_FAILED = 19
    ABANDONED = 20
    AFTER_FAILURE = 21
    MISMATCH = 22

class Completion:
    @property
    def kind(self) -> str: ...
    @property
    def status(self) -> Status: ...
    @property
    def peer(self) -> int | None: ...
    @property
    def size(self) -> int: ...
    @property
    def tag(self) -> int: ...
    @property
    def data(self) -> int | None: ...

class Operation:
    def wait(self, timeout: float | None = None) -> Completion: ...
    def done(self, timeout: float | None = 0.0) -> bool: ...
    def cancel(self) -> bool: ...
    def add_done_callback(self, callback: Callable[[Operation], object]) -> None: ...
    def __await__(self) -> Generator[Any, None, Completion]: ...

class Call:
    @property
    def peer(self) -> int: ...
    @property
    def message(self) -> bytes: ...
    @property
    def data(self) -> int | None: ...
    def _answer(self, reply: _Memory | None, failed: bool = False) -> None: ...

class Region:
    @property
    def key(self) -> int: ...
    @property
    def size(self) -> int: ...

class Exposed(Region):
    def revoke(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *args: object) -> None: ...

class Allocated(Region):
    def __buffer__(self, flags: int, /) -> memoryview: ...

class Batch:
    def __len__(self) -> int: ...
    def get(
        self,
        indices: _Integers | None = None,
        remote_indices: _Integers | None = None,
        *,
        data: int | None = None,
        timeout: float | None = None,
    ) -> Operation: ...
    def put(
        self,
        indices: _Integers | None = None,
        remote_indices: _Integers | None = None,
        *,
        data: int | None = None,
        timeout: float | None = None,
    ) -> Operation: ...

class Group:
    @property
    def members(self) -> list[int]: ...
    @property
    def rank(self) -> int: ...
    def barrier(self, *, timeout: float | None = None) -> Operation: ...
    def broadcast(self, buffer: _Memory, *, root: int = 0, timeout: float | None = None) -> Operation: ...
    def reduce(
        self,
        source: _Memory,
        result: _Memory | None = None,
        *,
        op: _Reduction = "sum",
        root: int = 0,
        timeout: float | None = None,
    ) -> Operation: ...
    def all_reduce(
        self,
        source: _Memory,
        result: _Memory | None = None,
        *,
        op: _Reduction = "sum",
        timeout: float | None = None,
    ) -> Operation: ...
    def scan(
        self,
        source: _Memory,
        result: _Memory | None = None,
        *,
        op: _Reduction = "sum",
        timeout: float | None = None,
    ) -> Operation: ...
    def exclusive_scan(
        self,
        source: _Memory,
        result: _Memory | None = None,
        *,
        op: _Reduction = "sum",
        timeout: float | None = None,
    ) -> Operation: ...
    def reduce_scatter(
        self,
        source: _Memory,
        result: _Memory,
        *,
        op: _Reduction = "sum",
        counts: _Integers | None = None,
        timeout: float | None = None,
    ) -> Operation: ...
    def gather(
        self,
        source: _Memory,
        result: _Memory | None,
        *,
        root: int = 0,
        counts: _Integers | None = None,
        timeout: float | None = None,
    ) -> Operation: ...
    def scatter(
        self,
        source: _Memory | None,
        result: _Memory,
        *,
        root: int = 0,
        counts: _Integers | None = None,
        timeout: float | None = None,
    ) -> Operation: ...
    def all_gather(
        self,
        source: _Memory,
        result: _Memory,
        *,
        counts: _Integers | None = None,
        timeout: float | None = None,
    ) -> Operation: ...
    def all_to_all(
        self,
        source: _Memory,
        result: _Memory,
        *,
        source_counts: _Integers | None = None,
        result_counts: _Integers | None = None,
        timeout: float | None = None,
    ) -> Operation: ...
    def shrink(self, id: int, *, timeout: float | None = None) -> tuple[Group, Operation]: ...

class Endpoint:
    def __init__(
        self,
        *,
        listen: str | None = None,
        settings: Mapping[str, str] | None = None,
        peer_events: bool = False,
        hold_calls: bool = False,
    ) -> None: ...
    @property
    def address(self) -> str: ...
    @property
    def location(self) -> str: ...
    @property
    def closed(self) -> bool: ...
    def add_peer(self, address: str) -> int: ...
    def address_of(self, peer: int) -> str: ...
    def link_to(self, peer: int) -> str: ...
    def snapshot(self) -> str: ...
    def watch(self, peer: int) -> Operation: ...
    def next_event(self) -> Operation: ...
    def send(
        self,
        peer: int,
        message: _Memory,
        tag: int = 0,
        *,
        data: int | None = None,
        level: _Level = "reusable",
        timeout: float | None = None,
    ) -> Operation: ...
    def receive(
        self,
        peer: int | None,
        buffer: _Memory,
        tag: int = 0,
        *,
        ignore: int = 0,
        timeout: float | None = None,
    ) -> Operation: ...
    def probe(self, peer: int | None, tag: int = 0, *, ignore: int = 0) -> Completion | None: ...
    def discard(self, peer: int | None, tag: int = 0, *, ignore: int = 0) -> int: ...
    def flush(
        self, peer: int | None = None, *, level: _Level = "arrived", timeout: float | None = None
    ) -> Operation: ...
    def call(
        self,
        peer: int,
        handler: int,
        message: _Memory,
        reply: _Memory | None = None,
        *,
        data: int | None = None,
        timeout: float | None = None,
    ) -> Operation: ...
    def set_handler(
        self, id: int, handler: Callable[[Call], _Memory | None | Awaitable[_Memory | None]] | None
    ) -> None: ...
    def serve(self) -> None: ...
    def expose(
        self, buffer: _Memory, *, readable: bool = True, writable: bool = True, key: int | None = None
    ) -> Exposed: ...
    def allocate(
        self, size: int, *, readable: bool = True, writable: bool = True, key: int | None = None
    ) -> Allocated: ...
    def put(
        self,
        peer: int,
        key: int,
        offset: int,
        source: _Memory,
        *,
        data: int | None = None,
        timeout: float | None = None,
    ) -> Operation: ...
    def get(
        self, peer: int, key: int, offset: int, buffer: _Memory, *, timeout: float | None = None
    ) -> Operation: ...
    def atomic(
        self,
        peer: int,
        key: int,
        offset: int,
        op: _Atomic,
        operand: _Memory | None = None,
        *,
        compare: _Memory | None = None,
        result: _Memory | None = None,
        data: int | None = None,
        timeout: float | None = None,
    ) -> Operation: ...
    def prepare(
        self, local: Region, peer: int, key: int, ranges: _Memory | Iterable[Sequence[SupportsIndex]]
    ) -> Batch: ...
    def create_group(self, members: Sequence[int], id: int) -> Group: ...
    def close(self, timeout: float | None = None) -> dict[int, Status]: ...
    def abort(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(
        self, type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None: ...

class _Session:
    def take_work(
        self,
    ) -> tuple[bool, list[Callable[[], object]], list[tuple[Callable[[Call], None] | None, Call]]]: ...

def _close_all(aborting: bool) -> None: ...
