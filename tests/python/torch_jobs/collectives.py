import itertools
import warnings
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed import ReduceOp

DTYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
REDUCTIONS = ["SUM", "PRODUCT", "MIN", "MAX", "AVG", "BAND", "BOR", "BXOR"]


def all_reduce(make, how):
    yield (tensor := make())
    yield dist.all_reduce(tensor, **how)


def all_reduce_coalesced(make, how):
    yield (tensors := [make(), make(2)])
    yield dist.all_reduce_coalesced(tensors, **how)


def reduce(make, how):
    tensor = make()
    yield tensor if dist.get_rank() == 1 else []  # Gloo leaves partial results at the others.
    yield dist.reduce(tensor, 1, **how)


def reduce_scatter(make, how):
    yield (tensor := make())
    yield dist.reduce_scatter(tensor, each(make), **how)


def reduce_scatter_single(make, how):
    yield (tensor := make())
    yield dist.reduce_scatter_tensor(tensor, make(dist.get_world_size()), **how)


def broadcast(make, how):
    yield (tensor := make())
    yield dist.broadcast(tensor, 1, **how)


def all_gather(make, how):
    yield (tensors := each(make))
    yield dist.all_gather(tensors, make(), **how)


def all_gather_single(make, how):
    yield (tensor := make(dist.get_world_size()))
    yield dist.all_gather_into_tensor(tensor, make(), **how)


def all_gather_coalesced(make, how):
    lists = each(lambda: [make(), make(2)])
    yield list(itertools.chain(*lists))
    yield dist.all_gather_coalesced(lists, [make(), make(2)], **how)


def gather(make, how):
    yield (tensors := each(make) if dist.get_rank() == 1 else [])
    yield dist.gather(make(), tensors, 1, **how)


def scatter(make, how):
    yield (tensor := make())
    yield dist.scatter(tensor, each(make) if dist.get_rank() == 1 else [], 1, **how)


def all_to_all(make, how):
    yield (tensors := each(make))
    yield dist.all_to_all(tensors, each(make), **how)


def all_to_all_single(make, how):
    yield (tensor := make(dist.get_world_size()))
    yield dist.all_to_all_single(tensor, make(dist.get_world_size()), **how)


def all_to_all_uneven(make, how):
    rows, ranks = make().size(0), range(dist.get_world_size())
    yield (tensor := make(dist.get_rank() * len(ranks)))
    sent = [rows * rank for rank in ranks]
    yield dist.all_to_all_single(tensor, make(sum(ranks)), [rows * dist.get_rank()] * len(ranks), sent, **how)


REDUCING = [all_reduce, all_reduce_coalesced, reduce, reduce_scatter, reduce_scatter_single]
MOVING = [
    broadcast,
    all_gather,
    all_gather_single,
    all_gather_coalesced,
    gather,
    scatter,
    all_to_all,
    all_to_all_single,
    all_to_all_uneven,
]


def each(make):
    return [make() for _ in range(dist.get_world_size())]


def outcome(case, dtype, rows, strided, **how):
    random = torch.Generator().manual_seed(dist.get_rank())

    def make(times=1):
        values = torch.randint(0, 4, (2, rows * times, 3), generator=random)
        values = torch.complex(*values.double()).to(dtype) if dtype.is_complex else values[0].to(dtype)
        return values.t().contiguous().t() if strided else values

    tensors, work = case(make, how)
    if work is not None:
        work.wait()
    return tensors


def check_agreement_with(gloo):
    """Gloo is given contiguous tensors, since it does not take the others in every collective."""
    cases = [(case, {}) for case in MOVING]
    cases += [(case, {"op": getattr(ReduceOp, name)}) for case in REDUCING for name in REDUCTIONS]
    agreed = set()
    for (case, how), name, rows in itertools.product(cases, DTYPES, (2, 0)):
        dtype = getattr(torch, name)
        try:
            expected = outcome(case, dtype, rows, False, group=gloo, **how)
        except (RuntimeError, ValueError, TypeError):
            continue
        if rows == 0 and (case, str(how), name) not in agreed:
            continue  # Gloo has taken what it refuses if there are any elements.
        for strided in (False, True):
            actual = outcome(case, dtype, rows, strided, async_op=strided, **how)
            torch.testing.assert_close(
                actual, expected, msg=f"{case.__name__} {how} {name} {rows}: {actual} != {expected}"
            )
        agreed.add((case, str(how), name))
    assert len(agreed) > 300, len(agreed)
    for case in (all_reduce, reduce_scatter_single, all_gather, all_to_all_uneven):
        torch.testing.assert_close(
            outcome(case, torch.float32, 100_000, True),
            outcome(case, torch.float32, 100_000, False, group=gloo),
        )


def check_sparse(gloo):
    rank = dist.get_rank()
    for dense in (torch.eye(5)[: rank + 2].t() @ torch.ones(rank + 2, 4) * rank, torch.zeros(5, 4)):
        actual, expected = dense.to_sparse(1), dense.to_sparse(1)
        dist.all_reduce(actual)
        dist.all_reduce(expected, group=gloo)
        torch.testing.assert_close(actual, expected)


def check_what_gloo_lacks():
    rank, size = dist.get_rank(), dist.get_world_size()
    whole, part = torch.ones(size, dtype=torch.bfloat16), torch.zeros(1, dtype=torch.bfloat16)
    dist.reduce_scatter_tensor(part, whole, op=ReduceOp.PREMUL_SUM(0.5))
    assert (part.item(), whole.sum().item()) == (size / 2, size)
    parts = [torch.zeros(count) for count in range(size)]
    dist.all_gather(parts, torch.ones(rank))
    assert [part.sum().item() for part in parts] == list(range(size))
    conjugate = torch.tensor([1j]).conj()
    dist.group.WORLD.allreduce([conjugate]).wait()
    assert conjugate.item() == -1j * size


def check_messages():
    rank, size = dist.get_rank(), dist.get_world_size()
    before, after = (rank - 1) % size, (rank + 1) % size
    room = torch.zeros(2, 200_000).t()
    operations = [
        dist.P2POp(dist.isend, torch.full(room.shape, rank + 1.0), after),
        dist.P2POp(dist.irecv, room, before),
    ]
    for work in dist.batch_isend_irecv(operations):
        work.wait()
    assert (room == before + 1).all()
    sending = [dist.isend(torch.tensor([tag]), after, tag=tag) for tag in (1, 2)]
    for tag in (2, 1):
        assert (dist.recv(number := torch.tensor([0]), tag=tag), number.item()) == (before, tag)
    assert all(work.wait() for work in sending)
    objects = [None] * size
    dist.all_gather_object(objects, {"rank": rank})
    assert objects == [{"rank": each} for each in range(size)]


def check_asynchrony_and_subgroups():
    rank, size = dist.get_rank(), dist.get_world_size()
    groups = [dist.new_group(), dist.new_group()]
    tensors = [torch.ones(300_000), torch.full((5,), 2.0)]
    order = (0, 1) if rank % 2 else (1, 0)
    works = [dist.all_reduce(tensors[i], ReduceOp.AVG, groups[i], async_op=True) for i in order]
    assert works[0].get_future().wait()[0] is tensors[order[0]]
    while not works[1].is_completed():
        pass
    assert [tensor.mean().item() for tensor in tensors] == [1, 2]
    assert functional.all_reduce(torch.ones(2), "sum", groups[0]).tolist() == [size, size]
    assert functional.all_gather_tensor(torch.ones(1), 0, groups[1]).sum() == size

    last_two = dist.new_group([size - 2, size - 1])
    if rank >= size - 2:
        dist.broadcast(tensor := torch.tensor([rank]), size - 1, last_two)
        assert tensor.item() == size - 1
        dist.destroy_process_group(last_two)


def check_failures():
    impatient = dist.new_group()
    dist.barrier()  # Nobody is still making the group when it breaks.
    if dist.get_rank() == 0:
        impatient.set_timeout(timedelta(seconds=0.1))
        for call in (lambda: dist.recv(torch.ones(1), 1, impatient), lambda: dist.barrier(impatient)):
            with pytest.raises(dist.DistBackendError, match="timed out"):
                call()
    dist.barrier()
    with pytest.raises(dist.DistBackendError, match="timed out"):
        dist.all_reduce(torch.ones(1), group=impatient)
    mismatched = dist.new_group()
    dist.barrier()
    for _ in range(2):  # A rank that comes after the group has broken is told the same.
        with pytest.raises(dist.DistBackendError, match="another size"):
            dist.all_reduce(torch.ones(100 + dist.get_rank()), group=mismatched)
    with pytest.raises(ValueError, match="on the CPU"):
        dist.all_reduce(torch.ones(1, device="meta"))
    with pytest.raises(TypeError, match="no 'bit_and' of float32"):
        dist.all_reduce(torch.ones(1), ReduceOp.BAND)


def check_all(gloo):
    warnings.simplefilter("ignore")  # Of deprecated calls, which are still to work.
    check_agreement_with(gloo)
    check_sparse(gloo)
    check_what_gloo_lacks()
    check_messages()
    check_asynchrony_and_subgroups()
    check_failures()
