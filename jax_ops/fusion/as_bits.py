"""Has XLA copy floats as integers, where it might otherwise change them.

Between devices it may copy by adding zeros, which loses -0 and subnormals. Before jax 0.12 it
copies bfloat16 by way of float32, and on CPUs with AVX512-BF16 the way back flushes subnormals.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn

from jax_ops.core import dtypes
from jax_ops.fusion import jaxprs
from jax_ops.lowering import partition
from jax_ops.ops import logic

BFLOAT16 = np.dtype(jnp.bfloat16)


def _bits_dtype(dtype: Any) -> Any:
    return np.dtype(f"uint{8 * dtype.itemsize}")


def _bits(x: Any, dtype: Any) -> Any:
    with jaxprs.on_mesh_of(jax.typeof(x)):
        return lax.bitcast_convert_type(jnp.asarray(x, dtype), _bits_dtype(dtype))


def _floats(bits: Any, dtype: Any) -> Any:
    if dtype == BFLOAT16 and jax.__version_info__ < (0, 12):
        # LLVM would turn a pad's choice between integers back into one between floats. A zero
        # from one of our calls hides that the bits are only copied.
        with jaxprs.on_mesh_of(jax.typeof(bits)):
            bits = bits ^ logic.bitwise_not(np.uint16(0xFFFF))
    return lax.bitcast_convert_type(bits, dtype)


def restored(results: Sequence[Any], avals: Sequence[Any]) -> list[Any]:
    """The floats that were moved as bits, as floats again."""
    return [
        _floats(x, aval.dtype)
        if getattr(aval, "dtype", None) in dtypes.FLOATS and x.dtype != aval.dtype
        else x
        for x, aval in zip(results, avals, strict=True)
    ]


def bind(eqn: JaxprEqn, operands: Sequence[Any], devices: int) -> list[Any]:
    """Binds an equation whose rule says that it only copies its floats."""
    given, made = jaxprs.types(eqn.invars), jaxprs.types(eqn.outvars)
    params = dict(eqn.params)
    is_complex = len(made) == 1 and made[0].dtype in dtypes.COMPLEX
    if devices > 1 and is_complex and given[0].sharding.mesh == made[0].sharding.mesh:
        return [_bind_by_parts(eqn, operands, made[0].dtype)]
    at_risk = dtypes.FLOATS if devices > 1 else (BFLOAT16,)
    if params.get("fill_value") is not None and made[0].dtype in at_risk:
        fill = np.array(params["fill_value"], made[0].dtype)
        params["fill_value"] = fill.view(_bits_dtype(fill.dtype)).item()
    operands = [
        _bits(x, aval.dtype) if aval.dtype in at_risk else x
        for x, aval in zip(operands, given, strict=True)
    ]
    return restored(jaxprs.bind(eqn, operands, params), made)


def _bind_by_parts(eqn: JaxprEqn, operands: Sequence[Any], dtype: Any) -> Any:
    """Once for the real parts, and once for the imaginary ones."""
    floats = [i for i, aval in enumerate(jaxprs.types(eqn.invars)) if aval.dtype == dtype]
    fills = eqn.params.get("fill_value") is not None

    def move(fill: Any, *bits: Any) -> Any:
        given = dict(enumerate(operands)) | dict(zip(floats, bits, strict=True))
        changed = {"fill_value": fill.item()} if fills else {}
        return jaxprs.bind(eqn, list(given.values()), eqn.params | changed)[0]

    fill = np.array(eqn.params["fill_value"] if fills else 0, dtype)
    return partition.on_bits(move, fill, *(jnp.asarray(operands[i], dtype) for i in floats))


def scan_over_bits(eqn: JaxprEqn, operands: Sequence[Any]) -> tuple[JaxprEqn, list[Any]]:
    """A scan that slices and stacks bfloat16 as bits, and its operands. See also `restored`."""
    body, (consts, carried) = eqn.params["jaxpr"], jaxprs.scan_counts(eqn)

    def scanned_bfloat16(avals: Sequence[Any], first: int) -> set[int]:
        return {i for i in range(first, len(avals)) if avals[i].dtype == BFLOAT16}

    sliced = scanned_bfloat16(body.in_avals, consts + carried)
    stacked = scanned_bfloat16(body.out_avals, carried)
    if not sliced and not stacked:
        return eqn, list(operands)
    jaxpr, constants = jaxprs.opened(body)

    def as_bits(values: Sequence[Any], chosen: set[int]) -> list[Any]:
        return [_bits(x, BFLOAT16) if i in chosen else x for i, x in enumerate(values)]

    def step(*inputs: Any) -> list[Any]:
        return as_bits(
            jaxprs.evaluate(jaxpr, [*constants, *restored(inputs, body.in_avals)]), stacked
        )

    avals = [
        aval.update(dtype=_bits_dtype(BFLOAT16), weak_type=False) if i in sliced else aval
        for i, aval in enumerate(body.in_avals)
    ]
    params = eqn.params | {"jaxpr": jax.make_jaxpr(step)(*avals)}
    return eqn.replace(params=params), as_bits(operands, sliced)
