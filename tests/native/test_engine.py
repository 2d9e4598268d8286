"""The handler, called directly with programs and layouts that the ops do not produce."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jax_ops import _native
from jax_ops.native import targets
from jax_ops.native.kernels import KERNELS
from jax_ops.native.program import Program
from support.helpers import assert_same_bits

VERSION = _native.ENCODING_VERSION
ADD, EXP, WHERE = (KERNELS[name].code for name in ("add", "exp", "where"))
REFUSED = (jax.errors.JaxRuntimeError, ValueError)
X = np.arange(4, dtype=np.float32)
WHOLE = [0, 1, 0]  # The layout of a vector: axis 0, step 1, start 0.


def call(words, inputs, outputs, **options):
    types = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in outputs]
    with jax.enable_x64():
        function = jax.ffi.ffi_call(targets.ELEMENTWISE, types, **options)
        return [np.asarray(x) for x in function(*inputs, call=np.array(words, np.int64))]


@st.composite
def views(draw, shape, dtype):
    """An array, a layout over it, and the elements that NumPy finds there."""
    rank = draw(st.integers(0, 3))
    axes = [draw(st.integers(-1, rank - 1)) for _ in shape]
    steps = [draw(st.sampled_from([1, 1, 1, 0, -1, 2, -3])) for _ in shape]
    grid = np.indices(shape)
    starts, positions, base_shape = [], [], []
    for axis in range(rank):
        moves = [
            step * index for a, step, index in zip(axes, steps, grid, strict=True) if a == axis
        ]
        position = sum(moves, np.zeros(shape, int))
        starts.append(draw(st.integers(0, 1)) - position.min())
        positions.append(position + starts[-1])
        base_shape.append(positions[-1].max() + 1 + draw(st.integers(0, 1)))
    base = np.random.default_rng(rank).integers(-100, 100, base_shape).astype(dtype)
    layout = [word for pair in zip(axes, steps, strict=True) for word in pair] + starts
    return base, layout, np.broadcast_to(base[tuple(positions)], shape)


SHAPES = st.one_of(
    st.lists(st.integers(1, 7), max_size=4),
    st.sampled_from([[64], [5000], [3, 1100], [700, 3], [2, 128, 5], [130, 1024], [40_000, 3]]),
)


@given(st.data(), SHAPES, st.sampled_from(["int8", "int16", "float32", "float64", "complex128"]))
def test_any_layout_reads_what_numpy_does(data, shape, dtype):
    bases, layouts, seen = zip(*(data.draw(views(shape, dtype)) for _ in range(2)), strict=True)
    program = Program([np.dtype(dtype)] * 2)
    difference = program.apply("subtract", [0, 1], np.dtype(dtype))
    wanted = [np.asarray(seen[0] - seen[1]), seen[1]]
    results = call(program.encode([difference, 1], layouts), bases, wanted)
    for got, want in zip(results, wanted, strict=True):
        assert_same_bits(got, want)


@given(st.data(), st.sampled_from([1, 63, 64, 1025, 70_001]), st.booleans())
def test_any_program_computes_what_numpy_does(data, size, in_place):
    dtype = np.dtype(np.uint32)
    values = list(np.random.default_rng(size).integers(0, 2**32, (2, size), dtype))
    program = Program([dtype] * 2)
    for _ in range(data.draw(st.integers(1, 30))):
        name = data.draw(st.sampled_from(["add", "subtract", "multiply", "bitwise_xor", "maximum"]))
        operands = [data.draw(st.integers(0, len(values) - 1)) for _ in range(2)]
        if program.apply(name, operands, dtype) == len(values):  # Else it was there already.
            values.append(getattr(np, name)(*(values[index] for index in operands)))
    outputs = data.draw(st.lists(st.integers(0, len(values) - 1), min_size=1, max_size=4))
    words = program.encode(outputs, [WHOLE] * 2)
    wanted = [values[index] for index in outputs]
    results = call(words, values[:2], wanted, input_output_aliases={1: 0} if in_place else None)
    for got, want in zip(results, wanted, strict=True):
        assert_same_bits(got, want)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([VERSION + 1, 1, EXP, 0, 1, *WHOLE], "encoded in version 2, .* upgrade jax_ops"),
        ([VERSION, 1, 511, 0, 1, *WHOLE], "op code 511 is unknown"),
        ([VERSION, 1, -1, 0, 1, *WHOLE], "op code -1 is unknown"),
        ([VERSION, 1025], "instruction count 1025 is outside 0 to 1024"),
        ([VERSION, 1, ADD, 0, 1, 1, *WHOLE], "operand 1 is outside 0 to 0"),
        ([VERSION, 1, WHERE, 0, 0, 0, 1, *WHOLE], "where: operand 0 is float32, not bool"),
        ([VERSION, 1, KERNELS["bitwise_not"].code, 0, 1, *WHOLE], "no kernel for float32"),
        ([VERSION, 1, KERNELS["isnan"].code, 0, 1, *WHOLE], "gives bool but its output"),
        ([VERSION, 1, EXP, 0, 2, *WHOLE], "output value 2 is outside"),
        ([VERSION, 0, 0, 1, 1, 0], "array axis 1 is outside -1 to 0"),
        ([VERSION, 0, 0, 0, 2, 0], "4 steps of 2 leave an axis of length 4"),
        ([VERSION, 0, 0, 0, -(2**63), 0], "leave an axis"),
        ([VERSION, 0, 0, 0, 1, 1], "starts at 1 leaves an axis"),
        ([VERSION, 0, 0, 0, -1, 2], "starts at 2 leaves an axis"),
        ([VERSION, 0, 0, -1, 0, 2**63 - 1], "leaves an axis"),
        ([VERSION, 0, 0, 0, 1], "ends before its start"),
        ([VERSION, 0, 0, *WHOLE, 0], "1 words too many"),
    ],
)
def test_a_bad_attribute_is_an_error(words, message):
    with pytest.raises(REFUSED, match=f"jax_ops: .*{message}"):
        call(words, [X], [X])


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        ([X[:3]], [X], "leave an axis of length 3"),
        ([X[:0]], [X], "leave an axis of length 0"),
        ([X], [X, X[:2]], "outputs differ in shape"),
        ([X] * 65, [X], "1 to 64 inputs, not 65"),
        ([X.astype(jnp.int4)], [X], "element type .* is not supported"),
        ([np.ones((1,) * 33, np.float32)], [X], "rank 33 is over the limit"),
    ],
)
def test_buffers_that_do_not_fit_are_an_error(inputs, outputs, message):
    with pytest.raises(REFUSED, match=f"jax_ops: .*{message}"):
        call([VERSION, 0, 0, *WHOLE], inputs, outputs)


def test_an_overwritten_input_must_be_read_in_order():
    with pytest.raises(REFUSED, match="shares a buffer with an output"):
        call([VERSION, 0, 0, 0, -1, 3], [X], [X], input_output_aliases={0: 0})


WORDS = st.integers(-2, 5) | st.integers(0, 511) | st.sampled_from([-(2**63), 2**62, 2**63 - 1])


@given(st.lists(st.tuples(st.integers(0, 15), WORDS), min_size=1, max_size=3))
def test_a_corrupted_call_is_refused_or_stays_within_its_buffers(changes):
    x = np.full((3, 5), 7, np.int32)
    words = [VERSION, 0, 0, 0, 1, 1, 1, 0, 0]
    for index, word in changes:
        words[index % len(words)] = word
    try:
        (got,) = call(words, [x], [x])
    except REFUSED as error:
        message = str(error)
    else:
        assert_same_bits(got, x)
        return
    assert "jax_ops: " in message
