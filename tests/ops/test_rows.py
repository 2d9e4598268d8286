"""The row functions: their bounds and edge values, and bits that depend on the elements alone."""

import dataclasses
import functools
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jax_ops as jo
from jax_ops.checks.accuracy import arrays
from jax_ops.checks.accuracy.formats import format_of
from jax_ops.checks.accuracy.sums import ulp_of
from jax_ops.checks.entries.rows import ENTRIES
from jax_ops.core import dtypes
from jax_ops.primitives.rows import ROW_KINDS
from jax_ops.primitives.rows_calls import FUNCTIONS, Mode, Role
from support.helpers import FULL, assert_same_bits
from support.row_functions import assert_all_same_bits, everything, operands

pytestmark = pytest.mark.usefixtures("x64")

run = jax.jit(everything, static_argnames=["axis", "names", "library"])
INF, NAN = np.inf, np.nan


@pytest.mark.parametrize("dtype", dtypes.FLOATS if FULL else [dtypes.FLOAT64], ids=str)
@pytest.mark.parametrize("entry", ENTRIES, ids=str)
def test_values_and_derivatives_keep_their_bounds(entry, dtype):
    """The test of every entry has the values in float32."""
    for measured in (entry, *entry.derivatives):
        trials = list(measured.measured(dtype, 1000 if FULL else 100))
        for trial in trials if FULL else trials[2:3]:
            assert arrays.worst_error(measured, trial) <= arrays.bound_of(measured, dtype)


def test_the_oracle_of_derivatives_catches_jax():
    """Its gradient for a confident class is 0."""
    (entry,) = (entry for entry in ENTRIES if entry.name == "log_softmax")
    stock = dataclasses.replace(entry.op, function=jax.nn.log_softmax)
    cotangent = dataclasses.replace(entry.derivatives[1], op=stock)
    assert arrays.worst_error(cotangent, next(cotangent.measured(dtypes.FLOAT32, 300))) > 1e5


NEAR_2000 = [2000.25, 2000.5, 1999.75, 2001.0, 2000.125, 1999.5, 2000.375, 2000.0]

# From public reports: the function, its row and dtype, the element of its result, whether to take
# the derivative in the first element, and the right value.
REPORTED = [
    ("standardize", NEAR_2000, "f4", 3, False, "1.876338339844345949717965"),
    (
        "standardize",
        [100.1, 100.3, 99.8, 100.6, 100, 99.7],
        "f4",
        3,
        False,
        "1.70898630262933006567",
    ),
    ("vector_norm", [3e-25, 4e-25, 1e-25], "f4", (), False, "5.099019613235179702299025e-25"),
    ("vector_norm", [3e-25, 4e-25], "f4", (), True, "0.6"),
    ("vector_norm", [3e20, 4e20], "f4", (), True, "0.6"),
    ("log_softmax", [20, 0, -1, 0.5], "f4", 0, False, "-6.217677465395063153998000e-9"),
    ("log_softmax", [12, 0, -1, 0.5], "f4", 0, True, "0.00001853429183259922140749529"),
    ("log_softmax", [40, 0, -1, 0.5], "f8", 0, False, "-1.281558847079522290191158e-17"),
    ("logsumexp", [0, -12, -13], "f4", (), False, "0.000008404506442346051085842134"),
    ("logsumexp", [0, -20, -21], "f4", (), False, "2.819409661255213078035216e-9"),
    ("softmax", [14, 0, -1, 0.5], "f4", 0, True, "0.000002508377541994778085790022"),
]


@pytest.mark.parametrize(("name", "row", "dtype", "index", "is_slope", "digits"), REPORTED)
def test_reported_cases(name, row, dtype, index, is_slope, digits):
    def function(x):
        return getattr(jo, name)(x)[index]

    with jax.enable_x64(dtype == "f8"):
        got = jax.jit(lambda x: jax.grad(function)(x)[0] if is_slope else function(x))(
            np.array(row, dtype)
        )
    exact = Fraction(digits)
    assert abs(Fraction(float(got)) - exact) <= ulp_of(exact, format_of(np.dtype(dtype)))


# Rows that get a lane each, a vector each, several tiles, and several threads.
SHAPES = [(70, 5), (40, 100), (20, 9000), (3, 70_001)]


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [(dtype, shape) for dtype in ("f4", "f8", jnp.bfloat16) for shape in SHAPES]
    if FULL
    else list(zip(["f4", jnp.bfloat16, "f8", "f4"], SHAPES, strict=True)),
)
def test_no_order_layout_or_padding_changes_a_bit(dtype, shape):
    x, direction = operands(dtype, *shape)
    names = FUNCTIONS if FULL else FUNCTIONS[SHAPES.index(shape) % 3 :: 3]
    wanted, length = run(x, direction, names=names), shape[1]

    # A masked element's own cotangent counts in `standardize`, so the padding has none.
    order = np.random.default_rng(0).permutation(length + 67)
    garbage = np.resize(np.array([NAN, INF, 1e4, -INF, 0], x.dtype), (shape[0], 67))
    padded = np.hstack([x, garbage])[:, order]
    padded_direction = np.pad(direction, [(0, 0), (0, 67)])[:, order]
    back = np.argsort(order)[:length]
    got = run(padded, padded_direction, order < length, names=names)
    assert_all_same_bits(got, wanted, lambda y: y[:, back] if y.shape[1] > 1 else y)
    assert_all_same_bits(run(x.T, direction.T, axis=0, names=names), wanted, np.transpose)


def test_minus_infinity_pads_a_softmax_as_a_mask_does():
    x, direction = operands("f8", 20, 9)
    live, names = np.arange(9) % 3 != 1, ("softmax", "logsumexp")
    got = run(np.where(live, x, -INF), direction, names=names)
    for own, want in zip(
        *map(jax.tree.leaves, (got, run(x, direction, live, names=names))), strict=True
    ):
        np.testing.assert_array_equal(own, want)


def test_terms_that_tie_on_the_grid_of_the_sums_have_no_order():
    """The mean is the sum of the tiny terms, which shows in the gradient at 0."""
    rng = np.random.default_rng(0)
    row = np.array([0, 0.5, -0.5, *(2 * rng.integers(0, 9, 40) + 1) * 2.0**-92])
    rows = np.stack([[0, *rng.permutation(row[1:])] for _ in range(50)])
    gradients = jax.jit(jax.vmap(jax.grad(jo.var)))(rows)[:, 0]
    assert gradients[0] != 0
    assert len(set(gradients.tolist())) == 1


def test_results_that_a_plain_sum_leaves_in_doubt():
    """(1 + 2^-12)^2 is halfway between two float32, and the tiny element decides."""
    rows = np.array([[2 + 2**-11, 0], [2 + 2**-11, -(2**-60)], [2 + 2**-11, 2**-60]], "f4")
    assert_same_bits(jo.var(rows, 1)[0], np.float32(1 + 2**-11))
    assert_same_bits(jo.var(rows, 1), jo.var(rows.astype("f8"), 1).astype("f4"))
    offset = np.resize(np.array([2**23, 2**23 + 1], "f4"), 100_000)
    assert (jo.var(offset), jo.std(offset)) == (0.25, 0.5)


@pytest.mark.parametrize(
    ("name", "dtype"), [("var", "f4"), ("std", "f4"), ("vector_norm", "f4"), ("vector_norm", "f8")]
)
def test_the_shortcut_gives_the_bits_of_the_passes(name, dtype):
    """A stage takes no shortcut. A row in doubt takes its neighbours with it, so each is alone."""
    kind, x = ROW_KINDS[name, Mode.VALUE], operands(dtype, 3000 if FULL else 300, 9)[0]

    def both(row):
        given = {Role.INPUT: row}
        first = kind.apply_to(given, (0,), 0)
        second = kind.apply_to(given | {Role.TOTALS: first}, (0,), 1)
        staged = kind.apply_to(given | {Role.TOTALS: jnp.append(first, second)}, (0,), 2)
        return kind.apply_to(given, (0,)), staged

    assert_same_bits(*jax.lax.map(both, x))


def test_small_terms_of_a_long_row_are_not_lost():
    row = np.full(1 << 20, -45.0)
    row[:2] = 0
    np.testing.assert_allclose(jo.logsumexp(row) - np.log(2), 2**19 * np.exp(-45), rtol=0.01)


@pytest.mark.parametrize("axis", [None, (0, 2), (), -2] if FULL else [(0, 2), ()])
def test_views_and_several_axes(axis):
    base, direction = (x.reshape(6, 7, 10)[::-1] for x in operands("f4", 42, 10))
    where = np.arange(3 * 5).reshape(3, 1, 5) % 4 != 0

    def values(x):
        return [getattr(jo, name)(x, axis=axis, where=where) for name in FUNCTIONS]

    def of_view(base):
        return jax.jvp(values, *[[jo.view(x)[::-2, 1:, :5]] for x in (base, direction)])

    copies = [[x[::-2, 1:, :5]] for x in (base, direction)]
    got, wanted = jax.jit(of_view)(base), jax.jit(functools.partial(jax.jvp, values))(*copies)
    jax.tree.map(assert_same_bits, got, wanted)
    for name, value in zip(FUNCTIONS, got[0], strict=True):
        twin = functools.partial(getattr(jo.reference, name), axis=axis, where=where)
        assert value.shape == jax.eval_shape(twin, *copies[0]).shape


@pytest.mark.parametrize("dtype", ["f4", "f8"] if FULL else ["f4"])
def test_edge_values_are_those_of_jax(dtype):
    numbers = [-INF, INF, NAN, 0.0, 1.5]
    rows = np.stack(np.meshgrid(numbers, numbers, [-INF, 1.5]), -1).reshape(-1, 3).astype(dtype)
    masks = np.array([[1, 1, 1], [1, 1, 0], [0, 1, 1], [1, 0, 0], [0, 0, 0]], bool)
    x, where = np.tile(rows, (len(masks), 1)), np.repeat(masks, len(rows), 0)

    @functools.partial(jax.jit, static_argnums=0)
    def values(library, x, where):
        found = {name: getattr(library, name)(x, axis=1, where=where) for name in FUNCTIONS}
        found["unbiased"] = library.var(x, axis=1, ddof=1, where=where)
        return found | {
            f"empty {name}": getattr(library, name)(x[:, :0], axis=1) for name in FUNCTIONS
        }

    got, wanted = values(jo, x, where), values(jo.reference, x, where)
    for name, value in got.items():
        np.testing.assert_allclose(value, wanted[name], 1e-6, err_msg=name, strict=True)
        is_zero = np.asarray(value) == 0
        assert (np.signbit(value) == np.signbit(wanted[name]))[is_zero].all(), name


def test_masked_elements_get_no_gradient_even_if_the_whole_row_is_masked():
    x = np.array([[1, NAN, 3, -INF], [NAN, 2, INF, 4]], "f4")
    where = np.array([[1, 0, 1, 0], [0, 0, 0, 0]], bool)
    names = tuple(name for name in FUNCTIONS if name != "standardize")
    for name, (_, _, gradient) in run(x, np.ones_like(x), where, names=names).items():
        assert np.isfinite(gradient).all(), name
        assert not gradient[~where].any(), name


def test_result_dtypes():
    for name in FUNCTIONS:
        for dtype, wanted in (("f2", "f2"), ("?", "f4"), ("i4", "f4"), ("u8", "f8")):
            assert jax.eval_shape(getattr(jo, name), np.ones(3, dtype)).dtype == wanted, name
    assert jo.var(np.array([1, 2, 3, 4], "i4")) == 1.25
    assert jo.standardize(np.ones(3, "f2"), epsilon=np.float32(1)).dtype == np.float32


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: jo.softmax(x * 1j), TypeError, "softmax: does not accept complex"),
        (lambda x: jo.softmax([1.0]), TypeError, "softmax: needs arrays"),
        (lambda x: jo.log_softmax(x, 2), ValueError, "log_softmax: axis 2 is out of bounds"),
        (lambda x: jo.var(x, (0, -2)), ValueError, "var: axes .* name an axis twice"),
        (lambda x: jo.std(x, 0.5), TypeError, "std: axis must be a constant integer"),
        (lambda x: jo.logsumexp(x, where=x), TypeError, "logsumexp: where must be bools"),
        (lambda x: jo.vector_norm(x, where=x.T > 0), ValueError, "vector_norm: where of shape"),
        (lambda x: jo.standardize(x, epsilon=x), ValueError, "standardize: epsilon of shape"),
        (lambda x: jo.var(x, ddof=None), TypeError, "var: ddof must be a number"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=f"jax_ops.{message}"):
        call(np.ones((2, 3)))
