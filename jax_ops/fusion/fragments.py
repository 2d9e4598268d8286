"""The instructions of one elementwise equation, ready to be included in a region's program."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import JaxprEqn, Primitive

from jax_ops import dtypes, lowering
from jax_ops.dtypes import DType
from jax_ops.fusion import jaxprs
from jax_ops.fusion.elementwise import DEFINITIONS, INEXACT_ONLY, STRICT_DEFINITIONS
from jax_ops.program import Program
from jax_ops.record import RECORDS

# They say where the data lies, and not what is computed.
_PLACEMENT = ("layouts", "inplace", "sharding")


@dataclass(frozen=True, eq=False)
class Fragment:
    program: Program  # Its inputs are the equation's, and then the constants.
    constants: tuple[np.generic, ...]
    result: int


def fragment_of(eqn: JaxprEqn, strict: bool) -> Fragment | None:
    """None unless the equation is elementwise, and we have its kernels in these dtypes."""
    definitions = STRICT_DEFINITIONS if strict else DEFINITIONS
    if eqn.primitive not in lowering.EMITTERS and eqn.primitive.name not in definitions:
        return None
    types = tuple(aval.dtype for aval in jaxprs.types(eqn.invars, eqn.outvars))
    params = tuple(item for item in eqn.params.items() if item[0] not in _PLACEMENT)
    return _fragment(eqn.primitive, params, types)


@functools.lru_cache(maxsize=4096)
def _fragment(
    primitive: Primitive, params: tuple[tuple[str, Any], ...], types: tuple[Any, ...]
) -> Fragment | None:
    if not all(isinstance(dtype, np.dtype) and dtype in dtypes.ALL for dtype in types):
        return None
    *given, wanted = types
    program = Program(given)
    if emit := lowering.EMITTERS.get(primitive):
        result = program.cast(emit(program, range(len(given)), **dict(params)), wanted)
        return Fragment(program, (), result)
    if primitive.name in INEXACT_ONLY and wanted not in dtypes.INEXACT:
        return None
    recorder = _Recorder(program)
    operands = map(_Term, range(len(given)), given)
    try:
        term = STRICT_DEFINITIONS[primitive.name](recorder, *operands, **dict(params))
    except NotImplementedError:
        return None
    return (
        Fragment(program, tuple(recorder.constants), term.value) if term.dtype == wanted else None
    )


class _Term(NamedTuple):
    value: int
    dtype: DType


class _Recorder:
    """Stands in for `jax_ops` in a definition, and adds each op to a program."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.constants: list[np.generic] = []

    def astype(self, x: _Term, dtype: DType) -> _Term:
        return _Term(self._program.cast(x.value, dtype), dtype)

    def __getattr__(self, name: str) -> Callable[..., _Term]:
        return functools.partial(self._apply, name)

    def _apply(self, name: str, *operands: _Term | float) -> _Term:
        op = RECORDS[name]
        dtype = next(x.dtype for x in operands[name == "where" :] if isinstance(x, _Term))
        if not op.accepts(dtype):
            raise NotImplementedError
        assert op.kernel is not None
        values = [x.value if isinstance(x, _Term) else self._constant(x, dtype) for x in operands]
        working = self._program.apply(op.kernel, values, dtype)
        return self.astype(_Term(working, dtype), op.result_dtype(dtype))

    def _constant(self, number: float, dtype: DType) -> int:
        self.constants.append(dtype.type(number))
        return self._program.add_input(dtype)
