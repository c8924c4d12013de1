"""Tensors and reductions, as the package's collectives take them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.distributed import ReduceOp
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

if TYPE_CHECKING:
    from .._native import _Reduction

Steps = list[Callable[[], object]]
"""What is left to do to the tensors once an operation has ended."""

_REDUCTIONS: dict[str, "_Reduction"] = {
    "SUM": "sum",
    "AVG": "sum",
    "PREMUL_SUM": "sum",
    "PRODUCT": "product",
    "MIN": "min",
    "MAX": "max",
    "BAND": "bit_and",
    "BOR": "bit_or",
    "BXOR": "bit_xor",
}
_BY_NUMBER = {int(getattr(ReduceOp, name)): (name, ours) for name, ours in _REDUCTIONS.items()}


def only(tensors: Sequence[Any]) -> Any:
    if len(tensors) != 1:
        raise ValueError(f"the sennit backend takes one tensor from each rank, and not {len(tensors)}")
    return tensors[0]


def _is_plain(tensor: torch.Tensor) -> bool:
    if not tensor.is_cpu or tensor.layout != torch.strided:
        raise ValueError(
            f"the sennit backend takes dense tensors on the CPU, and this one is {tensor.layout} on {tensor.device}"
        )
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def _plain_copy(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach())


def source(tensor: torch.Tensor) -> Any:
    """Of an alias, which keeps the storage even if the tensor is given another."""
    return to_dlpack(tensor.detach() if _is_plain(tensor) else _plain_copy(tensor))


def writable(tensor: torch.Tensor, steps: Steps) -> torch.Tensor:
    """The tensor, or a contiguous copy that a step then copies back. Steps run in reverse."""
    if _is_plain(tensor):
        return tensor
    copy = _plain_copy(tensor)
    steps.append(lambda: tensor.copy_(copy))
    return copy


def result(tensor: torch.Tensor, steps: Steps) -> Any:
    return to_dlpack(writable(tensor, steps).detach())


def _check_alike(tensors: Sequence[torch.Tensor]) -> None:
    for tensor in tensors:
        _is_plain(tensor)
        if tensor.dtype != tensors[0].dtype:
            raise ValueError(f"the tensors have different types: {tensors[0].dtype} and {tensor.dtype}")


def joined(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    _check_alike(tensors)
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def spread(flat: torch.Tensor, tensors: Sequence[torch.Tensor], steps: Steps) -> torch.Tensor:
    """Has a step copy each part of `flat` to its tensor."""

    def copy_out() -> None:
        for tensor, part in zip(tensors, flat.split(counts(tensors)), strict=True):
            tensor.copy_(part.view(tensor.shape))

    steps.append(copy_out)
    return flat


def room_for(tensors: Sequence[torch.Tensor], steps: Steps) -> Any:
    _check_alike(tensors)
    flat = torch.empty(sum(counts(tensors)), dtype=tensors[0].dtype, device="cpu")
    return to_dlpack(spread(flat, tensors, steps))


def counts(tensors: Sequence[torch.Tensor]) -> list[int]:
    return [tensor.numel() for tensor in tensors]


def uneven_counts(tensors: Sequence[torch.Tensor]) -> list[int] | None:
    """None if they are equal, as the faster algorithms need. Every rank must have the same list."""
    each = counts(tensors)
    return each if len(set(each)) > 1 else None


def reduction(
    op: ReduceOp, operand: torch.Tensor, outcome: torch.Tensor | None, ranks: int, steps: Steps
) -> tuple["_Reduction", torch.Tensor]:
    """Returns the package's name for it, and the values to reduce."""
    name, ours = _BY_NUMBER[int(op.op)]  # type: ignore[attr-defined]
    if name == "SUM":
        return "logical_or" if operand.dtype == torch.bool else ours, operand
    if ours == "sum" and not (operand.is_floating_point() or operand.is_complex()):
        raise TypeError(f"ReduceOp.{name} needs floating-point tensors, and not {operand.dtype}")
    if name == "PREMUL_SUM":
        operand = (operand.detach() * op.factor).to(operand.dtype)
    elif name == "AVG" and outcome is not None:
        steps.append(lambda: outcome.div_(ranks))
    return ours, operand
