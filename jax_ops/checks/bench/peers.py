"""Each op as a user of NumPy and SciPy, or of PyTorch, would write it, with default threading."""

import functools
import importlib
import importlib.metadata
import importlib.util
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax_ops.checks.entry import Trial
from jax_ops.core.dtypes import DType
from jax_ops.timing import Call

Function = Callable[..., Any]

_GELU_SCALE = math.sqrt(2 / math.pi)


def versions() -> dict[str, str]:
    """Of the peers that are installed."""
    found = {"NumPy": np.__version__}
    if importlib.util.find_spec("scipy"):
        found["NumPy"] += f" with SciPy {importlib.metadata.version('scipy')}"
    if importlib.util.find_spec("torch"):
        found["PyTorch"] = importlib.metadata.version("torch")
    return found


def calls(name: str, trial: Trial, differentiated: Sequence[int] = ()) -> dict[str, Call]:
    """A call for each peer that accepts these operands. NumPy has no gradients."""
    name = name.removeprefix("exact_")  # Peers have only the ordinary products.
    # NumPy comes last, since it needs just one core while PyTorch's threads still spin.
    makers = {"PyTorch": _torch_call} if importlib.util.find_spec("torch") else {}
    if not differentiated:
        makers["NumPy"] = _numpy_call
    accepted = {}
    for peer, make in makers.items():
        try:
            call = make(name, trial, differentiated)
            call()
        except (AttributeError, TypeError, ValueError, RuntimeError, ImportError):
            continue  # It lacks the op, the dtype or the derivative, or SciPy is not installed.
        accepted[peer] = call
    return accepted


def _numpy_call(name: str, trial: Trial, differentiated: Sequence[int]) -> Call:
    function = _NUMPY.get(name) or getattr(np, name, None) or getattr(_special(), name)
    return functools.partial(function, *trial.operands, **trial.options)


@functools.cache
def _special() -> Any:
    return importlib.import_module("scipy.special")


def _logpmf(distribution: str) -> Function:
    return lambda *operands: getattr(_stats(), distribution).logpmf(*operands)


@functools.cache
def _stats() -> Any:
    return importlib.import_module("scipy.stats")


def _numpy_segment_sum(data: Any, ids: Any, num_segments: int) -> Any:
    if data.shape[1] == 1 and data.dtype.kind == "f":
        return np.bincount(ids, data[:, 0], num_segments).astype(data.dtype)[:, None]
    total = np.zeros((num_segments, data.shape[1]), data.dtype)
    np.add.at(total, ids, data)
    return total


# The rest have our name in NumPy or in scipy.special.
_NUMPY: dict[str, Function] = {
    "astype": lambda x, dtype: x.astype(dtype),
    "complex": lambda x, y: x + 1j * y,
    # These two would return a view, or the operand itself.
    "real": lambda x: x.real.copy(),
    "imag": lambda x: x.imag.copy(),
    "fma": lambda x, y, z: x * y + z,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: _special().expit(x),
    "silu": lambda x: x * _special().expit(x),
    "softplus": lambda x: np.logaddexp(x, 0),
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "gelu": lambda x: x * _special().ndtr(x),
    "gelu_tanh": lambda x: 0.5 * x * (1 + np.tanh(_GELU_SCALE * (x + 0.044715 * x * x * x))),
    "gemm": lambda a, b, c, alpha, beta: alpha * (a @ b) + beta * c,
    "segment_sum": _numpy_segment_sum,
    "standardize": lambda x, axis: (
        (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)
    ),
    "vector_norm": lambda x, **options: np.linalg.vector_norm(x, **options),
    **{f"{name}_logpmf": _logpmf(name) for name in ("poisson", "binom", "nbinom")},
}


def _torch_call(name: str, trial: Trial, differentiated: Sequence[int]) -> Call:
    torch = importlib.import_module("torch")

    def torch_dtype(dtype: DType) -> Any:
        return getattr(torch, dtype.name)

    # By way of bytes, since PyTorch does not know NumPy's narrow floats.
    operands = [
        torch.from_numpy(x.view(np.uint8)).view(torch_dtype(x.dtype)).clone()
        for x in trial.operands
    ]
    options = {k: torch_dtype(v) if k == "dtype" else v for k, v in trial.options.items()}
    function = _torch_functions(torch).get(name) or getattr(torch, name, None)
    function = function or getattr(torch.special, name)
    call = functools.partial(function, *operands, **options)
    if not differentiated:
        return call
    varying = [operands[index].requires_grad_() for index in differentiated]
    ones = torch.ones_like(call())

    def value_and_gradient() -> tuple[Any, ...]:
        value = call()
        return value, *torch.autograd.grad(value, varying, ones)

    return value_and_gradient


def _torch_functions(torch: Any) -> dict[str, Function]:
    """The rest have our name in `torch` or in `torch.special`."""
    functional = torch.nn.functional
    return {
        "astype": lambda x, dtype: x.to(dtype, copy=True),
        "real": lambda x: x.real.clone(),
        "imag": lambda x: x.imag.clone() if x.is_complex() else torch.zeros_like(x),
        "conj": lambda x: torch.conj_physical(x) if x.is_complex() else x.clone(),
        "equal": torch.eq,
        "rint": torch.round,
        "left_shift": torch.bitwise_left_shift,
        "right_shift": torch.bitwise_right_shift,
        "fma": lambda x, y, z: torch.addcmul(z, x, y),
        "cbrt": lambda x: torch.copysign(x.abs() ** (1 / 3), x),
        "exp10": lambda x: torch.pow(10.0, x),
        "gammaln": torch.lgamma,
        "silu": functional.silu,
        "softplus": functional.softplus,
        "mish": functional.mish,
        "gelu": functional.gelu,
        "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
        "max": torch.amax,
        "min": torch.amin,
        "var": functools.partial(torch.var, correction=0),
        "std": functools.partial(torch.std, correction=0),
        "vector_norm": torch.linalg.vector_norm,
        "gemm": lambda a, b, c, alpha, beta: torch.addmm(c, a, b, alpha=alpha, beta=beta),
        "segment_sum": lambda data, ids, num_segments: data.new_zeros(
            num_segments, data.shape[1]
        ).index_add_(0, ids, data),
    }
