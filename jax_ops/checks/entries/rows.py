"""The entries of the row functions."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jax_ops.checks import samples
from jax_ops.checks.entries.array import ArrayEntry
from jax_ops.checks.entry import Function, Trial
from jax_ops.core import dtypes
from jax_ops.core.dtypes import FLOAT64, DType
from jax_ops.ops import ALL_OPS
from jax_ops.primitives.rows_calls import FUNCTIONS, REDUCTIONS

HARD_KINDS = 10

# Those that the trials take turns at. Each epsilon is a float32.
_OPTIONS: dict[str, list[dict[str, Any]]] = {
    "standardize": [{"epsilon": 2.0**-17}, {"epsilon": 0.0}],
    "var": [{}, {"ddof": 1}],
    "std": [{}, {"ddof": 1}],
}


def hard_rows(dtype: DType, rows: int, length: int, stream: int = 0) -> NDArray[Any]:
    """Finite rows. They take turns at being ordinary, and hard in each of nine ways."""
    info: Any = jnp.finfo(dtype)
    tiny, huge, ulp = float(info.smallest_subnormal), float(info.max), float(info.eps)
    vanishing = 0.7 * (info.nmant - info.minexp + 2)  # e^-x underflows from here on.

    def drawn(low: float, high: float, offset: int, width: int = length) -> NDArray[Any]:
        values = samples.uniform(FLOAT64, low, high, rows * width, 20 * stream + offset)
        return values.reshape(rows, width)

    noise, is_chosen = drawn(-1, 1, 0), np.arange(length) == np.floor(drawn(0, length, 1, 1))
    anywhere = np.ldexp(drawn(-1, 1, 2, 1), drawn(info.minexp, info.maxexp, 3, 1).astype(np.int32))
    with np.errstate(all="ignore"):
        wild = samples.hard_terms(dtype, 8 * rows, length, stream)[1::8].astype(np.float64)
        kinds = [
            10 * noise,
            np.where(is_chosen, drawn(0, vanishing, 4, 1), 2 * noise),  # A confident class.
            np.where(is_chosen, 0, noise - drawn(0, vanishing, 5, 1)),  # logsumexp is nearly 0.
            vanishing * noise,
            anywhere * (1 + ulp * np.rint(3 * noise)),  # The variance is in the last bits.
            np.where(is_chosen, anywhere * drawn(-2, 2, 6, 1), anywhere),  # One outlier.
            huge * noise,
            tiny * np.rint(noise * drawn(1, 1 / ulp, 7, 1)),
            np.rint(2 * noise),  # Ties.
            np.nan_to_num(wild),
        ]
    chosen = np.stack(kinds)[np.arange(rows) % HARD_KINDS, np.arange(rows)].clip(-huge, huge)
    return (chosen.astype(np.float32) if dtype in dtypes.NARROW else chosen).astype(dtype)


def _mask(rows: int, length: int) -> NDArray[Any]:
    """It keeps about three elements in four, and the first two."""
    mask = samples.uniform(FLOAT64, 0, 4, rows * length, 9).reshape(rows, length) > 1
    return mask | (np.arange(length) < 2)


def _measured_values(name: str, dtype: DType, terms: int) -> Iterator[Trial]:
    options = _OPTIONS.get(name, [{}])
    for turn, length in enumerate((7, 2, 20, max(terms // 10, 70))):
        x = hard_rows(dtype, max(terms // length, HARD_KINDS), length, turn)
        x[0, 0] = 12  # So that no bound is absolute for the very first result.
        masked = {"where": _mask(*x.shape)} if length == 20 else {}
        yield Trial([x], {"axis": 1, **options[turn % len(options)], **masked})


def _measured_derivatives(name: str, quantity: str, dtype: DType, terms: int) -> Iterator[Trial]:
    """Each row's direction is nonzero at its greatest element, or else at any."""
    for trial in _measured_values(name, dtype, terms):
        (x,) = trial.operands
        rows, length = x.shape
        sizes = samples.uniform(dtype, 0.5, 1, rows, 11)
        sizes[::3] *= -1
        if quantity == "cotangent" and name in REDUCTIONS:
            yield Trial([x, sizes], trial.options)
            continue
        places = samples.uniform(dtypes.INT32, 0, length, rows, 12)
        is_at_greatest = samples.arbitrary(dtypes.BOOL, rows, 13)
        places = np.where(is_at_greatest, x.astype(np.float64).argmax(1), places)
        live = np.broadcast_to(trial.options.get("where", True), x.shape)
        direction = np.zeros_like(x)
        direction[np.arange(rows), np.where(live[np.arange(rows), places], places, 0)] = sizes
        yield Trial([x, direction], trial.options)


def _digested(dtype: DType) -> Iterator[Trial]:
    if dtype not in dtypes.FLOATS:  # These are promoted to a float.
        yield Trial([samples.arbitrary(dtype, 200, 1).reshape(40, 5)], {"axis": 1})
        return
    with_specials = np.vstack([hard_rows(dtype, 40, 5), samples.hard_terms(dtype, 32, 5)])
    yield Trial([with_specials.T], {"axis": 0})
    yield Trial([hard_rows(dtype, 20, 1100)], {"axis": 1, "where": np.arange(1100) % 7 != 3})


def _timed(dtype: DType) -> Iterator[Trial]:
    along_rows = [(400_000, 10), (32_000, 128), (2000, 2100), (1, 4_000_000)]
    for axis, shapes in ((1, along_rows), (0, [(2000, 2100), (1_000_003, 4)])):
        for rows, columns in shapes:
            x = samples.uniform(dtype, -10, 10, rows * columns).reshape(rows, columns)
            yield Trial([x], {"axis": axis}, f"{rows}x{columns}, axis {axis}")


def _oracle(*arguments: Any, **options: Any) -> Any:
    from jax_ops.checks.accuracy import rows  # It needs MPFR, which the digests do not.

    return rows.exact_results(*arguments, **options)


def derivative(function: Function, quantity: str, x: Array, direction: Array) -> Array:
    """The tangent or the cotangent of `function`."""
    if quantity == "tangent":
        tangent: Array = jax.jvp(function, [x], [direction])[1]
        return tangent
    cotangent: Array = jax.vjp(function, x)[1](direction)[0]
    return cotangent


@dataclass(repr=False, eq=False, kw_only=True)
class _RowEntry(ArrayEntry):
    def ours(self, trial: Trial) -> Function:
        return self._of_quantity(super().ours(trial))

    def stock(self, trial: Trial) -> Function:
        return self._of_quantity(super().stock(trial))

    def _of_quantity(self, function: Function) -> Function:
        if self.quantity == "value":
            return function
        return jax.jit(functools.partial(derivative, function, self.quantity))

    def _results(self, trials: Sequence[Trial]) -> Any:
        """Each trial's value, tangent and cotangent, from one compilation."""

        def run(trial: Trial, x: Array) -> Any:
            if x.dtype not in dtypes.FLOATS:
                return self.ours(trial)(x)
            value, tangent = jax.jvp(self.ours(trial), [x], [x])
            return value, tangent, derivative(self.ours(trial), "cotangent", x, value)

        run_all = jax.jit(lambda arrays: list(map(run, trials, arrays)))
        return run_all([trial.operands[0] for trial in trials])


def _entry(name: str, quantity: str = "value") -> ArrayEntry:
    is_value = quantity == "value"
    return _RowEntry(
        ALL_OPS[name],
        group="row functions",
        oracle=functools.partial(_oracle, name, quantity),
        measured=functools.partial(_measured_values, name)
        if is_value
        else functools.partial(_measured_derivatives, name, quantity),
        digested=_digested,
        timed=_timed,
        derivatives=[_entry(name, "tangent"), _entry(name, "cotangent")] if is_value else [],
        quantity=quantity,
    )


ENTRIES = list(map(_entry, FUNCTIONS))
