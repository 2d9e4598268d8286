"""Calls from compiled code into the engine: see xla_ffi/cpu/compiled/services.h."""

from collections.abc import Sequence

from jax_ops import _native
from jax_ops.compiler.arithmetic import cast
from jax_ops.compiler.assembly import Function, Register, integer
from jax_ops.compiler.values import Apply, Call
from jax_ops.core import dtypes
from jax_ops.core.dtypes import FLOAT64, DType

PREFIX = "jax_ops_"
KERNEL_PREFIX = f"{PREFIX}kernel_"


def pointer_list(f: Function, pointers: Sequence[Register]) -> Register:
    table = f.slot(8 * max(len(pointers), 1))
    for position, pointer in enumerate(pointers):
        f.store(f.advance(table, "ptr", integer(position)), pointer)
    return table


def run_kernel(
    f: Function, value: Apply, operands: Sequence[Register], result: Register, count: int
) -> None:
    name = f"{KERNEL_PREFIX}{value.code}_{dtypes.ALL.index(value.kernel_dtype)}"
    f.call(name, "void", pointer_list(f, operands), result, integer(count))


def call_engine(
    f: Function, context: Register, value: Call, operands: Sequence[Register], result: Register
) -> None:
    extents = [Register("null", "ptr")] if value.has_extents else []
    arrays = pointer_list(f, [*operands, *extents, result])
    description = f.module.table(value.description)
    f.return_unless(f.call(f"{PREFIX}call_engine", "i32", context, description, arrays))


def run_nest(
    f: Function,
    context: Register,
    nest: Register,
    frame: Register,
    tiles: int,
    most_threads: int,
    local_bytes: int,
) -> None:
    counts = map(integer, (tiles, most_threads, local_bytes))
    f.return_unless(f.call(f"{PREFIX}run_nest", "i32", context, nest, frame, *counts))


def sum_columns(f: Function, terms: Sequence[Register]) -> Register:
    """The exact sum in each lane."""
    _, element, lanes, _ = first = terms[0]
    table = f.shared_slot("terms", (len(terms) + 1) * lanes * first.bits // 8)
    *rows, sums = (f.advance(table, element, integer(i * lanes)) for i in range(len(terms) + 1))
    for row, term in zip(rows, terms, strict=True):
        f.store(row, term)
    counts = integer(len(terms)), integer(lanes)
    f.call(f"{PREFIX}sum_columns_{element}", "void", table, *counts, sums)
    return f.load(sums, element, lanes, is_fresh=True)


def start_exact_sum(f: Function) -> Register:
    total = f.shared_slot("exact sum", _native.EXACT_SUM_BYTES)
    f.call(f"{PREFIX}clear_exact_sum", "void", total)
    return total


def add_exactly(f: Function, total: Register, term: Register, dtype: DType) -> None:
    f.call(f"{PREFIX}add_exactly", "void", total, cast(f, term, dtype, FLOAT64))


def round_exact_sum(f: Function, total: Register, dtype: DType) -> Register:
    to_odd = integer(0 if dtype == FLOAT64 else 1, "i32")
    return cast(f, f.call(f"{PREFIX}round_exact_sum", "double", total, to_odd), FLOAT64, dtype)
