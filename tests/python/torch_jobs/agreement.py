"""Runs under torchrun. Gloo, or the same work in one process, gives the expected results."""

import collectives
import torch.distributed as dist
import training

dist.init_process_group("sennit")
assert dist.get_backend() == "sennit"
collectives.check_all(dist.new_group(backend="gloo"))
training.check_all()
dist.destroy_process_group()

# The store is the same, and still has the addresses of endpoints that have closed.
dist.init_process_group("sennit")
dist.barrier()
print("all agreed", flush=True)
