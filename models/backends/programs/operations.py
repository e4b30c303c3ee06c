"""The torch functions that a cell may call, each written in terms of symbols' few operations.

A rule has its torch function's name and arguments. Its gradient follows from how it is written, so each is written to
have torch's gradient at its kinks too.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from treeprobe.models.backends.programs import matrices
from treeprobe.models.backends.programs.definitions import NotCovered
from treeprobe.models.backends.programs.symbols import Operand, Symbol

Dims: TypeAlias = int | Sequence[int] | None


def _either(*operands: Operand) -> Symbol:
    return next(operand for operand in operands if isinstance(operand, Symbol))


def _binary(op: str, swapped: bool = False) -> Callable[..., Symbol]:
    def rule(input: Operand, other: Operand, *, alpha: float = 1) -> Symbol:
        left, right = (other, input) if swapped else (input, other)
        return _either(left, right).each(op, left, right if alpha == 1 else right * alpha)

    return rule


def _unary(op: str) -> Callable[..., Symbol]:
    return lambda input: input.map(op)


def _maximum(input: Symbol, other: Symbol) -> Symbol:
    return (input < other).where(other, (other < input).where(input, input / 2 + other / 2))


def _minimum(input: Symbol, other: Symbol) -> Symbol:
    return (input < other).where(input, (other < input).where(other, input / 2 + other / 2))


def _clamp(input: Symbol, min: "Operand | None" = None, max: "Operand | None" = None) -> Symbol:
    raised = input if min is None else (input < min).where(min, input)
    return raised if max is None else (raised > max).where(max, raised)


def _hardtanh(input: Symbol, min_val: float = -1.0, max_val: float = 1.0) -> Symbol:
    return (input <= min_val).where(min_val, (input >= max_val).where(max_val, input))


def _sign(input: Symbol) -> Symbol:
    return (input > 0) - (input < 0)


def _power(input: Symbol, exponent: float) -> Symbol:
    if not isinstance(input, Symbol) or isinstance(exponent, Symbol) or abs(exponent) not in (0.5, *range(1, 9)):
        raise NotCovered("is covered only for the powers 0.5 and 1 to 8, and their negatives")
    result = input.map("sqrt") if abs(exponent) == 0.5 else input
    for _ in range(1, int(abs(exponent))):
        result = result * input
    return result if exponent > 0 else 1 / result


def _elu(input: Symbol, alpha: float = 1.0) -> Symbol:
    return (input > 0).where(input, (_clamp(input, max=0).map("exp") - 1) * alpha)


def _softplus(input: Symbol, beta: float = 1.0, threshold: float = 20.0) -> Symbol:
    scaled = input * beta
    return (scaled > threshold).where(input, _clamp(scaled, max=threshold).map("exp").map("log1p") / beta)


def _gelu(input: Symbol, approximate: str = "none") -> Symbol:
    if approximate == "tanh":
        return input * 0.5 * (((input + _power(input, 3) * 0.044715) * math.sqrt(2 / math.pi)).map("tanh") + 1)
    return input * 0.5 * ((input * math.sqrt(0.5)).map("erf") + 1)


def _glu(input: Symbol, dim: int = -1) -> Symbol:
    first, second = (Symbol(input.table, ids) for ids in input.ids.chunk(2, dim))
    return first * second.map("sigmoid")


def _dropout(input: Symbol, p: float = 0.5, training: bool = True) -> Symbol:
    if training and p:
        raise NotCovered("is random; apply it to the layer's input or output instead")
    return input


def _axes(input: Symbol, dim: Dims) -> list[int]:
    if dim is None or dim in ((), []):
        return list(range(len(input.shape)))
    return [axis % len(input.shape) for axis in ([dim] if isinstance(dim, int) else dim)]


def _reducing(reduce: Callable[..., Symbol]) -> Callable[..., Symbol]:
    """A rule, from a function of a symbol and its axes that keeps those axes."""

    def rule(input: Symbol, dim: Dims = None, keepdim: bool = False, **options: Any) -> Symbol:
        axes = _axes(input, dim)
        result = reduce(input, axes, **options)
        return result if keepdim else result.moved(lambda ids: ids.squeeze(axes))

    return rule


def _sum(input: Symbol, axes: list[int]) -> Symbol:
    return input.reduced("add", axes)


def _count(input: Symbol, axes: list[int]) -> Symbol:
    """Counted by a sum, since the number of children is known only when the cell runs."""
    return _sum(input.like(1), axes)


def _mean(input: Symbol, axes: list[int]) -> Symbol:
    return _sum(input, axes) / _count(input, axes)


def _amax(input: Symbol, axes: list[int]) -> Symbol:
    """Equal maxima share the gradient."""
    largest = input.reduced("max", axes)
    is_largest = input.equals(largest)
    return input.each("through", largest, _sum(is_largest.where(input, 0), axes) / _sum(is_largest, axes))


def _amin(input: Symbol, axes: list[int]) -> Symbol:
    return 0 - _amax(0 - input, axes)


def _variance(input: Symbol, axes: list[int], unbiased: bool = True, correction: float | None = None) -> Symbol:
    centred = input - _mean(input, axes)
    return _sum(centred * centred, axes) / (_count(input, axes) - (unbiased if correction is None else correction))


def _root(square: Symbol) -> Symbol:
    """A square root whose gradient at zero is zero, as that of torch's norms and deviations is."""
    is_zero = square.equals(0)
    return is_zero.where(0, is_zero.where(1, square).map("sqrt"))


def _norm(input: Symbol, p: float | str = 2, dim: Dims = None, keepdim: bool = False) -> Symbol:
    if p not in (1, 2, "fro"):
        raise NotCovered("is covered only for p=1 and p=2")
    total = _reducing(_sum)(input * (_sign(input) if p == 1 else input), dim, keepdim)
    return total if p == 1 else _root(total)


def _vector_norm(input: Symbol, ord: float = 2, dim: Dims = None, keepdim: bool = False) -> Symbol:
    return _norm(input, ord, dim, keepdim)


def _linalg_norm(input: Symbol, ord: float | None = None, dim: Dims = None, keepdim: bool = False) -> Symbol:
    if ord is not None and len(_axes(input, dim)) > 1:
        raise NotCovered("is not covered for a matrix's norms")
    return _norm(input, 2 if ord is None else ord, dim, keepdim)


def _normalize(input: Symbol, p: float = 2, dim: int = 1, eps: float = 1e-12) -> Symbol:
    return input / _clamp(_norm(input, p, dim, True), eps)


def _cosine_similarity(x1: Symbol, x2: Symbol, dim: int = 1, eps: float = 1e-8) -> Symbol:
    first, second = (Symbol(x1.table, ids) for ids in torch.broadcast_tensors(x1.ids, x2.ids))
    return _reducing(_sum)(_normalize(first, 2, dim, eps) * _normalize(second, 2, dim, eps), dim)


def _logsumexp(input: Symbol, axes: list[int]) -> Symbol:
    largest = input.reduced("max", axes)
    largest = (largest * _sign(largest)).equals(math.inf).where(0, largest)  # as when every term is masked
    return _sum((input - largest).map("exp"), axes).map("log") + largest


def _softmax(input: Symbol, dim: int, _stacklevel: int = 0) -> Symbol:
    powers = (input - input.reduced("max", _axes(input, dim))).map("exp")
    return powers / _sum(powers, _axes(input, dim))


def _attention(
    query: Symbol, key: Symbol, value: Symbol, *others: Any, scale: float | None = None, **more: Any
) -> Symbol:
    if any(isinstance(option, Symbol) or option for option in (*others, *more.values())):
        raise NotCovered("is not covered with a mask or dropout")
    scores = matrices.matmul(query, key.moved(lambda ids: ids.mT))
    return matrices.matmul(_softmax(scores * (query.shape[-1] ** -0.5 if scale is None else scale), -1), value)


def _extreme(pairwise: Callable[..., Symbol], reduce: Callable[..., Symbol]) -> Callable[..., Any]:
    """``max`` or ``min``. The indices that they also return get no symbol, so a cell that uses them is not covered."""

    def rule(input: Symbol, dim: "int | Symbol", keepdim: bool = False) -> Symbol | tuple[Symbol]:
        return pairwise(input, dim) if isinstance(dim, Symbol) else (_reducing(reduce)(input, dim, keepdim),)

    return rule


def _rms_norm(input: Symbol, normalized_shape: Sequence[int], weight: Operand = 1, eps: float = 2**-23) -> Symbol:
    axes = _axes(input, range(-len(normalized_shape), 0))
    return input * (1 / (_mean(input * input, axes) + eps).map("sqrt")) * weight


def _layer_norm(
    input: Symbol, normalized_shape: Sequence[int], weight: Operand = 1, bias: Operand = 0, eps: float = 1e-5
) -> Symbol:
    centred = input - _mean(input, _axes(input, range(-len(normalized_shape), 0)))
    return _rms_norm(centred, normalized_shape, weight, eps) + bias


def _linear(input: Symbol, weight: Symbol, bias: Symbol | None = None) -> Symbol:
    product = matrices.matmul(input, weight.moved(lambda ids: ids.t()))
    return product if bias is None else product + bias


def _rnn_cell(input: Symbol, h: Symbol, w: Symbol, u: Symbol, b_w: Symbol | None, b_u: Symbol | None) -> Symbol:
    return (_linear(input, w, b_w) + _linear(h, u, b_u)).map("tanh")


def _gru_cell(input: Symbol, h: Symbol, w: Symbol, u: Symbol, b_w: Symbol | None, b_u: Symbol | None) -> Symbol:
    (r, z, n), (r_h, z_h, n_h) = _linear(input, w, b_w).chunks(3), _linear(h, u, b_u).chunks(3)
    new = (n + (r + r_h).map("sigmoid") * n_h).map("tanh")
    return new + (z + z_h).map("sigmoid") * (h - new)


def _lstm_cell(
    input: Symbol, state: Sequence[Symbol], w: Symbol, u: Symbol, b_w: Symbol | None, b_u: Symbol | None
) -> tuple[Symbol, Symbol]:
    i, f, g, o = (_linear(input, w, b_w) + _linear(state[0], u, b_u)).chunks(4)
    c = f.map("sigmoid") * state[1] + i.map("sigmoid") * g.map("tanh")
    return o.map("sigmoid") * c.map("tanh"), c


def _embedding(
    input: Symbol, weight: Symbol, padding_idx: int | None = None, norm_type: float = 2, **options: bool
) -> Symbol:
    if chosen := [name for name, value in options.items() if value]:
        raise NotCovered(f"is not covered with {chosen[0]}")
    rows = matrices.rows_of(weight, input)
    if padding_idx is None:
        return rows
    return input.moved(lambda ids: ids[..., None]).equals(padding_idx % weight.shape[0]).where(rows.detach(), rows)


def _gather(input: Symbol, dim: int, index: Symbol) -> Symbol:
    return matrices.choose(index, input.shape[dim], lambda places: input.ids.gather(dim, places))


def _index_select(input: Symbol, dim: int, index: Symbol) -> Symbol:
    return matrices.rows_of(input.moved(lambda ids: ids.movedim(dim, 0)), index).moved(lambda ids: ids.movedim(0, dim))


LOGICAL: dict[str, Callable[..., Symbol]] = {
    "eq": _binary("eq"),
    "ne": lambda input, other: 1 - input.equals(other),
    "lt": _binary("lt"),
    "le": _binary("le"),
    "gt": _binary("lt", swapped=True),
    "ge": _binary("le", swapped=True),
    "invert": lambda input: input.equals(0),
    "and": lambda input, other: input.where(1 - other.equals(0), 0),
    "or": lambda input, other: input.where(1, 1 - other.equals(0)),
}
"""The rules that give truth values. They give nothing else, and no other rule gives them."""

ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{op: _binary(op) for op in ("add", "sub", "mul", "div")},
    **{f"r{op}": _binary(op, swapped=True) for op in ("add", "sub", "mul", "div")},
    **{op: _unary(op) for op in ("sqrt", "exp", "log", "log1p", "tanh", "sigmoid", "erf")},
    "neg": lambda input: 0 - input,
    "abs": lambda input: input * _sign(input),
    "sign": _sign,
    "square": lambda input: input * input,
    "reciprocal": lambda input: 1 / input,
    "rsqrt": lambda input: 1 / input.map("sqrt"),
    "pow": _power,
    "lerp": lambda input, end, weight: input + (end - input) * weight,
    "addcmul": lambda input, tensor1, tensor2, *, value=1: input + tensor1 * tensor2 * value,
    "maximum": _maximum,
    "minimum": _minimum,
    "clamp": _clamp,
    "clamp_min": lambda input, min: _clamp(input, min),
    "clamp_max": lambda input, max: _clamp(input, max=max),
    "where": lambda condition, input, other: condition.where(input, other),
    "masked_fill": lambda input, mask, value: mask.where(value, input),
    "detach": lambda input: input.detach(),
    "dropout": _dropout,
    # Activations
    "relu": lambda input: (input <= 0).where(0, input),
    "leaky_relu": lambda input, negative_slope=0.01: (input > 0).where(input, input * negative_slope),
    "prelu": lambda input, weight: (input > 0).where(
        input, input * weight.moved(lambda ids: ids.reshape(-1, *[1] * (len(input.shape) - 2)))
    ),
    "hardtanh": _hardtanh,
    "relu6": lambda input: _hardtanh(input, 0, 6),
    "hardsigmoid": lambda input: _hardtanh(input + 3, 0, 6) / 6,
    "elu": _elu,
    "selu": lambda input: _elu(input, 1.6732632423543772) * 1.0507009873554805,
    "gelu": _gelu,
    "silu": lambda input: input * input.map("sigmoid"),
    "softplus": _softplus,
    "log_sigmoid": lambda input: 0 - _softplus(0 - input),
    "mish": lambda input: input * _softplus(input).map("tanh"),
    "softsign": lambda input: input / (input * _sign(input) + 1),
    "glu": _glu,
    # Over the hidden axis or the children
    "sum": _reducing(_sum),
    "mean": _reducing(_mean),
    "amax": _reducing(_amax),
    "amin": _reducing(_amin),
    "max": _extreme(_maximum, _amax),
    "min": _extreme(_minimum, _amin),
    "var": lambda input, dim, **options: _reducing(_variance)(input, dim, **options),
    "std": lambda input, dim, **options: _root(_reducing(_variance)(input, dim, **options)),
    "logsumexp": _reducing(_logsumexp),
    "softmax": _softmax,
    "log_softmax": lambda input, dim, _stacklevel=0: input - _logsumexp(input, _axes(input, dim)),
    "norm": _norm,
    "linalg_norm": _linalg_norm,
    "linalg_vector_norm": _vector_norm,
    "normalize": _normalize,
    "cosine_similarity": _cosine_similarity,
    "scaled_dot_product_attention": _attention,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    # Linear maps
    "linear": _linear,
    **dict.fromkeys(("matmul", "mm", "bmm", "mv"), matrices.matmul),
    "addmm": lambda input, mat1, mat2: matrices.matmul(mat1, mat2) + input,
    "einsum": matrices.einsum,
    "rnn_tanh_cell": _rnn_cell,
    "gru_cell": _gru_cell,
    "lstm_cell": _lstm_cell,
    # By slot or relation
    "embedding": _embedding,
    "index_select": _index_select,
    "gather": _gather,
    "one_hot": matrices.one_hot,
    "scatter": matrices.scatter,
    "scatter_add": lambda input, dim, index, src: matrices.scatter(input, dim, index, src, adding=True),
}

SYNONYMS = {
    "truediv": "div", "rtruediv": "rdiv", "true_divide": "div", "divide": "div", "multiply": "mul", "subtract": "sub",
    "negative": "neg", "absolute": "abs", "clip": "clamp", "special_expit": "sigmoid",
    "bitwise_and": "and", "bitwise_or": "or", "bitwise_not": "invert",
    "logical_and": "and", "logical_or": "or", "logical_not": "invert",
}  # fmt: skip

MOVES = frozenset({
    "cat", "concat", "concatenate", "stack", "hstack", "chunk", "split", "split_with_sizes", "tensor_split", "unbind",
    "narrow", "select", "view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze",
    "expand", "expand_as", "broadcast_to", "repeat", "tile", "t", "T", "mT", "transpose", "swapaxes", "permute",
    "movedim", "contiguous", "clone",
})  # fmt: skip
"""The functions that only move elements, and are applied to the ids."""

CASTS = frozenset(["to", "type", "type_as", "float", "long", "int", "bool"])

CONSTANTS = frozenset({
    "zeros", "ones", "full", "tensor", "arange", "new_zeros", "new_ones", "new_full", "new_tensor",
})  # fmt: skip

FILLS = frozenset(["zeros_like", "ones_like", "full_like"])

QUESTIONS = frozenset({
    "shape", "size", "dim", "ndim", "len", "numel", "dtype", "device", "is_cuda", "is_floating_point", "is_contiguous",
    "is_nested",
})  # fmt: skip
"""What a cell may ask about a tensor. Sizes are safe because a cell is traced at several, and the traces compared."""
