"""Trains a small network with DistributedDataParallel. Only the backend's name is Sennit's.

torchrun --standalone --nproc-per-node=2 train_ddp.py
"""

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("sennit")
torch.manual_seed(dist.get_rank())  # Each rank has its own data. DDP gives all of them rank 0's weights.

model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 1)))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for step in range(201):
    inputs = torch.randn(32, 16)
    loss = nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 50 == 0:
        mean = loss.detach()
        dist.all_reduce(mean, dist.ReduceOp.AVG)
        if dist.get_rank() == 0:
            print(f"step {step}: loss {mean.item():.4f}")

dist.destroy_process_group()
