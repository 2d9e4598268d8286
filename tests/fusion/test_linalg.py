"""What every strict factorization and solve promises. A sample runs, unless all are asked for."""

import functools
import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P

import jax_ops as jo
from linalg_cases import CASES
from support.helpers import FULL, assert_same_bits
from support.meshes import make_mesh, put

strict = functools.partial(jo.fuse, strict=True)
pytestmark = pytest.mark.usefixtures("x64")


def some(*names):
    return pytest.mark.parametrize("name", CASES if FULL else names)


def accuracy_cases():
    cases = [(name, *case.sample) for name, case in CASES.items()]
    more = [(2, "float32"), (3, "complex128"), (33, "float64"), (140, "float32")] if FULL else []
    for (name, case), (n, dtype) in itertools.product(CASES.items(), more):
        cases.append((name, n, dtype if case.takes_complex else np.finfo(dtype).dtype.name))
    return cases


def results(function, *operands):
    return [np.asarray(x) for x in jax.tree.leaves(function(*operands))]


def assert_same_results(found, expected):
    for x, y in zip(found, expected, strict=True):
        assert_same_bits(x, y)


@pytest.mark.sampled(6)
@pytest.mark.parametrize(("name", "n", "dtype"), accuracy_cases())
def test_the_worst_backward_error_is_within_four_times_xlas(name, n, dtype):
    function, make_operands, errors, *_ = CASES[name]
    operands = make_operands(n, dtype)
    ours, theirs = (
        np.max(errors(*operands, *results(compiled, *operands)), axis=1)
        for compiled in (strict(function), jax.jit(function))
    )
    assert (ours <= 4 * theirs).all(), (ours, theirs)


@some("lu")
def test_a_matrix_has_the_same_bits_in_any_batch_and_on_any_shard(name):
    function, operands = CASES[name].function, CASES[name].operands(4, np.float32)
    operands = [x[:4].copy() for x in operands]
    operands[0][2] = np.nan
    together = results(strict(function), *operands)
    for i in range(4):
        alone = results(strict(function), *(x[i : i + 1] for x in operands))
        assert_same_results(alone, [x[i : i + 1] for x in together])
    if name == "cholesky_update":  # JAX cannot map it.
        return
    assert_same_results(
        results(strict(function), *(x[1] for x in operands)), [x[1] for x in together]
    )
    # JAX 0.10 itself cannot trace the others on explicit axes.
    mesh = make_mesh("explicit" if name in ("lu", "solve") else "auto")
    shards = [put(x, mesh, "x") for x in operands]
    with jax.set_mesh(mesh):
        assert_same_results(results(strict(function), *shards), together)
        mapped = jax.shard_map(function, in_specs=P("x"), out_specs=P("x"))
        assert_same_results(results(strict(mapped), *shards), together)


@some("solve", "pivoted qr")
def test_huge_and_tiny_matrices_are_as_accurate(name):
    function, make_operands, errors, *_ = CASES[name]
    compiled, operands = strict(function), [x[:1] for x in make_operands(4, np.float32)]
    for scale in np.float32([2.0**-120, 2.0**120]):
        scaled = [x * scale for x in operands]
        assert np.max(errors(*scaled, *results(compiled, *scaled))) < 8 * 2.0**-23


@some("cholesky")
def test_gradients_are_jaxs(name):
    function, operands = CASES[name].function, [x[:1] for x in CASES[name].operands(3, np.float64)]
    if "svd" in name:  # JAX has no derivative for the rest of a full basis.
        function = functools.partial(function, full_matrices=False)
    if name == "pivoted qr":  # JAX's derivative takes no stack.
        operands = [x[0] for x in operands]

    def loss(*operands):
        """The cosine is even, so the signs of vectors do not matter."""
        leaves = jax.tree.leaves(function(*operands))
        return sum(jnp.cos(x).sum() for x in leaves if x.dtype == np.float64)

    try:
        expected = jax.jit(jax.grad(loss))(*operands)
    except NotImplementedError as error:
        pytest.skip(f"JAX has no derivative: {error}")
    np.testing.assert_allclose(strict(jax.grad(loss))(*operands), expected, rtol=1e-9, atol=1e-12)


_MOVEMENT = """bitcast_convert broadcast_in_dim concatenate constant custom_call dynamic_slice
dynamic_update_slice gather pad reshape return reverse scatter select slice sort transpose while
optimization_barrier"""


def lowered_for_cuda(name, n):
    shapes = [
        jax.ShapeDtypeStruct([{7: n, 9: n + 2, 15: 2 * n + 1}.get(k, k) for k in shape], "float32")
        for shape in ((2, *x.shape[1:]) for x in CASES[name].operands(7, np.float32))
    ]
    traced = jax.jit(strict(CASES[name].function)).trace(*shapes)
    return traced.lower(lowering_platforms=("cuda",)).as_text()


@some("solve", "tall svd")
def test_on_cuda_xla_only_moves_floats_and_the_program_does_not_grow(name):
    """From 1,000 on, a factorization is cut into as many loops as it ever is."""
    small, large = lowered_for_cuda(name, 1032), lowered_for_cuda(name, 4040)
    assert large.count("\n") < 1.1 * small.count("\n")
    assert all(target.startswith("jax_ops") for target in re.findall(r"custom_call @(\w+)", large))
    with_floats = "\n".join(line for line in large.splitlines() if re.search(r"[<x]f32", line))
    assert set(re.findall(r"(?<!#)stablehlo\.(\w+)", with_floats)) <= set(_MOVEMENT.split())


def test_narrow_floats_are_computed_in_float32():
    name = "triangular_solve"  # The newest JAX allows them in no other.
    function = strict(CASES[name].function)
    operands = [x[:1].astype(jnp.bfloat16) for x in CASES[name].operands(3, np.float32)]
    found, expected = results(function, *operands), results(function, *map(np.float32, operands))
    assert_same_results(found, [y.astype(x.dtype) for x, y in zip(found, expected, strict=True)])


def test_only_a_batch_may_have_a_symbolic_size():
    def export(shape):
        given = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), np.float32)
        function = jax.jit(strict(jax.lax.linalg.lu))
        return jax.export.export(function, disabled_checks=jo.export_checks())(given)

    (a,) = CASES["lu"].operands(3, np.float32)
    assert_same_results(results(export("b, 3, 3").call, a), results(strict(jax.lax.linalg.lu), a))
    with pytest.raises(NotImplementedError, match="size of its matrices is symbolic"):
        export("n, n")
