"""Small inputs on which math libraries are known to go wrong, with their right values."""

import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jax_ops.checks.accuracy.cases import Case
from jax_ops.checks.accuracy.formats import split_parts
from jax_ops.checks.accuracy.ulp import CORRECTLY_ROUNDED, Exact, same_bits, ulp_error
from jax_ops.ops import OPS

EDGE_CASES = json.loads((Path(__file__).parents[1] / "data" / "edge_cases.json").read_text())
OP_NAMES = {
    "arcsinh": "asinh",
    "arccosh": "acosh",
    "arctanh": "atanh",
    "arctan2": "atan2",
    "power": "pow",
}


def parse(text: str | list[str], dtype: np.dtype[Any]) -> Any:
    if isinstance(text, list):
        return complex(*map(float.fromhex, text))
    return int(text) if dtype.kind in "iub" else float.fromhex(text)


@pytest.mark.parametrize("edge", EDGE_CASES, ids=lambda e: f"{e['op']}-{e['dtype']}-{e['kind']}")
def test_edge_case(edge: dict[str, Any]) -> None:
    op, dtype = OPS[OP_NAMES.get(edge["op"], edge["op"])], jnp.dtype(edge["dtype"])
    case = Case(op, dtype, 0 if edge["kind"] == "grad" else None)
    function = op.function if case.argument is None else jax.grad(op.function)
    operands = [np.array(parse(text, dtype), dtype) for text in edge["args"]]
    with jax.enable_x64(True):
        got = np.asarray(function(*operands)).reshape(1)
    want = np.array([parse(edge["want"], got.dtype)], got.dtype)
    if got.dtype.kind in "iub":
        assert got == want
        return

    for got_part, want_part in zip(split_parts(got), split_parts(want), strict=True):
        if case.bound == CORRECTLY_ROUNDED or (case.argument is None and want_part == 0):
            assert same_bits(got_part, want_part), f"got {got}, want {want}"
        else:
            # `want` is rounded too, so this only confirms it; the oracle applies the bound.
            error = ulp_error(got_part, Exact.from_float64(case.format, want_part))
            assert error <= case.bound, f"got {got}, want {want}"
    points = np.array([part for operand in operands for part in split_parts(operand.reshape(1))])
    assert case.allows(case.expect(points).error_of(split_parts(got))[0]), f"got {got}"
