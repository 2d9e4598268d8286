"""Rules for sorting. XLA's comparisons take subnormals for zero, and it may break ties any way."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn, Primitive
from jax.interpreters import mlir

from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.rule import OWN_RULES, Rule, always, defines, never

# Positions up to twice this are exact in float32.
_LONGEST_SELECTION = 1 << 23


def ranks_of(x: Array, negative_zero: int = 0) -> Array:
    """Integers that are in the order of the real numbers x, with every NaN last.

    `negative_zero` is the rank of -0: 0 ties it with +0, and -1 puts it below.
    """
    if not jaxprs.is_inexact(x.dtype):
        return x
    integer = np.dtype(f"int{8 * x.dtype.itemsize}")
    bits, last = lax.bitcast_convert_type(x, integer), np.iinfo(integer).max
    magnitude = bits & last
    return jnp.where(jnp.isnan(x), last, jnp.where(bits < 0, negative_zero - magnitude, magnitude))


def _is_stable_by_integers(eqn: JaxprEqn) -> bool:
    keys = jaxprs.types(eqn.invars[: eqn.params["num_keys"]])
    return eqn.params["is_stable"] and not any(jaxprs.is_inexact(key.dtype) for key in keys)


@defines("sort", "is_stable", is_exact=_is_stable_by_integers, copies=True)
def _sort(*xs: Array, dimension: int, num_keys: int) -> tuple[Array, ...]:
    """Always stable, which is one of the results that an unstable sort may give."""
    keys: list[Array] = []
    for x in xs[:num_keys]:
        keys += map(ranks_of, (x.real, x.imag) if jnp.iscomplexobj(x) else (x,))
    return lax.sort((*keys, *xs), dimension, is_stable=True, num_keys=len(keys))[len(keys) :]


@defines("top_k", "is_stable", is_exact=never)
def _top_k(x: Array, *, k: int, axis: int) -> tuple[Array, Array]:
    """NaN is the greatest whatever its sign, +0 is above -0, and ties go to the earlier element."""
    x = jnp.moveaxis(x, axis, -1)
    is_short_float = jaxprs.is_inexact(x.dtype) and x.dtype.itemsize <= 4
    is_static = not any(map(jax.export.is_symbolic_dim, (k, x.shape[-1])))
    if is_short_float and is_static and 4 * k <= x.shape[-1] <= _LONGEST_SELECTION:
        positions = _select_greatest(x, k)
        ranks = ranks_of(jnp.take_along_axis(x, positions, -1), negative_zero=-1)
    else:
        positions = lax.broadcasted_iota(np.int32, x.shape, x.ndim - 1)
        ranks = ranks_of(x, negative_zero=-1)
    positions = lax.sort((~ranks, positions), num_keys=1, is_stable=True)[1][..., :k]
    values = jnp.take_along_axis(x, positions, -1)
    return jnp.moveaxis(values, -1, axis), jnp.moveaxis(positions, -1, axis)


@defines(
    "approx_top_k",
    "k recall_target aggregate_to_topk reduction_input_size_override",
    is_exact=never,
)
def _approx_top_k(x: Array, *, reduction_dimension: int, is_max_k: bool, result: Any) -> Any:
    """The exact answer, which meets any target of recall."""
    count = result.shape[reduction_dimension]
    values, positions = _top_k(x if is_max_k else -x, k=count, axis=reduction_dimension)
    return values if is_max_k else -values, positions


def _select_greatest(x: Array, k: int) -> Array:
    """Where the k greatest of each row are, with ties in order, in far less time than a sort.

    XLA's selection is fast in float32 alone. Its values are the same however it breaks ties, and so
    are its positions if there are no ties. So one pass finds the least value that counts, and a
    second picks among keys that all differ.
    """
    wide = jnp.where(jnp.isnan(x), np.float32(np.nan), x.astype(np.float32))
    # jax 0.10 sorts the whole row instead if it can merge a slice into the selection.
    values, _ = lax.optimization_barrier(_XLA_TOP_K.bind(wide, k=k))
    least = ranks_of(values, negative_zero=-1).min(-1, keepdims=True)
    ranks, length = ranks_of(wide, negative_zero=-1), x.shape[-1]
    earliness = length - lax.broadcasted_iota(np.int32, x.shape, x.ndim - 1)
    keys = jnp.where(ranks > least, length + earliness, jnp.where(ranks == least, earliness, 0))
    positions: Array = _XLA_TOP_K.bind(keys.astype(np.float32), k=k)[1]
    return positions


# XLA's own `top_k`, under another name so that the rule above does not apply to it again.
_XLA_TOP_K = Primitive("top_k_by_xla")
_XLA_TOP_K.multiple_results = True
_XLA_TOP_K.def_impl(lax.top_k)
_XLA_TOP_K.def_abstract_eval(lambda x, k: jax.make_jaxpr(lambda x: lax.top_k(x, k))(x).out_avals)
mlir.register_lowering(_XLA_TOP_K, mlir.lower_fun(lax.top_k))
OWN_RULES[_XLA_TOP_K] = Rule(parameters=frozenset(["k"]), is_exact=always)
