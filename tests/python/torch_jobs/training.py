import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

STEPS = 6
BATCH = 12


def new_model(sparse=False):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Embedding(20, 64, sparse=sparse), nn.Linear(64, 301), nn.Tanh(), nn.Linear(301, 1)
    )


def losses_of(model, shared, workers=0):
    """With `shared`, each rank takes its part of every batch."""
    rank, size = (dist.get_rank(), dist.get_world_size()) if shared else (0, 1)
    tokens = torch.randint(20, (STEPS * BATCH,), generator=torch.Generator().manual_seed(1))[rank::size]
    data = TensorDataset(tokens, (tokens % 3).float())
    loader = DataLoader(
        data, BATCH // size, num_workers=workers, multiprocessing_context="fork" if workers else None
    )
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    losses = []
    for _ in range(2):  # Each epoch forks the workers again.
        for inputs, targets in loader:
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(model(inputs).float().squeeze(1), targets)
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
    losses = torch.stack(losses)
    if shared:
        dist.all_reduce(losses, dist.ReduceOp.AVG)
    return losses


def sharded(**options):
    model = new_model()
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    for part in (model[1], model[3], model):
        fully_shard(part, mesh=mesh, **options)
    return model


def check_all():
    expected = losses_of(new_model(), shared=False)
    assert expected[-1] < expected[0] / 2
    close = {"rtol": 1e-4, "atol": 1e-6}
    for sparse in (False, True):
        model = DistributedDataParallel(
            new_model(sparse), bucket_cap_mb=0.01, find_unused_parameters=not sparse
        )
        torch.testing.assert_close(losses_of(model, shared=True, workers=2), expected, **close)
    torch.testing.assert_close(losses_of(sharded(), shared=True, workers=1), expected, **close)

    premultiplied = sharded()
    for part in (premultiplied[1], premultiplied[3], premultiplied):
        part.set_gradient_divide_factor(dist.get_world_size() * (1 + 1e-7))
    torch.testing.assert_close(losses_of(premultiplied, shared=True), expected, **close)
    halves = sharded(mp_policy=MixedPrecisionPolicy(torch.bfloat16))
    torch.testing.assert_close(losses_of(halves, shared=True), expected, rtol=0.1, atol=0.01)
