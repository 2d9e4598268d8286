"""Rules for the primitives that round nothing, which XLA runs in both modes."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jax_ops.core import dtypes
from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.rule import always, defines, never, rule
from jax_ops.ops.casts import astype

rule("copy stage stop_gradient", is_identity=True)
rule("name", "name", is_identity=True)

for _name, _parameters in {
    "concatenate": "dimension",
    "dynamic_slice": "slice_sizes",
    "dynamic_update_slice": "",
    "gather": "dimension_numbers slice_sizes mode fill_value indices_are_sorted unique_indices "
    "out_sharding",
    "pad": "padding_config",
    "stack": "axis",
    "tile": "reps",
}.items():
    rule(_name, _parameters, is_exact=always, copies=True)

for _name, _parameters in {
    "reshard": "dst_sharding concrete_mesh reduction_order",
    "sharding_constraint": "sharding layout context_mesh unconstrained_dims",
}.items():
    rule(_name, _parameters, is_exact=always, copies=True, runs_eagerly=True)

rule("bitcast_convert_type", "new_dtype", is_exact=always)
rule("iota", "dtype shape dimension sharding", is_exact=always)
rule("eq_to le_to lt_to", is_exact=always)  # They compare bits.

# These place their operands, or order other work, so each must run as often as it is written.
for _name, _parameters in {
    "dce_sink": "prevent_mlir_dce",
    "device_put": "devices srcs copy_semantics",
    "layout_constraint": "layout",
    "optimization_barrier": "",
    "relayout": "dst_layout",
    "after_all": "",
    "create_token": "",
}.items():
    rule(_name, _parameters, is_exact=always, merges=False, runs_eagerly=True)

for _name, _parameters in {
    "debug_callback": "callback effect partitioned",
    "debug_print": "fmt has_placeholders in_tree logging_record np_printoptions ordered "
    "partitioned static_args",
    "inspect_sharding": "callback",
    "io_callback": "callback ordered result_avals sharding",
    "pure_callback": "callback result_avals sharding vmap_method",
}.items():
    rule(_name, _parameters, is_exact=always, merges=False, is_callback=True, runs_eagerly=True)

# These take integers alone.
rule("clz mulhi population_count shift_left shift_right_arithmetic shift_right_logical")
rule("reduce_and reduce_or reduce_xor", "axes")
rule("lu_pivots_to_permutation", "permutation_size")


@defines("empty", "shape dtype out_sharding", is_exact=never, merges=False)
def _empty(*, result: Any) -> Array:
    """A GPU would leave whatever the memory held."""
    return jnp.zeros(result.shape, result.dtype)


rule("empty2", "dtype memory_space", is_exact=always, merges=False)  # Zeros on every platform.


@defines(
    "reduce_precision",
    is_exact=lambda eqn: jaxprs.types(eqn.outvars)[0].dtype not in dtypes.NARROW,
)
def _reduce_precision(x: Array, *, exponent_bits: int, mantissa_bits: int) -> Array:
    """XLA takes a narrow float through float32, with casts that may flush subnormals."""
    own = jnp.finfo(x.dtype)
    if exponent_bits >= own.nexp and mantissa_bits >= own.nmant:
        return x
    # The dtype's own range flushes nothing, and float32's says the same of a float32.
    exponent_bits = exponent_bits if exponent_bits < own.nexp else jnp.finfo(dtypes.FLOAT32).nexp
    wide = lax.reduce_precision(astype(x, dtypes.FLOAT32), exponent_bits, mantissa_bits)
    return astype(wide, x.dtype)
