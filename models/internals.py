"""Every use of torch's and Numba's private names. Where a release lacks one, a slower public way takes over.

Importing this loads neither library, since the kernel that reads vector files has no use for torch.
"""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor, nn

Tensors = Sequence["Tensor"]


@cache
def _find(name: str) -> Any:
    """The object ``module:attribute``, imported on first use, or None."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return None


def torch_library() -> str | None:
    """The shared library through which torch's OpenMP runtime can be reached."""
    path: str | None = _find("torch._C:__file__")
    return path


def graph_is_kept() -> bool:
    """During a backward pass, whether another may follow over the same graph."""
    ask = _find("torch._C:_autograd._get_current_graph_task_keep_graph")
    return ask is None or bool(ask())


def is_transformed(*tensors: Tensor) -> bool:
    """Whether ``torch.func`` or forward-mode AD is following a call on these tensors. Neither can follow a kernel."""
    import torch

    ask, forward_ad = _find("torch._C:_are_functorch_transforms_active"), torch.autograd.forward_ad
    if ask() if ask else any(torch.func.debug_unwrap(each) is not each for each in tensors):
        return True
    may_be_dual = getattr(forward_ad, "_current_level", 0) >= 0
    return may_be_dual and any(forward_ad.unpack_dual(each).tangent is not None for each in tensors)


def backward(output: Tensor, gradient: Tensor) -> None:
    """``output.backward(gradient)``, hooks included, without its checks in Python, whose first use imports SymPy."""
    if run := _find("torch.autograd:Variable._execution_engine.run_backward"):
        run((output,), (gradient,), False, False, (), allow_unreachable=True, accumulate_grad=True)
    else:
        output.backward(gradient)


def has_hooks(weight: Tensor) -> bool:
    """Whether a hook may have been registered on the weight, so that its gradient must go through autograd."""
    before, after = _find("torch:Tensor._backward_hooks"), _find("torch:Tensor._post_accumulate_grad_hooks")
    return before is None or after is None or bool(before.__get__(weight) or after.__get__(weight))


def has_call_hooks(module: nn.Module) -> bool:
    """Whether a hook may have been registered on the module's calls."""
    kinds = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
    return any(getattr(module, kind, True) for kind in kinds) or has_global_hooks()


def has_global_hooks() -> bool:
    """Whether a hook may have been registered on the calls of all modules."""
    ask = _find("torch.nn.modules.module:_has_any_global_hook")
    return ask is None or bool(ask())


def drop_cublas_workspaces() -> None:
    """Around a recording, this gives a CUDA graph a workspace of its own, which no other graph's end can free."""
    if drop := _find("torch._C:_cuda_clearCublasWorkspaces"):
        drop()


def sparse_rows(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The rows and values of a sparse gradient that names no row twice. Coalescing it would wait for a GPU."""
    indices, values = _find("torch:Tensor._indices"), _find("torch:Tensor._values")
    if indices and values:
        return indices(gradient)[0], values(gradient)
    gradient = gradient.coalesce()
    return gradient.indices()[0], gradient.values()


def adam_step(
    values: Tensors, gradients: Tensors, means: Tensors, squares: Tensors, steps: Tensors, rate: float
) -> None:
    """Count one more step and take it, at Adam's default betas and epsilon."""
    settings: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
    settings.update(lr=rate, amsgrad=False, maximize=False)
    if update := _find("torch:_fused_adam_"):
        count_each(steps)
        update(values, gradients, means, squares, (), steps, **settings)
    else:
        from torch.optim.adam import adam

        adam([*values], [*gradients], [*means], [*squares], [], [*steps], foreach=False, **settings)


def count_each(counters: Tensors) -> None:
    """Add one to each, in place."""
    if add := _find("torch:_foreach_add_"):
        add(counters, 1)
    else:
        for counter in counters:
            counter.add_(1)


def lerp_each(starts: Tensors, ends: Tensors, share: float) -> None:
    """Move each of ``starts``, in place, that share of the way to its end."""
    if lerp := _find("torch:_foreach_lerp_"):
        lerp(starts, ends, share)
    else:
        for start, end in zip(starts, ends):
            start.lerp_(end, share)


def cpu_features() -> str:
    """The host's features as LLVM lists them. Code for none of them runs on any processor."""
    ask = _find("numba.core.codegen:get_host_cpu_features")
    return str(ask()) if ask else ""


def cpu_has_bfloat16() -> bool:
    """Whether torch has bfloat16 kernels for this processor. Without them, its LSTM fails under autocast."""
    ask = _find("torch:ops.mkldnn._is_mkldnn_bf16_supported")
    return ask is not None and bool(ask())


def without_reference_counts() -> dict[str, bool]:
    """Numba's options for a function that allocates nothing."""
    return {"_nrt": False} if _find("numba.core.cpu:CPUTargetOptions._nrt") else {}


def cache_on_disk(dispatcher: Any, digest: str) -> None:
    """Keep a Numba function's code until ``digest`` changes, or else compile it in each process.

    Numba's own ``cache=True`` notices a change to the function's file only, and so could load stale code.
    """
    if not (index_key := _find("numba.core.caching:FunctionCache._index_key")):
        return
    with suppress(RuntimeError):  # no folder can be written
        store = _find("numba.core.caching:FunctionCache")(dispatcher.__wrapped__)
        store._index_key = lambda *arguments: (*index_key(store, *arguments), digest)
        save = store.save_overload

        def save_if_possible(*arguments: Any) -> None:
            try:
                save(*arguments)
            except OSError:  # such as a full disk
                with suppress(OSError):  # the index is written first, and may now point at older code
                    os.unlink(store._cache_file._index_path)

        store.save_overload = save_if_possible
        _load_without_compiler(store)
        dispatcher._cache = store


def _load_without_compiler(store: Any) -> None:
    """Numba imports its whole compiler, and SciPy, before it reads its cache. Cached code needs only its runtime."""
    runtime, load = _find("numba.core.runtime:rtsys"), getattr(store, "_load_overload", None)

    def load_if_possible(signature: Any, context: Any) -> Any:
        runtime.initialize(context)
        with suppress(OSError):
            return load(signature, context)  # type: ignore[misc]

    if runtime and load:
        store.load_overload = load_if_possible


def cached_callback(function: Any, signature: Any, digest: str, **options: Any) -> Any:
    """``numba.cfunc(signature, **options)(function)``, cached as by ``cache_on_disk``."""
    import numba

    if not (kind := _find("numba.core.ccallback:CFunc")):
        return numba.cfunc(signature, **options)(function)
    compiled = kind(function, (signature.args, signature.return_type), locals={}, options=options)
    cache_on_disk(compiled, digest)
    compiled.compile()
    return compiled
