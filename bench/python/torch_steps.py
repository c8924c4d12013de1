"""Times a step of torch.distributed between two ranks. As under torchrun, they are not pinned."""

import argparse
import os
import tempfile
from collections.abc import Callable

import torch
import torch.distributed as dist
from timing import median_seconds, parse_arguments, report
from torch import nn


def all_reduce(size: int) -> Callable[[], None]:
    tensor = torch.empty(size // 4)

    def step() -> None:
        tensor.fill_(1)
        dist.all_reduce(tensor)

    return checked(step, tensor, 2)


def scatter_and_gather(size: int) -> Callable[[], None]:
    whole, part = torch.empty(size // 4), torch.empty(size // 8)

    def step() -> None:
        whole.fill_(1)
        dist.reduce_scatter_single(part, whole)
        dist.all_gather_single(whole, part)

    return checked(step, whole, 2)


def checked(step: Callable[[], None], tensor: torch.Tensor, expected: float) -> Callable[[], None]:
    step()
    if not (tensor == expected).all():
        raise RuntimeError("a result is wrong")
    return step


def ddp(batch: int) -> Callable[[], None]:
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*(nn.Linear(512, 512) for _ in range(8))))
    optimizer = torch.optim.SGD(model.parameters(), 0.001)
    inputs = torch.randn(batch, 512)

    def step() -> None:
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()

    return step


CASES = {"all-reduce": all_reduce, "scatter-gather": scatter_and_gather, "ddp": ddp}


def agree(count: int) -> int:
    dist.broadcast(tensor := torch.tensor([count]), 0)
    return int(tensor)


def run_rank(rank: int, store: str, arguments: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    dist.init_process_group(arguments.subject, f"file://{store}", world_size=2, rank=rank)
    step = CASES[arguments.case](arguments.size)

    def steps(count: int) -> None:
        for _ in range(count):
            step()

    seconds = median_seconds(steps, arguments.seconds, agree)
    if rank == 0:
        report(arguments.size, seconds, f"PyTorch-{torch.__version__}")
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    given = parse_arguments(__doc__, ["sennit", "gloo"], list(CASES))
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.start_processes(run_rank, (f"{scratch}/store", given), 2, start_method="fork")  # type: ignore[attr-defined]
