"""usage: survivor.py STORE RANK WAIT..., with one WAIT for each rank."""

import sys
from datetime import timedelta

import torch
import torch.distributed as dist

store, rank, waits = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
dist.init_process_group("sennit", f"file://{store}", timedelta(seconds=60), len(waits), rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2), process_group=dist.new_group())
loss = model(torch.ones(2)).sum()
print("ready")
try:
    {
        "all_reduce": lambda: dist.all_reduce(torch.ones(1)),
        "backward": loss.backward,
        "recv": lambda: dist.recv(torch.ones(1), len(waits) - 1),
        "recv_any": lambda: dist.recv(torch.ones(1)),
        "victim": input,
    }[waits[rank]]()
except RuntimeError as error:
    print(repr(str(error)))
input()
dist.destroy_process_group()
