"""What programs do on Gloo without a thought."""

import tempfile
import time
from datetime import timedelta

import pytest
import sennit
import torch
import torch.distributed as dist
import torch.distributed.checkpoint
import training
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook
from torch.nn.parallel import DistributedDataParallel


def check_a_barrier_finishes_earlier_collectives():
    for _ in range(5):
        parts = [torch.zeros(2 << 20) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, torch.ones(2 << 20), async_op=True)
        dist.barrier()
        assert parts[-1][-1] == 1


def check_a_wait_that_times_out_can_be_repeated():
    first = dist.get_rank() == 0
    if not first:
        dist.recv(torch.ones(1), 0)
    work = dist.all_reduce(tensor := torch.ones(1), async_op=True)
    if first:
        with pytest.raises(dist.DistBackendError, match="timed out"):
            work.wait(timedelta(seconds=0.01))
        for rank in range(1, dist.get_world_size()):
            dist.send(torch.ones(1), rank)
    work.wait()
    assert tensor == dist.get_world_size()


def check_the_short_forms_of_the_methods():
    group, size = dist.group.WORLD, dist.get_world_size()
    group.allreduce(tensor := torch.ones(1)).wait()
    assert tensor == size
    group.allreduce([tensor := torch.tensor([group.rank()])], dist.ReduceOp.MAX).wait()
    assert tensor == size - 1
    group.broadcast(tensor := torch.tensor([group.rank()]), 1).wait()
    assert tensor == 1
    group.allgather(parts := [torch.zeros(1) for _ in range(size)], torch.ones(1)).wait()
    assert sum(parts) == size


def check_a_callback_that_waits():
    model = DistributedDataParallel(training.new_model())
    state = powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2)
    model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
    if dist.get_rank() == 0:
        model.register_forward_hook(lambda *_: time.sleep(0.01))
    losses = training.losses_of(model, shared=True)
    assert losses[-1] < losses[0] / 2


def check_compiled_training():
    expected = training.losses_of(training.new_model(), shared=False)
    model = training.new_model()
    model.register_buffer("broadcast_at_each_step", torch.ones(1))
    compiled = torch.compile(DistributedDataParallel(model), backend="eager")
    torch.testing.assert_close(training.losses_of(compiled, shared=True), expected, rtol=1e-4, atol=1e-6)


def check_a_checkpoint_in_the_background():
    with tempfile.TemporaryDirectory() as own:
        dist.broadcast_object_list(folder := [own])
        dist.checkpoint.async_save({"saved": torch.ones(3)}, checkpoint_id=folder[0]).result()
        dist.checkpoint.load(state := {"saved": torch.zeros(3)}, checkpoint_id=folder[0])
        assert state["saved"].sum() == 3
        dist.barrier()


def check_a_parameter_that_is_converted_while_in_use():
    with sennit.Endpoint() as endpoint:
        weight = torch.nn.Parameter(torch.full([16 << 20], 7.0), requires_grad=False)
        region = endpoint.expose(weight)
        weight.data = weight.data.half()
        endpoint.get(endpoint.add_peer(endpoint.address), region.key, 0, room := torch.zeros(100)).wait()
        assert (room == 7).all()


if __name__ == "__main__":
    dist.init_process_group("sennit", timeout=timedelta(seconds=60))
    for check in [each for name, each in globals().items() if name.startswith("check_")]:
        check()
    # The others need this rank's part, though it neither waits nor destroys the group.
    rank, size = dist.get_rank(), dist.get_world_size()
    time.sleep(0.5 * rank)
    for _ in range(4):
        last = dist.all_reduce(total := torch.ones(4 << 20), async_op=True)
    if rank > 0:
        last.wait()
        assert total[-1] == size
    print("all held", flush=True)
