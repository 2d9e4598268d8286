"""Lowers a segment to one custom call."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir

from jax_ops.compiler import machine
from jax_ops.fusion.compiled.translation import UINT32, is_key, parts_of
from jax_ops.lowering import reducers


def run(code: machine.Code, operands: Sequence[Any], results: Sequence[Any]) -> list[Any]:
    """`results` are the types to return. Keys travel as words, and empty arrays not at all."""
    arrays = [jax.random.key_data(x) if is_key(jax.typeof(x)) else x for x in operands]
    filled = [aval for aval in results if parts_of(aval)]
    types = [((*x.shape, 2), UINT32) if is_key(x) else (x.shape, x.dtype) for x in filled]
    declared = list(types)
    for operand, position in code.aliases.items():
        declared[position] = jnp.shape(arrays[operand]), arrays[operand].dtype
    scratch = (code.sizes[-1],), np.dtype(np.uint8)
    found = zip(_COMPILED.bind(*arrays, code=code, types=(*declared, scratch)), types, strict=False)

    def result(aval: Any) -> Any:
        if not parts_of(aval):
            return np.zeros(aval.shape, aval.dtype)
        x, (shape, _) = next(found)
        x = x.reshape(shape)
        return jax.random.wrap_key_data(x, impl="threefry2x32") if is_key(aval) else x

    return list(map(result, results))


def _lower(ctx: Any, *operands: Any, code: machine.Code, types: Any) -> Any:
    reducers.check_when_complete(ctx.module_context.module)
    ctx.module_context.add_keepalive(code)
    rule = jax.ffi.ffi_lowering(machine.TARGET, operand_output_aliases=code.aliases)
    return rule(ctx, *operands, code=code.name)


_COMPILED = Primitive("jax_ops_compiled")
_COMPILED.multiple_results = True
_COMPILED.def_abstract_eval(
    lambda *_, code, types: [jax.core.ShapedArray(shape, dtype) for shape, dtype in types]
)
mlir.register_lowering(_COMPILED, _lower)
