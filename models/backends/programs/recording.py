"""Following the torch calls of a cell that runs on small example tensors."""

import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from treeprobe.models.backends.programs import matrices
from treeprobe.models.backends.programs.counting import (
    ChildCount,
    check_slices,
    child_axes,
    marked_shape,
    over_children,
    require_all_children,
)
from treeprobe.models.backends.programs.definitions import NotCovered
from treeprobe.models.backends.programs.operations import (
    ARITHMETIC,
    CASTS,
    CONSTANTS,
    FILLS,
    LOGICAL,
    MOVES,
    QUESTIONS,
    SYNONYMS,
)
from treeprobe.models.backends.programs.symbols import Symbol, Table, keys
from treeprobe.models.backends.programs.values import Buffer, Place, read

_NOT_THE_CELLS = tuple(str(folder) for folder in (Path(torch.__file__).parent, Path(__file__).parent))
_RULES = ARITHMETIC | LOGICAL
_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}
_KNOWN = {*_RULES, *MOVES, *CASTS, *CONSTANTS, *FILLS, "getitem", "setitem"}
_INDEX_AT = {"embedding": 0, "one_hot": 0, "getitem": 1, "index_select": 2, "gather": 2, "scatter": 2, "scatter_add": 2}
"""Which argument is an index."""


class CannotCompile(Exception):  # no error of the user's
    """Why a cell is left to the torch back end, as a clause that can stand alone."""


def cells_line(frames: Iterable[traceback.FrameSummary]) -> str:
    """The innermost of the frames that is the cell's own code."""
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_CELLS)]
    return f"{own[-1].filename}:{own[-1].lineno}" if own else "an unknown line"


def _name(function: Callable[..., Any]) -> tuple[str, bool]:
    """A function's plain name, and whether it works in place."""
    name: str = getattr(function, "__name__", repr(function))
    if name == "__get__":
        return function.__self__.__name__, False  # type: ignore[attr-defined]
    in_place = name in ("__iadd__", "__isub__", "__imul__", "__itruediv__", "__idiv__", "__iand__", "__ior__")
    plain = name.strip("_")[in_place:]
    return SYNONYMS.get(plain, plain), in_place or (name.endswith("_") and not name.endswith("__"))


def _each(kind: type, convert: Callable[[Any], Any], item: Any) -> Any:
    """A call's arguments, with all those of one kind converted."""
    if isinstance(item, kind):
        return convert(item)
    if isinstance(item, dict):
        return {key: _each(kind, convert, value) for key, value in item.items()}
    if type(item) in (list, tuple, torch.Size):
        return type(item)([_each(kind, convert, value) for value in item])
    return item


_each_tensor = partial(_each, Tensor)
_with_plain_counts = partial(_each, ChildCount, ChildCount.plain)


def _tensors(item: Any) -> list[Tensor]:
    found: list[Tensor] = []
    _each_tensor(found.append, tuple(item) if isinstance(item, tuple) else item)
    return found


class Recorder(TorchFunctionMode):
    """Runs each call as it stands, so that torch checks it, and gives each resulting tensor a symbol."""

    def __init__(self, table: Table, weights: Mapping[str, Tensor]):
        super().__init__()
        self.table = table
        self.refusal: CannotCompile | None = None
        """Kept in case the cell catches it."""
        self._weights = {id(weight): name for name, weight in weights.items()}
        self._storages = {
            weight.untyped_storage().data_ptr() for weight in weights.values() if weight.layout == torch.strided
        }
        self._symbols: dict[int, tuple[Tensor, Symbol]] = {}

    def bind(self, tensor: Tensor, symbol: Symbol) -> Tensor:
        self._symbols[id(tensor)] = tensor, symbol  # holding the tensor keeps its id from being used again
        return tensor

    def symbol(self, tensor: Tensor) -> Symbol:
        if id(tensor) not in self._symbols:
            if id(tensor) not in self._weights:
                raise NotCovered("uses a tensor that is not a parameter, a buffer or the result of a covered operation")
            if tensor.dtype != torch.float32 or tensor.layout != torch.strided:
                raise NotCovered(f"uses {self._weights[id(tensor)]}, which is not a dense float32 tensor")
            whole = read(Buffer(Place.WEIGHT, tensor.numel(), self._weights[id(tensor)]))
            self.bind(tensor, self.table.symbol(self.table.keys_of(whole).reshape(tensor.shape)))
        return self._symbols[id(tensor)][1]

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        name, in_place = _name(func)
        if name in ("shape", "size") and id(args[0]) in self._symbols:
            shape, dims = marked_shape(self.symbol(args[0]), self._refuse_count), [*args[1:], *kwargs.values()]
            return shape[dims[0]] if dims and dims[0] is not None else shape
        if name in ("len", "numel") and id(args[0]) in self._symbols:
            axes = child_axes(self.symbol(args[0]))
            if any(axes[:1] if name == "len" else axes):
                self._refuse_count()
        if name in QUESTIONS or name == "set_grad_enabled":
            return func(*args, **kwargs)
        try:
            return self._follow(name, in_place or bool(kwargs.get("inplace")), func, tuple(args), kwargs)
        except NotCovered as fault:
            self._refuse(name, str(fault))

    def _refuse(self, subject: str, fault: str) -> NoReturn:
        self.refusal = CannotCompile(f"{subject} at {cells_line(traceback.extract_stack())} {fault}")
        raise self.refusal from None

    def _refuse_count(self) -> NoReturn:
        self._refuse("counting the children", "is not covered; for an average, use mean")

    def _follow(
        self, name: str, in_place: bool, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if name not in _KNOWN or kwargs.get("out") is not None:
            raise NotCovered("is not a covered operation")
        if (name in _RULES or name in FILLS) and any(isinstance(arg, ChildCount) for arg in (*args, *kwargs.values())):
            self._refuse_count()
        if not torch.is_grad_enabled():
            raise NotCovered("runs under no_grad or inside an autograd Function")
        if (in_place or name == "setitem") and args[0].untyped_storage().data_ptr() in self._storages:
            raise NotCovered("changes one of the cell's weights")
        sizes = self._sizes(name, args, kwargs) if name in CONSTANTS else ()
        args, kwargs = _with_plain_counts(args), _with_plain_counts(kwargs)
        if name == "dropout":  # asked first, since running it would draw random numbers
            self._by_rule(name, func, args, kwargs)
        result = func(
            *(self._in_range(arg) if place == _INDEX_AT.get(name) else arg for place, arg in enumerate(args)),
            **{key: self._in_range(arg) if key == "index" else arg for key, arg in kwargs.items()},
        )
        outputs = _tensors(result)
        if any(output.dtype not in (torch.float32, torch.int64, torch.int32, torch.bool) for output in outputs):
            raise NotCovered(f"gives {outputs[0].dtype}")

        if name in ("getitem", "setitem"):
            check_slices(self.symbol(args[0]), args[1])
        elif name in ("split", "tensor_split"):
            require_all_children(self.symbol(args[0]), args[2] if len(args) > 2 else kwargs.get("dim", 0))

        if name in MOVES:
            moved = _tensors(func(*_each_tensor(self._ids, args), **_each_tensor(self._ids, kwargs)))
            for output, ids in zip(outputs, moved, strict=True):
                if ids.dtype != torch.int64 or ids.shape != output.shape:
                    raise NotCovered("reads a tensor as another dtype")
                self.bind(output, Symbol(self.table, ids))
        elif name == "getitem":
            self.bind(result, self._indexed(*args))
        elif name == "setitem":
            target, index, value = args
            ids = self._ids(value) if isinstance(value, Tensor) else self.table.numbers(value).ids
            self._ids(self._same_dtype(target, value))[_each_tensor(self._fixed, index)] = ids.clone()
        elif name in CASTS:
            if not outputs:
                raise NotCovered("turns a tensor into a Python value; to choose by it, use torch.where")
            if result is not args[0]:
                self._bind_new(result, self._cast(args[0], result))
        elif name in CONSTANTS or name in FILLS:
            self._bind_new(result, over_children(self._constant(name, result, args, kwargs), sizes))
        else:
            if (outputs[0].dtype == torch.bool) != (name in LOGICAL):
                raise NotCovered(f"is not covered for {outputs[0].dtype}")
            found = self._by_rule(name, func, args, kwargs)
            for output, symbol in zip(outputs, found if isinstance(found, tuple) else [found]):
                if in_place:
                    self._ids(output).copy_(symbol.ids.clone())  # and so in every view of it too
                elif output is not args[0]:
                    self._bind_new(output, symbol)
        return result

    def _ids(self, tensor: Tensor) -> Tensor:
        return self.symbol(tensor).ids

    def _bind_new(self, tensor: Tensor, symbol: Symbol) -> None:
        """The ids get the tensor's strides, so that the same views of them are possible."""
        ids = torch.empty_like(tensor, dtype=torch.int64, device="cpu")
        self.bind(tensor, Symbol(self.table, ids.copy_(symbol.ids.reshape(tensor.shape))))

    def _by_rule(self, name: str, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if func is Tensor.where:
            args = (args[1], args[0], *args[2:]) if len(args) > 1 else ()
        given = {_KEYWORDS.get(key, key): value for key, value in kwargs.items() if value is not None}
        given.pop("inplace", None)
        try:
            return _RULES[name](*_each_tensor(self.symbol, args), **_each_tensor(self.symbol, given))
        except (TypeError, ValueError, AttributeError):
            raise NotCovered("is not covered with these arguments") from None

    def _sizes(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Sequence[Any]:
        """The sizes that a uniform constant is made with. The number of children may be one, but not a value."""
        given = [kwargs["size"]] if "size" in kwargs else args[name.startswith("new_") :]
        is_uniform = name.removeprefix("new_") in ("zeros", "ones", "full")
        sizes = () if not is_uniform else given[0] if isinstance(given[0], Sequence) else given
        counts: list[ChildCount] = []
        _each(ChildCount, counts.append, (args, kwargs))
        if len(counts) > sum(isinstance(size, ChildCount) for size in sizes):
            self._refuse_count()
        return sizes

    def _constant(self, name: str, result: Tensor, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Symbol:
        given = [*args[name in FILLS or name.startswith("new_") :], *kwargs.values()]
        if _tensors(given) or any(isinstance(item, np.ndarray) for item in given):
            raise NotCovered("is covered only for plain numbers")
        if name in FILLS and result.numel():
            return self.symbol(args[0]).like(float(result.flatten()[0]))
        return self.table.numbers(result)

    def _cast(self, source: Tensor, result: Tensor) -> Symbol:
        if result.dtype == torch.bool:
            return 1 - self.symbol(source).equals(0)
        if source.is_floating_point() and not result.is_floating_point():
            raise NotCovered("rounds to whole numbers")
        return self.symbol(source)

    def _same_dtype(self, target: Tensor, value: object) -> Tensor:
        if not target.is_floating_point() and getattr(value, "dtype", None) != target.dtype:
            raise NotCovered("rounds to whole numbers")
        return target

    def _is_fixed(self, index: Tensor) -> bool:
        found = np.unique(keys(self.symbol(index).array)).tolist()
        return all(self.table.at(key).op == "number" for key in found)

    def _in_range(self, index: Any) -> Any:
        """Zeros for a computed index. The examples' labels could put it out of range, which is fatal on a GPU."""
        return _each_tensor(lambda part: part if self._is_fixed(part) else torch.zeros_like(part), index)

    def _fixed(self, index: Tensor) -> Tensor:
        if not self._is_fixed(index):
            raise NotCovered("has a computed index; use torch.where")
        return index.cpu()

    def _indexed(self, source: Tensor, index: Any) -> Symbol:
        ids = self._ids(source)
        computed = [tensor for tensor in _tensors(index) if not self._is_fixed(tensor)]
        parts = index if isinstance(index, tuple) else (index,)
        leading = next((place for place, part in enumerate(parts) if not isinstance(part, Tensor)), len(parts))
        if len(computed) != 1 or computed[0].dtype == torch.bool or len(_tensors(index)) != leading:
            return Symbol(self.table, ids[_each_tensor(self._fixed, index)])
        position, axis = self.symbol(computed[0]), [part is computed[0] for part in parts].index(True)
        if leading == 1:
            rest = (*[slice(None)] * len(position.shape), *parts[1:])
            return matrices.rows_of(self.symbol(source), position).moved(lambda rows: rows[rest])
        shape = np.broadcast_shapes(*(part.shape for part in parts[:leading]))

        def pick(places: Tensor) -> Tensor:
            return ids[_each_tensor(lambda part: places if part is computed[0] else part.cpu(), parts)]

        return matrices.choose(position.moved(lambda places: places.expand(shape)), ids.shape[axis], pick)
