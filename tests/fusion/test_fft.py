"""Fourier transforms in strict mode."""

import functools

import gmpy2
import jax
import jax.numpy as jnp
import jax.scipy.fft
import jax.scipy.signal
import numpy as np
import pytest
import scipy.fft
from jax import lax

import fourier_model
import jax_ops as jo
from jax_ops.fusion.rules import butterflies, roots
from signal_checks import (
    MESH_KINDS,
    assert_runs_in_our_cuda_kernels,
    assert_stays_sharded,
    lowered_text,
    normwise_error,
    seeds,
    strict,
    with_cotangents,
)
from support.helpers import FULL, assert_same_bits
from support.meshes import make_mesh, put, telling

KINDS = ["FFT", "IFFT", "RFFT", "IRFFT"]


def noise(rng, shape, dtype):
    x = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    return (x if np.issubdtype(dtype, np.complexfloating) else x.real).astype(dtype)


def operand_for(rng, kind, batch, lengths, dtype):
    last = lengths[-1] // 2 + 1 if kind == "IRFFT" else lengths[-1]
    shape = (*batch, *lengths[:-1], last)
    return noise(rng, shape, np.finfo(dtype).dtype if kind == "RFFT" else dtype)


def assert_close_to_jit(function, *args):
    got, want = strict(function)(*args), jax.jit(function)(*args)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert jax.typeof(ours) == jax.typeof(theirs)
        assert normwise_error(ours, np.asarray(theirs)) < 10 * np.finfo(ours.dtype).eps


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", seeds(8, 160))
@pytest.mark.usefixtures("x64")
def test_any_kind_rank_and_length(seed):
    rng = np.random.default_rng(seed)
    kind, dtype = KINDS[seed % 4], (np.complex64, np.complex128)[seed // 4 % 2]
    rank = rng.choice([1, 1, 2, 3])
    lengths = tuple(rng.integers(1, [200, 24, 7][rank - 1], rank).tolist())
    x = operand_for(rng, kind, rng.integers(1, 30, rng.integers(3)), lengths, dtype)
    function = functools.partial(lax.fft, fft_type=kind, fft_lengths=lengths)
    assert_close_to_jit(with_cotangents(function) if seed % 3 == 2 else function, x)


@pytest.mark.parametrize("kind", KINDS)
def test_the_shortest_lengths(kind):
    lengths = (1, 2, 3)
    xs = [operand_for(np.random.default_rng(n), kind, (2,), (n,), np.complex64) for n in lengths]
    assert_close_to_jit(
        lambda xs: [lax.fft(x, kind, (n,)) for x, n in zip(xs, lengths, strict=True)], xs
    )


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("kind", "n", "model"),
    [
        ("FFT", 7 * 5 * 3 * 2 * 4, fourier_model.forward),
        ("IFFT", 67 * 2, fourier_model.inverse),
        ("RFFT", 11 * 8, fourier_model.from_real),
        ("IRFFT", 3 * 32, fourier_model.to_real),
    ],
)
def test_the_documented_order_with_or_without_x64(kind, n, model):
    x = operand_for(np.random.default_rng(0), kind, (), (n,), np.complex64)
    with jax.enable_x64(kind in ("IFFT", "RFFT")):
        got = strict(lambda x: lax.fft(x, kind, (n,)))(x)
    np.testing.assert_array_equal(got, fourier_model.run(model, x))


def test_a_batch_changes_no_bit():
    x = noise(np.random.default_rng(0), (40, 32), np.complex64)
    rows = np.stack([strict(jnp.fft.fft)(row) for row in x])
    assert_same_bits(strict(jnp.fft.fft)(x), rows)
    assert_same_bits(strict(jax.vmap(jnp.fft.fft, 1))(x.T), rows)


@pytest.mark.parametrize("n", [6, 5])
def test_the_imaginary_parts_that_a_real_signal_lacks(n):
    x = operand_for(np.random.default_rng(0), "IRFFT", (), (n,), np.complex64)
    spoiled, ends = x.copy(), [0, -1] if n % 2 == 0 else [0]
    spoiled.imag[ends] = np.nan

    @strict
    def round_trip(x):
        signal = jnp.fft.irfft(x, n)
        return signal, jnp.fft.rfft(signal)

    signal, spectrum = round_trip(spoiled)
    assert_same_bits(signal, round_trip(x)[0])
    assert_same_bits(np.asarray(spectrum).imag[ends], np.zeros(len(ends), np.float32))


def hard_signals(rng, n):
    """Noise; a tone, which leaves all but one result near 0; an offset; an impulse; many sizes."""
    x = noise(rng, n, complex)
    tone = np.exp(2j * np.pi * (n // 3) * np.arange(n) / n)
    return np.stack([x, tone, 1e4 + x, np.arange(n) == n // 3, x * 10.0 ** rng.uniform(-12, 12, n)])


@pytest.mark.parametrize(
    ("kind", "n", "dtype"),
    [
        (kind, n, dtype)
        for kind in KINDS
        for n in (61, 67, 1009, 3**7, 5**2 * 7**3, 2 * 11 * 13, 1 << 16)
        for dtype in (np.complex64, np.complex128)
    ]
    if FULL
    else [("FFT", 1009, np.complex64), ("IRFFT", 1 << 12, np.complex128)],
)
@pytest.mark.usefixtures("x64")
def test_the_worst_error_is_within_four_times_xlas(kind, n, dtype):
    if dtype == np.complex128 and np.finfo(np.longdouble).nmant < 63:
        pytest.skip("the oracle needs a long double that is longer than a double")
    x = hard_signals(np.random.default_rng(n), n).astype(dtype)
    x = x.real if kind == "RFFT" else x[:, : n // 2 + 1] if kind == "IRFFT" else x
    exact = getattr(scipy.fft, kind.lower())(x.astype(np.promote_types(x.dtype, np.longdouble)), n)
    function = functools.partial(lax.fft, fft_type=kind, fft_lengths=(n,))
    ours, xlas = (
        max(map(normwise_error, np.asarray(wrap(function)(x)), exact)) for wrap in (strict, jax.jit)
    )
    assert ours <= 4 * xlas


@pytest.mark.parametrize("n", [1000, 3 * 2**27 - 1])
def test_roots_are_within_an_ulp_of_one_even_where_float32_cannot_count(n):
    k = np.random.default_rng(0).integers(0, n, 300, np.int32)
    got = jax.jit(lambda k: roots.roots_at(k, n, np.float32).joined())(k)
    with gmpy2.context(precision=80):
        exact = np.array([complex(gmpy2.root_of_unity(n, int(j))) for j in k]).conj()
    assert abs((np.asarray(got) - exact).view(float)).max() <= 2**-24


def test_the_chirp_of_a_long_signal_does_not_overflow():
    n = 1_000_003
    got = jax.jit(lambda: butterflies._squares(n, 2 * n))()
    np.testing.assert_array_equal(got, np.arange(n, dtype=np.int64) ** 2 % (2 * n))


def test_an_empty_batch():
    assert strict(jnp.fft.rfft)(np.ones((0, 8), np.float32)).shape == (0, 5)


def test_what_is_refused():
    huge = jax.ShapeDtypeStruct((1 << 28,), np.complex64)
    with pytest.raises(NotImplementedError, match="needs jax_enable_x64"):
        lowered_text(jnp.fft.fft, huge)
    with pytest.raises(NotImplementedError, match="8 real results need 5 frequencies"):
        lowered_text(lambda x: lax.fft(x, "IRFFT", (8,)), np.ones(2, np.complex64))


def test_the_program_grows_with_the_logarithm_of_the_length():
    short, long = (
        len(lowered_text(jnp.fft.fft, jax.ShapeDtypeStruct((n,), np.complex64)))
        for n in (1 << 8, 1 << 24)
    )
    assert long < 4 * short


def low_pass(x):
    return jnp.fft.irfft2(jnp.fft.rfft2(x)[..., :2], x.shape[-2:])


@pytest.mark.parametrize("kind", MESH_KINDS)
def test_a_sharded_batch_stays_local(kind):
    assert_stays_sharded(kind, low_pass, telling((8, 11, 8)))


def test_inside_shard_map():
    x, mesh, spec = telling((8, 8)), make_mesh("auto"), jax.P(("x", "y"))
    mapped = jax.shard_map(jnp.fft.rfft, mesh=mesh, in_specs=spec, out_specs=spec)
    assert_same_bits(strict(mapped)(put(x, mesh, *spec)), strict(jnp.fft.rfft)(x))


def test_a_symbolic_batch():
    x, function = telling((3, 8)), strict(jnp.fft.rfft)
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 8"), np.float32)
    exported = jax.export.export(jax.jit(function), disabled_checks=jo.export_checks())(rows)
    assert_same_bits(exported.call(x), function(x))


def test_lowering_for_cuda():
    assert_runs_in_our_cuda_kernels(low_pass, telling((11, 8)))


LIBRARY = {
    "fftconvolve": lambda x: jax.scipy.signal.fftconvolve(x, x[:3, :2], "same"),
    "dct": lambda x: jax.scipy.fft.dct(x, norm="ortho"),
    "convolve2d": lambda x: jax.scipy.signal.convolve2d(x, x[:3, :2], "same"),
    "correlate": lambda x: jax.scipy.signal.correlate(x[0], x[1, :4]),
    "istft": lambda x: jax.scipy.signal.istft(jax.scipy.signal.stft(x.ravel(), nperseg=8)[2])[1],
    "welch": lambda x: jax.scipy.signal.welch(x.ravel(), nperseg=8, detrend="linear")[1],
    "idctn": jax.scipy.fft.idctn,
    "hfft": jnp.fft.hfft,
    "resize": lambda x: jax.image.resize(x, (9, 5), "lanczos3"),
    "patches": lambda x: lax.conv_general_dilated_patches(x[None], (3,), (2,), "SAME"),
    "conv_transpose": lambda x: lax.conv_transpose(x[None], x.T[None, :, :2], (2,), "SAME"),
}


@pytest.mark.parametrize("name", list(LIBRARY) if FULL else ["dct"])
def test_jaxs_own_signal_processing(name):
    assert_close_to_jit(LIBRARY[name], noise(np.random.default_rng(0), (6, 8), np.float32))
