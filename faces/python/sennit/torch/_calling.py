"""The ways in which PyTorch and programs call a process group's methods."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from ._work import Work

_Class = TypeVar("_Class", bound=type)

# These also take a tensor for a list of one, and a rank or a reduction for their options.
_WITH_SHORT_FORMS = {"allreduce", "broadcast", "reduce", "allgather", "gather", "scatter", "reduce_scatter"}
_SHORT_ARGUMENTS = (torch.Tensor, int, dist.ReduceOp.RedOpType)


def _is_short_form(arguments: tuple[Any, ...], named: dict[str, Any]) -> bool:
    if named and named.keys() != {"opts"}:
        return True
    first, last = arguments[0], arguments[-1]
    return type(first) is not list or type(last) is dist.ReduceOp or isinstance(last, _SHORT_ARGUMENTS)


def _wrapped(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    has_short_forms = name in _WITH_SHORT_FORMS

    def in_any_form(self: dist.ProcessGroup, *arguments: Any, **named: Any) -> Any:
        if has_short_forms and _is_short_form(arguments, named):
            return getattr(dist.ProcessGroup, name)(
                self, *arguments, **named
            )  # It calls back with the long one.
        return method(self, *arguments, **named)

    # This imports the compiler, which takes seconds, only once it is called.
    uncompiled = torch._disable_dynamo(in_any_form)  # type: ignore[attr-defined]

    @functools.wraps(method)
    def call(self: dist.ProcessGroup, *arguments: Any, **named: Any) -> Any:
        return (uncompiled if "torch._dynamo" in sys.modules else in_any_form)(self, *arguments, **named)

    return call


def like_a_builtin(cls: _Class) -> _Class:
    """Gives the methods that return a Work their short forms, and keeps torch.compile from tracing them."""
    for name, method in list(vars(cls).items()):
        if (
            inspect.isfunction(method)
            and method.__annotations__.get("return") is Work
            and method.__name__[0] != "_"
        ):
            setattr(cls, name, _wrapped(name, method))
    return cls
