"""A torch.distributed backend for tensors on the CPU: init_process_group("sennit").

It is all Python, on the package's own API, so there is nothing to build for a PyTorch.
"""

import torch.distributed as dist

from ._process_group import ProcessGroup

__all__ = ["ProcessGroup", "register"]


def register() -> None:
    """From 2.14 on, PyTorch calls this by itself. Before that, import this module."""
    dist.Backend.register_backend("sennit", ProcessGroup.create, extended_api=True, devices=["cpu"])


register()
