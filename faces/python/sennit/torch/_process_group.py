"""PyTorch's operations, as the package's."""

# PyTorch's stubs give most of these methods short forms too, which like_a_builtin adds.
# mypy: disable-error-code="override, assignment"

import atexit
import contextlib
import math
import os
import weakref
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import Store

import sennit

from .._leaving import is_failing
from . import _tensors
from ._calling import like_a_builtin
from ._ranks import Ranks
from ._tensors import Steps, counts, joined, only, result, room_for, source, uneven_counts, writable
from ._work import Work

# Each method takes its options as an object of PyTorch's C++, which its callers may leave out.
Options = Any


def _finish_at_exit(group: "weakref.ref[ProcessGroup]", pid: int) -> None:
    if (alive := group()) is not None and os.getpid() == pid and not is_failing():
        alive._finish_collectives()


@like_a_builtin
class ProcessGroup(dist.ProcessGroup):
    @classmethod
    def create(cls, options: Any, _: object) -> "ProcessGroup":
        rank, size = options.group_rank, options.group_size
        global_ranks = list(options.global_ranks_in_group or range(size))
        group = cls(options.store, rank, Ranks(options.store, rank, global_ranks, options.timeout))
        # Rank 0 may be the store's server, and must not leave while others are reading it.
        group.barrier().wait()
        atexit.register(_finish_at_exit, weakref.ref(group), os.getpid())
        return group

    def __init__(self, store: Store, rank: int, ranks: Ranks) -> None:
        super().__init__(store, rank, len(ranks.peers))
        self._open: Ranks | None = ranks
        self._size = len(ranks.peers)
        self._rank = rank
        self._group_name = ""
        self._group_desc = ""
        self._last: sennit.Operation | None = None

    @property
    def _ranks(self) -> Ranks:
        if self._open is None:
            raise dist.DistBackendError("sennit: the process group has been destroyed")
        return self._open

    def _collective(
        self, name: str, tensors: list[Tensor], steps: Steps, opts: Options, *buffers: Any, **details: Any
    ) -> Work:
        """Starts the Group's method of that name."""
        ranks = self._ranks
        details.setdefault("timeout", ranks.seconds)
        try:
            self._last = operation = getattr(ranks.group, name)(*buffers, **details)
        except sennit.InvalidArgument:
            raise
        except sennit.Error as error:
            raise dist.DistBackendError(f"sennit: {name} has failed: {ranks.why_broken(error)}") from error
        work = Work(name, ranks, [operation], tensors, steps)
        if steps and (opts is None or opts.asyncOp):
            work.get_future()  # The program may count on a later barrier, and never wait for this.
        return work

    def _together(self, name: str, works: list[Work], tensors: list[Tensor]) -> Work:
        steps: Steps = [work.wait for work in works]
        return Work(name, self._ranks, works[-1]._operations, tensors, steps)

    def _reduction(
        self, opts: Options, operand: Tensor, outcome: Tensor | None, steps: Steps
    ) -> tuple[str, Tensor]:
        op = opts.reduceOp if opts is not None else dist.ReduceOp(dist.ReduceOp.SUM)
        return _tensors.reduction(op, operand, outcome, self._size, steps)

    def _require_one_each(self, tensors: list[Tensor]) -> list[Tensor]:
        if len(tensors) != self._size:
            raise ValueError(f"the list has {len(tensors)} tensors, and the group has {self._size} ranks")
        return tensors

    def _steps_of_earlier_works(self) -> Steps:
        return [work.exception for work in self._ranks.promised.works() if work._steps]

    def barrier(self, opts: Options = None, timeout: timedelta | None = None) -> Work:
        limit = timeout or (opts.timeout if opts is not None else None)
        seconds = limit.total_seconds() if limit is not None and limit > timedelta() else self._ranks.seconds
        return self._collective("barrier", [], self._steps_of_earlier_works(), opts, timeout=seconds)

    def broadcast(self, tensors: list[Tensor], opts: Options = None) -> Work:
        steps: Steps = []
        root = opts.rootRank if opts is not None else 0
        buffer = source(only(tensors)) if root == self._rank else result(only(tensors), steps)
        return self._collective("broadcast", tensors, steps, opts, buffer, root=root)

    def _all_reduce(self, tensor: Tensor, tensors: list[Tensor], steps: Steps, opts: Options) -> Work:
        op, operand = self._reduction(opts, tensor, tensor, steps)
        buffers = (source(tensor),) if operand is tensor else (source(operand), source(tensor))
        return self._collective("all_reduce", tensors, steps, opts, *buffers, op=op)

    def allreduce(self, tensors: list[Tensor], opts: Options = None) -> Work:
        tensor = only(tensors)
        if tensor.is_sparse:
            return self._all_reduce_sparse(tensor, opts)
        steps: Steps = []
        return self._all_reduce(writable(tensor, steps), tensors, steps, opts)

    def _all_reduce_sparse(self, tensor: Tensor, opts: Options) -> Work:
        """It waits for the numbers of entries, without which it cannot start the rest in its turn."""
        if opts is not None and opts.reduceOp != dist.ReduceOp.SUM:
            raise ValueError("sparse tensors can only be summed")
        own = tensor.detach().coalesce()
        each = torch.empty(self._size, dtype=torch.int64, device="cpu")
        self.all_gather_single(each, torch.tensor([own.values().size(0)], device="cpu")).wait()
        parts = [own.indices().t(), own.values()]
        indices, values = wholes = [part.new_empty(int(each.sum()), *part.shape[1:]) for part in parts]
        works = [
            self._collective(
                "all_gather",
                [],
                [],
                None,
                source(part),
                source(whole),
                counts=each * math.prod(part.shape[1:]),
            )
            for part, whole in zip(parts, wholes, strict=True)
        ]
        steps: Steps = [
            lambda: tensor.copy_(
                torch.sparse_coo_tensor(indices.t(), values, tensor.shape, check_invariants=True).coalesce()
            ),
            works[0].wait,
        ]
        work = Work("all_reduce", self._ranks, works[1]._operations, [tensor], steps)
        work.get_future()
        return work

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Options = None) -> Work:
        steps: Steps = []
        return self._all_reduce(_tensors.spread(joined(tensors), tensors, steps), tensors, steps, opts)

    def reduce(self, tensors: list[Tensor], opts: Options) -> Work:
        steps: Steps = []
        outcome = writable(only(tensors), steps) if opts.rootRank == self._rank else None
        op, operand = self._reduction(opts, only(tensors), outcome, steps)
        room = source(outcome) if outcome is not None else None
        return self._collective(
            "reduce", tensors, steps, opts, source(operand), room, op=op, root=opts.rootRank
        )

    def allgather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Options = None) -> Work:
        steps: Steps = []
        parts = self._require_one_each(only(outputs))
        return self._collective(
            "all_gather",
            parts,
            steps,
            opts,
            source(only(inputs)),
            room_for(parts, steps),
            counts=uneven_counts(parts),
        )

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Options = None) -> Work:
        steps: Steps = []
        return self._collective("all_gather", [output], steps, opts, source(input), result(output, steps))

    def allgather_coalesced(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Options = None
    ) -> Work:
        steps: Steps = []
        parts = [tensor for of_one_rank in outputs for tensor in of_one_rank]
        return self._collective(
            "all_gather", parts, steps, opts, source(joined(inputs)), room_for(parts, steps)
        )

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Options = None
    ) -> Work:
        works = [self.all_gather_single(*pair, opts) for pair in zip(outputs, inputs, strict=True)]
        return self._together("all_gather", works, outputs)

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Options) -> Work:
        steps: Steps = []
        parts = self._require_one_each(only(outputs)) if opts.rootRank == self._rank else []
        room = room_for(parts, steps) if parts else None
        return self._collective("gather", parts, steps, opts, source(only(inputs)), room, root=opts.rootRank)

    def gather_single(self, output: Tensor, input: Tensor, opts: Options) -> Work:
        steps: Steps = []
        room = result(output, steps) if opts.rootRank == self._rank else None
        return self._collective("gather", [output], steps, opts, source(input), room, root=opts.rootRank)

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Options) -> Work:
        steps: Steps = []
        whole = source(joined(self._require_one_each(only(inputs)))) if opts.rootRank == self._rank else None
        return self._collective(
            "scatter", outputs, steps, opts, whole, result(only(outputs), steps), root=opts.rootRank
        )

    def _reduce_scatter(self, output: Tensor, whole: Tensor, each: list[int] | None, opts: Options) -> Work:
        steps: Steps = []
        outcome = writable(output, steps)
        op, operand = self._reduction(opts, whole, outcome, steps)
        return self._collective(
            "reduce_scatter", [output], steps, opts, source(operand), source(outcome), op=op, counts=each
        )

    def reduce_scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Options = None) -> Work:
        parts = self._require_one_each(only(inputs))
        return self._reduce_scatter(only(outputs), joined(parts), uneven_counts(parts), opts)

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Options = None) -> Work:
        return self._reduce_scatter(output, input, None, opts)

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Options = None
    ) -> Work:
        works = [self.reduce_scatter_single(*pair, opts) for pair in zip(outputs, inputs, strict=True)]
        return self._together("reduce_scatter", works, outputs)

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Options = None) -> Work:
        steps: Steps = []
        buffers = (
            source(joined(self._require_one_each(inputs))),
            room_for(self._require_one_each(outputs), steps),
        )
        return self._collective(
            "all_to_all",
            outputs,
            steps,
            opts,
            *buffers,
            source_counts=counts(inputs),
            result_counts=counts(outputs),
        )

    def _split(self, tensor: Tensor, rows: list[int]) -> list[int]:
        rows = rows or [tensor.size(0) // self._size] * self._size
        if sum(rows) != tensor.size(0):
            raise ValueError(f"a tensor of {tensor.size(0)} rows cannot be split into {rows}")
        return [count * math.prod(tensor.shape[1:]) for count in rows]

    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_rows: list[int],
        input_rows: list[int],
        opts: Options = None,
    ) -> Work:
        # Always with counts, since one rank may list its splits while another does not.
        steps: Steps = []
        each = {
            "source_counts": self._split(input, input_rows),
            "result_counts": self._split(output, output_rows),
        }
        return self._collective(
            "all_to_all", [output], steps, opts, source(input), result(output, steps), **each
        )

    def _message(
        self, name: str, rank: int | None, buffer: Any, tag: int, tensors: list[Tensor], steps: Steps
    ) -> Work:
        ranks = self._ranks
        if rank is not None and not 0 <= rank < self._size:
            raise ValueError(f"there is no rank {rank} in a group of {self._size}")
        peer = ranks.peers[rank] if rank is not None else None
        try:
            operation = getattr(ranks.endpoint, name)(peer, buffer, (ranks.id << 32 | tag % 2**32) % 2**64)
        except sennit.PeerError as error:
            raise dist.DistBackendError(
                f"sennit: {name} has failed: {ranks.describe(error.status, peer or 0)}"
            ) from error
        return Work(name, ranks, [operation], tensors, steps, peer)

    def send(self, tensors: list[Tensor], dstRank: int, tag: int) -> Work:
        return self._message("send", dstRank, source(only(tensors)), tag, tensors, [])

    def recv(self, tensors: list[Tensor], srcRank: int | None, tag: int) -> Work:
        steps: Steps = []
        return self._message("receive", srcRank, result(only(tensors), steps), tag, tensors, steps)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        return self.recv(tensors, None, tag)

    def set_timeout(self, timeout: timedelta) -> None:
        self._ranks.seconds = timeout.total_seconds()

    def _finish_collectives(self) -> None:
        if self._open is not None and self._last is not None:
            with contextlib.suppress(dist.DistBackendError):
                Work("a collective", self._open, [self._last], [], self._steps_of_earlier_works()).wait()

    def shutdown(self) -> None:
        """Like Gloo, it finishes the collectives that have been started."""
        self._finish_collectives()
        self.abort()

    def abort(self) -> None:
        if self._last is not None:
            self._last.cancel()
        if self._open is not None:
            self._open.leave()
        self._open = self._last = None

    supports_coalescing = False

    @property
    def _device_types(self) -> list[torch.device]:
        return [torch.device("cpu")]

    def _get_backend(self, device: torch.device) -> Any:
        """PyTorch asks this what it supports."""
        return self if device.type == "cpu" else super()._get_backend(device)

    # PyTorch's C++ calls these, and would otherwise look for a backend of its own kind.

    def getBackendName(self) -> str:
        return "sennit"

    def getGroupName(self) -> str:
        return self._group_name

    def setGroupName(self, name: str) -> None:
        self._group_name = name

    def getGroupDesc(self) -> str:
        return self._group_desc

    def setGroupDesc(self, description: str) -> None:
        self._group_desc = description

    # The other names that PyTorch calls them by.
    recvAnysource = recv_anysource
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    alltoall_base = all_to_all_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
