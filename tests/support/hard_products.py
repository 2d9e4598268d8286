"""Factors that send an exact product down each of its paths, and what it should give."""

import ml_dtypes
import numpy as np

from jax_ops.checks import samples
from jax_ops.checks.accuracy import exact_products
from jax_ops.checks.accuracy.formats import ignoring_float_errors
from jax_ops.core import dtypes


def _scaled(x, exponents):
    return np.ldexp(x, exponents)


def _normal(rng, shape, info):
    return rng.standard_normal(shape)


def _sparse(rng, shape, info):
    return rng.standard_normal(shape) * (rng.random(shape) < 0.03)


def _small_integers(rng, shape, info):
    return rng.integers(-2, 3, shape).astype(float)


def _ties(rng, shape, info):
    """Powers of two that are one precision apart, and a few that are far smaller."""
    exponents = rng.choice([0, 0, -info.nmant - 1, -3 * info.nmant], shape)
    return _scaled(rng.choice([-1.0, 1.0], shape), exponents) * (rng.random(shape) < 0.1)


def _any_size(rng, shape, info):
    exponents = rng.integers(info.minexp - info.nmant, info.maxexp, shape)
    return _scaled(rng.uniform(-0.8, 0.8, shape), exponents)


def _near_underflow(rng, shape, info):
    return _scaled(rng.standard_normal(shape), (info.minexp - info.nmant + 2) // 2)


def _near_overflow(rng, shape, info):
    return _scaled(rng.standard_normal(shape), info.maxexp // 2 - 2)


def _special(rng, shape, info):
    values = samples.special_values(info.dtype).astype(float)
    is_special = rng.random(shape) < 2 / max(shape[-2:])
    return np.where(is_special, rng.choice(values, shape), _small_integers(rng, shape, info))


_DRAWS = {
    "normal": _normal,
    "sparse": _sparse,
    "integers": _small_integers,
    "ties": _ties,
    "any size": _any_size,
    "near underflow": _near_underflow,
    "near overflow": _near_overflow,
    "special": _special,
}
SORTS = [*_DRAWS, "cancelling", "cancelling any size", "nearly cancelling"]


@ignoring_float_errors()
def draw(sort, dtype, shape, rng):
    dtype, info = np.dtype(dtype), ml_dtypes.finfo(dtype)
    x = _DRAWS[sort](rng, shape, info).astype(dtype)
    if dtype in dtypes.COMPLEX:
        x.imag = _DRAWS[sort](rng, shape, info)
    return x


def factors(sort, dtype, a_shape, b_shape, seed=0):
    rng = np.random.default_rng(seed)
    own = sort if sort in _DRAWS else "any size" if sort.endswith("any size") else "normal"
    a, b = (draw(own, dtype, shape, rng) for shape in (a_shape, b_shape))
    if sort not in _DRAWS:
        half = a_shape[-1] // 2
        a[..., half : 2 * half] = -a[..., :half][..., ::-1]
        b[..., half : 2 * half, :] = b[..., :half, :][..., ::-1, :]
        a[..., 2 * half :] = 0
    if sort == "nearly cancelling" and a_shape[-1] > 1:
        b[..., 0, :] = draw("normal", dtype, b[..., 0, :].shape, rng)
        a[..., 0] = a[..., 2 * half - 1] = np.array(2.0**-40).astype(dtype)
    return a, b


def expected(a, b, *addend, dtype=None, **scales):
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    exact = exact_products.gemm(a, b, *addend, **scales)
    return exact_products.rounded(exact, np.dtype(dtype or a.dtype)).reshape(shape)
