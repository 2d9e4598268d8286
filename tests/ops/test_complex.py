"""Complex ops: C's Annex G, exact identities, and JAX's conventions for derivatives."""

import cmath
import itertools
from math import inf, nan, pi

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks.accuracy.ulp import same_bits
from jax_ops.core import dtypes
from jax_ops.ops import OPS

HOLOMORPHIC = [
    *("add", "subtract", "multiply", "divide", "negative", "square", "reciprocal", "pow"),
    *("sqrt", "rsqrt", "exp", "expm1", "log", "log1p"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("asin", "acos", "atan", "asinh", "acosh", "atanh"),
]
PARTS = ["real", "imag", "conj", "abs", "angle"]
PREDICATES = ["equal", "not_equal", "isnan", "isinf", "isfinite"]

LN2 = cmath.log(2).real

# Rows of (x, y, real part, imaginary part), for y >= 0. In a string, the sign is left open.
ANNEX_G = {
    "sqrt": [
        (0.0, 0.0, 0.0, 0.0),
        (-0.0, 0.0, 0.0, 0.0),
        (-4, 0.0, 0.0, 2),
        *((x, inf, inf, inf) for x in (1, -1, inf, -inf, nan)),
        (1, nan, nan, nan),
        (-inf, 1, 0.0, inf),
        (inf, 1, inf, 0.0),
        (-inf, nan, nan, "inf"),
        (inf, nan, inf, nan),
        (nan, 1, nan, nan),
        (nan, nan, nan, nan),
    ],
    "exp": [
        (0.0, 0.0, 1, 0.0),
        (-0.0, 0.0, 1, 0.0),
        *((x, y, nan, nan) for x in (0.0, 1) for y in (inf, nan)),
        (inf, 0.0, inf, 0.0),
        (-inf, 2, -0.0, 0.0),
        (inf, 2, -inf, inf),
        *((-inf, y, "0", "0") for y in (inf, nan)),
        *((inf, y, "inf", nan) for y in (inf, nan)),
        (nan, 0.0, nan, 0.0),
        *((nan, y, nan, nan) for y in (1, inf, nan)),
    ],
    "log": [
        (-0.0, 0.0, -inf, pi),
        (0.0, 0.0, -inf, 0.0),
        (1, 0.0, 0.0, 0.0),
        (-1, 0.0, 0.0, pi),
        (1, inf, inf, pi / 2),
        (1, nan, nan, nan),
        (-inf, 1, inf, pi),
        (inf, 1, inf, 0.0),
        (-inf, inf, inf, 3 * pi / 4),
        (inf, inf, inf, pi / 4),
        (inf, nan, inf, nan),
        (-inf, nan, inf, nan),
        (nan, inf, inf, nan),
        *((nan, y, nan, nan) for y in (1, nan)),
    ],
    "sinh": [
        (0.0, 0.0, 0.0, 0.0),
        *((0.0, y, "0", nan) for y in (inf, nan)),
        *((1, y, nan, nan) for y in (inf, nan)),
        (inf, 0.0, inf, 0.0),
        (inf, 2, -inf, inf),
        *((inf, y, "inf", nan) for y in (inf, nan)),
        (nan, 0.0, nan, 0.0),
        *((nan, y, nan, nan) for y in (1, inf, nan)),
    ],
    "cosh": [
        (0.0, 0.0, 1, 0.0),
        *((0.0, y, nan, "0") for y in (inf, nan)),
        *((1, y, nan, nan) for y in (inf, nan)),
        (inf, 0.0, inf, 0.0),
        (inf, 2, -inf, inf),
        (inf, inf, "inf", nan),
        (inf, nan, inf, nan),
        (nan, 0.0, nan, "0"),
        *((nan, y, nan, nan) for y in (1, inf, nan)),
    ],
    "tanh": [
        (0.0, 0.0, 0.0, 0.0),
        *((0.0, y, 0.0, nan) for y in (inf, nan)),
        *((1, y, nan, nan) for y in (inf, nan)),
        (inf, 1, 1, 0.0),
        (inf, 2, 1, -0.0),
        *((inf, y, 1, "0") for y in (inf, nan)),
        (nan, 0.0, nan, 0.0),
        *((nan, y, nan, nan) for y in (1, inf, nan)),
    ],
    "acos": [
        *((x, 0.0, pi / 2, -0.0) for x in (0.0, -0.0)),
        *((x, nan, pi / 2, nan) for x in (0.0, -0.0)),
        (1, 0.0, 0.0, -0.0),
        (-1, 0.0, pi, -0.0),
        (1.25, 0.0, 0.0, -LN2),
        (-1.25, 0.0, pi, -LN2),
        (1, inf, pi / 2, -inf),
        (1, nan, nan, nan),
        (-inf, 1, pi, -inf),
        (inf, 1, 0.0, -inf),
        (-inf, inf, 3 * pi / 4, -inf),
        (inf, inf, pi / 4, -inf),
        *((x, nan, nan, "inf") for x in (inf, -inf)),
        (nan, inf, nan, -inf),
        *((nan, y, nan, nan) for y in (0.0, 1, nan)),
    ],
    "acosh": [
        *((x, 0.0, 0.0, pi / 2) for x in (0.0, -0.0)),
        (0.0, nan, nan, str(pi / 2)),
        (1, 0.0, 0.0, 0.0),
        (-1.25, 0.0, LN2, pi),
        (1, inf, inf, pi / 2),
        (1, nan, nan, nan),
        (-inf, 1, inf, pi),
        (inf, 1, inf, 0.0),
        (-inf, inf, inf, 3 * pi / 4),
        (inf, inf, inf, pi / 4),
        *((x, nan, inf, nan) for x in (inf, -inf)),
        (nan, inf, inf, nan),
        *((nan, y, nan, nan) for y in (0.0, 1, nan)),
    ],
    "asinh": [
        (0.0, 0.0, 0.0, 0.0),
        (0.0, 1, 0.0, pi / 2),
        (0.0, 1.25, LN2, pi / 2),
        (1, inf, inf, pi / 2),
        *((x, nan, nan, nan) for x in (0.0, 1)),
        (inf, 1, inf, 0.0),
        (inf, inf, inf, pi / 4),
        (inf, nan, inf, nan),
        (nan, 0.0, nan, 0.0),
        (nan, inf, "inf", nan),
        *((nan, y, nan, nan) for y in (1, nan)),
    ],
    "atanh": [
        (0.0, 0.0, 0.0, 0.0),
        (0.0, nan, 0.0, nan),
        (1, 0.0, inf, 0.0),
        (3, 0.0, LN2 / 2, pi / 2),
        *((x, y, 0.0, pi / 2) for x, y in [(1, inf), (inf, 0.0), (inf, 1), (inf, inf)]),
        (1, nan, nan, nan),
        (inf, nan, 0.0, nan),
        (nan, inf, "0", pi / 2),
        *((nan, y, nan, nan) for y in (0.0, 1, nan)),
    ],
}
PARITY = {"sinh": -1, "cosh": 1, "tanh": -1, "asinh": -1, "atanh": -1}

INFINITIES = [complex(inf, 1), complex(0, -inf), complex(inf, inf), complex(nan, inf)]
FINITE = [1 + 0j, -2j, 3 - 4j]

pytestmark = pytest.mark.usefixtures("x64")


@pytest.fixture(params=dtypes.COMPLEX, ids=str)
def dtype(request: pytest.FixtureRequest) -> np.dtype:
    return request.param


def draw(count: int, dtype: np.dtype, length: int = 19) -> list[np.ndarray]:
    parts = np.random.default_rng(count).uniform(-2, 2, (2, count, length))
    values = parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]
    return list(values.astype(dtype))


def from_parts(real: np.ndarray, imag: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.array(list(map(complex, real, imag)), dtype)


def assert_parts(got: jax.Array, want: np.ndarray, open_signs: np.ndarray) -> None:
    got = np.asarray(got)
    parts = np.array([got.real, got.imag])
    want = want.astype(parts.dtype)
    right = same_bits(np.where(open_signs, np.copysign(parts, want), parts), want).all(axis=0)
    assert right.all(), f"rows {np.flatnonzero(~right)} gave {got[~right]}"


def annex_g_table(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Inputs, results and open signs, with the rows that follow by conjugation and parity."""
    table = np.array([[float(entry) for entry in row] for row in ANNEX_G[name]])
    open_signs = [[isinstance(entry, str) for entry in row[2:]] for row in ANNEX_G[name]]
    table = np.vstack([table, table * [1, -1, 1, -1]])
    if name in PARITY:
        table = np.vstack([table, table * [-1, -1, PARITY[name], PARITY[name]]])
    return table.T[:2], table.T[2:], np.resize(open_signs, (len(table), 2)).T


@pytest.mark.parametrize("name", ANNEX_G)
def test_annex_g_table(name: str, dtype: np.dtype) -> None:
    (x, y), want, open_signs = annex_g_table(name)
    assert_parts(getattr(jo, name)(from_parts(x, y, dtype)), want, open_signs)


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "asin", "atan"])
def test_circular_functions_follow_the_hyperbolic_tables(name: str, dtype: np.dtype) -> None:
    (x, y), want, open_signs = annex_g_table(name + "h")
    if name != "cos":
        want, open_signs = np.array([want[1], -want[0]]), open_signs[::-1]
    assert_parts(getattr(jo, name)(from_parts(y, -x, dtype)), want, open_signs)


@pytest.mark.parametrize(
    ("name", "lefts", "rights", "holds"),
    [
        ("multiply", INFINITIES, INFINITIES + FINITE, cmath.isinf),
        ("multiply", FINITE, INFINITIES, cmath.isinf),
        ("multiply", INFINITIES, [0j], cmath.isnan),
        ("divide", INFINITIES, FINITE, cmath.isinf),
        ("divide", INFINITIES + FINITE, [0j], cmath.isinf),
        ("divide", [*FINITE, 0j], INFINITIES, lambda z: z == 0),
        ("divide", INFINITIES, INFINITIES, cmath.isnan),
        ("divide", [0j], [0j], cmath.isnan),
    ],
)
def test_infinities_are_recovered(name, lefts, rights, holds, dtype: np.dtype) -> None:
    z, w = np.array(list(itertools.product(lefts, rights)), dtype).T
    assert all(map(holds, getattr(jo, name)(z, w).tolist()))


def test_exact_identities(dtype: np.dtype) -> None:
    z, w = draw(2, dtype, 1000)
    np.testing.assert_array_equal(jo.multiply(z, w), jo.multiply(w, z))
    np.testing.assert_array_equal(jo.multiply(z, z.conj()).imag, 0)
    np.testing.assert_array_equal(jo.divide(z, z), 1)
    np.testing.assert_array_equal(jo.divide(z, w.real).real, z.real / w.real)


def test_powers_of_zero_and_zeroth_powers(dtype: np.dtype) -> None:
    np.testing.assert_array_equal(jo.pow(np.array([0, 2j, nan, *INFINITIES], dtype), 0), 1)
    np.testing.assert_array_equal(jo.pow(0, np.array([2, 0.5 - 3j], dtype)), 0)
    assert cmath.isinf(jo.pow(0, np.array(-1, dtype)).item())


@pytest.mark.parametrize("name", PREDICATES)
def test_predicates_match_numpy(name: str, dtype: np.dtype) -> None:
    parts = [0.0, -0.0, np.finfo(dtype).smallest_subnormal, 1, inf, nan]
    values = np.array([complex(x, y) for x in parts for y in parts], dtype)
    operands = [values, values[:, None]][: OPS[name].arity]
    np.testing.assert_array_equal(getattr(jo, name)(*operands), getattr(np, name)(*operands))


def test_sign_matches_numpy(dtype: np.dtype) -> None:
    huge = np.ldexp(1.0, np.finfo(dtype).maxexp - 3)
    z = np.array(
        [0, -3, 2j, (3 - 4j) * huge, complex(inf, 1), complex(1, -inf), complex(inf, inf)], dtype
    )
    np.testing.assert_allclose(jo.sign(z), np.sign(z), rtol=np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("name", "z", "order", "want"),
    [
        ("acos", -2 - 5e6j, 0, 1.570796726794896619201988),
        ("asinh", -2 - 5e6j, 0, -16.11809565095838978812594),
        ("atanh", -2 - 5e6j, 0, -7.999999999998400000000000e-14),
        ("acosh", 0.999 + 1e-4j, 1, 1.110842616024777747026913),
        ("atan", 1e-4 + 0.999j, 1, 495.3058776932192628020750),
    ],
)
def test_real_parts_that_cancel_in_plain_formulas(name, z, order, want) -> None:
    def real_part(x):
        return getattr(jo, name)(jo.complex(x, np.float32(z.imag))).real

    got = (jax.grad(real_part) if order else real_part)(np.float32(z.real))
    assert abs(float(got) - want) <= (1 + 3 * order) * np.spacing(np.float32(abs(want)))


def test_angle_in_degrees(dtype: np.dtype) -> None:
    z = np.array([1, 1j, complex(-1, 0.0), complex(-1, -0.0)], dtype)
    np.testing.assert_array_equal(jo.angle(z, deg=True), [0, 90, 180, -180])


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", [*HOLOMORPHIC, "abs", "angle", "sign"])
def test_result_does_not_depend_on_neighbours(name: str, dtype: np.dtype) -> None:
    limits = np.finfo(dtype)
    parts = [0.0, -limits.smallest_subnormal, 1e-9, 0.6, -0.8, 1, 95, -720, limits.max, inf, nan]
    values = np.array([complex(x, y) for x in parts for y in parts], dtype)
    rng = np.random.default_rng(0)
    operands = [rng.permutation(values) for _ in range(OPS[name].arity)]
    mixed = np.asarray(getattr(jo, name)(*operands))
    alone = np.asarray(getattr(jo, name)(*(np.repeat(z, 16) for z in operands)))[::16]
    assert_parts(mixed, np.array([alone.real, alone.imag]), np.array(False))


def assert_same_derivatives(ours, theirs, operands: list[np.ndarray]) -> None:
    """Forward, reverse, and forward over reverse."""
    tangents = [np.roll(x, 1) for x in operands]

    def derivatives(function):
        def pulled_back(*operands):
            value, pull_back = jax.vjp(function, *operands)
            cotangent = 0.5 - 1.5j if jnp.iscomplexobj(value) else 0.5
            return pull_back(jnp.full_like(value, cotangent))

        return jax.jvp(function, operands, tangents), jax.jvp(pulled_back, operands, tangents)

    got, want = (jax.tree.leaves(jax.jit(derivatives, static_argnums=0)(f)) for f in (ours, theirs))
    for a, b in zip(got, want, strict=True):
        assert a.dtype == b.dtype
        tolerance = 1000 * jnp.finfo(a.dtype).eps
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", [*HOLOMORPHIC, *PARTS, "sign"])
def test_derivatives_match_jax(name: str, dtype: np.dtype) -> None:
    op = OPS[name]
    operands = draw(op.arity, dtype)
    if name == "acosh":  # In the left half-plane, JAX's derivative has the wrong sign.
        operands = [np.where(z.real < 0, -z, z) for z in operands]
    assert_same_derivatives(op.function, op.reference, operands)


@pytest.mark.parametrize("name", [*PARTS, "complex"])
def test_derivatives_match_jax_on_real_input(name: str) -> None:
    op = OPS[name]
    assert_same_derivatives(op.function, op.reference, draw(op.arity, np.float32))


@pytest.mark.parametrize("name", ["add", "multiply", "divide", "pow"])
def test_derivatives_match_jax_on_mixed_operands(name: str) -> None:
    op, (z,), (x, _) = OPS[name], draw(1, np.complex128), draw(2, np.float64)
    assert_same_derivatives(op.function, op.reference, [z, x])
    assert_same_derivatives(op.function, op.reference, [x, z])


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("source", "target"), [("float32", "complex64"), ("complex128", "complex64"), ("F", "float32")]
)
def test_derivatives_of_casts_match_jax(source: str, target: str) -> None:
    assert_same_derivatives(
        lambda z: jo.astype(z, target), lambda z: jnp.astype(z, target), draw(1, np.dtype(source))
    )


def test_derivatives_of_where_match_jax(dtype: np.dtype) -> None:
    z, w = draw(2, dtype)
    assert_same_derivatives(
        lambda a, b: jo.where(z.real > 0, a, b), lambda a, b: jnp.where(z.real > 0, a, b), [z, w]
    )


def test_derivative_of_abs_at_the_extremes(dtype: np.dtype) -> None:
    limits = np.finfo(dtype)
    sizes = np.array([limits.smallest_subnormal, limits.max / 8])
    z = np.array([0, *from_parts(3 * sizes, 4 * sizes, dtype), complex(1, inf)], dtype)
    want = [0, 0.6 - 0.8j, 0.6 - 0.8j, -1j]
    np.testing.assert_allclose(jax.vmap(jax.grad(jo.abs))(z), want, rtol=4 * limits.eps)
    assert cmath.isfinite(jax.jvp(jax.grad(jo.abs), [z[0]], [z[1]])[1].item())


@pytest.mark.parametrize(
    ("name", "z", "want"),
    [
        ("tanh", 30 + 1j, 4 * cmath.exp(-60 - 2j)),
        ("tan", 1 - 30j, 4 * cmath.exp(-60 - 2j)),
        ("tanh", 2000 + 1j, 0),
        ("expm1", -60 + 1j, cmath.exp(-60 + 1j)),
        ("reciprocal", 2.0**60 * (1 + 1j), 2.0**-121 * 1j),
    ],
)
def test_derivatives_in_the_tails(name: str, z: complex, want: complex, dtype: np.dtype) -> None:
    got = jax.grad(getattr(jo, name), holomorphic=True)(np.array(z, dtype))
    np.testing.assert_allclose(got, want, rtol=8 * np.finfo(dtype).eps)
