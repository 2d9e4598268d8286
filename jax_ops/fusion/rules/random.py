"""Rules for random bits. JAX's own generators are integer arithmetic, and so are exact."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import JaxprEqn
from jax.extend.random import rbg_prng_impl, unsafe_rbg_prng_impl

from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.rule import Declined, defines, never, rule

# These keys draw their bits from `rng_bit_generator`, with the algorithm left to the platform.
_BY_XLA: dict[str, Any] = {impl.name: impl for impl in (rbg_prng_impl, unsafe_rbg_prng_impl)}

rule("random_seed random_wrap", "impl")
rule("random_clone random_unwrap threefry2x32")


def _is_portable(eqn: JaxprEqn) -> bool:
    return not any(jaxprs.types(eqn.invars)[0].dtype == _key_dtype(name) for name in _BY_XLA)


@functools.cache
def _key_dtype(name: str) -> Any:
    return jax.eval_shape(lambda: jax.random.key(0, impl=name)).dtype


def _for_each_key(function: Callable[..., Array], keys: Array, *others: Array) -> Array:
    """function(generator, key data, *others), mapped as JAX does when it lowers these."""
    mapped = functools.partial(function, _BY_XLA[str(jax.random.key_impl(keys))])
    for _ in keys.shape:
        mapped = jax.vmap(mapped)
    return mapped(jax.random.key_data(keys), *others)


@defines("random_bits", "out_sharding", is_exact=_is_portable)
def _random_bits(
    keys: Array, *, bit_width: int, shape: Any, num_streams: int = 1, order: Any = None
) -> Array:
    if num_streams != 1 or order is not None:
        raise Declined("we draw one stream from an rbg key, in the default order")
    return _for_each_key(lambda impl, key: impl.random_bits(key, bit_width, shape), keys)


@defines("random_split", "out_sharding", is_exact=_is_portable)
def _random_split(keys: Array, *, shape: Any) -> Any:
    data = _for_each_key(lambda impl, key: impl.split(key, shape), keys)
    return jax.random.wrap_key_data(data, impl=jax.random.key_impl(keys))


@defines("random_fold_in", is_exact=_is_portable)
def _random_fold_in(keys: Array, messages: Array, *, result: Any) -> Any:
    operands = (jnp.broadcast_to(x, result.shape) for x in (keys, messages))
    data = _for_each_key(lambda impl, key, message: impl.fold_in(key, message), *operands)
    return jax.random.wrap_key_data(data, impl=jax.random.key_impl(keys))


@defines(
    "rng_bit_generator",
    "algorithm out_sharding",
    is_exact=lambda eqn: eqn.params["algorithm"] != lax.RandomAlgorithm.RNG_DEFAULT,
)
def _rng_bit_generator(key: Array, *, shape: Any, dtype: Any) -> Any:
    """The default algorithm is the platform's choice. The CPU's is Philox."""
    return lax.rng_bit_generator(key, shape, dtype, lax.RandomAlgorithm.RNG_PHILOX)


rule("rng_uniform", "shape", is_exact=never, merges=False, lacking="it takes no key")
