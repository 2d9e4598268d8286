"""The discrete Fourier transform along one axis, in the order of docs/signals.md."""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules import roots
from jax_ops.fusion.rules.roots import Parts
from jax_ops.ops.arithmetic import divide, multiply
from jax_ops.ops.products import matmul

_ODD_RADICES = (7, 5, 3)

# A factor with none of the radices is one product with a matrix up to here, and then a convolution.
_LONGEST_MATRIX = 64

# Many rows this short are transposed first, to make the inner axis long. No bit depends on it.
_LONGEST_SHORT_ROW = 256


def factors(n: int) -> tuple[int, list[int]]:
    """The factor of n that no radix divides; and the radices, in the order of their stages."""
    radices = []
    for radix in _ODD_RADICES:
        while n % radix == 0:
            radices.append(radix)
            n //= radix
    twos = (n & -n).bit_length() - 1
    return n >> twos, radices + [2] * (twos % 2) + [4] * (twos // 2)


def transform(x: Array, axis: int, table: Array, *, backward: bool = False) -> Array:
    """`table` holds all the roots of unity for the length of this axis. Nothing is scaled.

    This is Stockham's arrangement of a decimation in time. Between stages the axis is two: the
    frequencies so far, and the subsequences that have been transformed. The first grows as the
    second shrinks, and they change places halfway, so that the inner one is always long.
    """
    shape, n = x.shape, x.shape[axis]
    is_last = axis == x.ndim - 1
    if is_last and n <= _LONGEST_SHORT_ROW and axis > 0 and n < jaxprs.size_of(shape[-2:-1]):
        turned = transform(jnp.swapaxes(x, -1, -2), axis - 1, table, backward=backward)
        return jnp.swapaxes(turned, -1, -2)

    length, radices = factors(n)
    x = x.reshape((*shape[:axis], length, n // length, *shape[axis + 1 :]))
    if length > 1:
        x = _swapped(x) if backward else x
        if length > _LONGEST_MATRIX:
            x = jnp.swapaxes(_bluestein(jnp.swapaxes(x, axis, -1)), axis, -1)
        else:
            x = jnp.swapaxes(_by_matrix(jnp.swapaxes(x, axis, -1), table[:: n // length]), axis, -1)
        x = _swapped(x) if backward else x

    frequencies, subsequences = axis, axis + 1
    for radix in radices:
        if is_last and frequencies == axis and length * length * radix >= n:
            x = jnp.swapaxes(x, axis, axis + 1)
            frequencies, subsequences = subsequences, frequencies
        x = _stage(x, radix, frequencies, subsequences, table, backward)
        length *= radix
    return x.reshape(shape)


def _swapped(z: Array) -> Array:
    """Exchanging the parts, before a transform and after it, reverses its direction."""
    return Parts.of(z).swapped().joined()


def _stage(
    x: Array, radix: int, frequencies: int, subsequences: int, table: Array, backward: bool
) -> Array:
    """Joins each `radix` subsequences into one, in one region."""
    length, count = x.shape[frequencies], x.shape[subsequences] // radix
    terms = []
    for r, piece in enumerate(jnp.split(x, radix, subsequences)):
        term = Parts.of(piece).swapped() if backward else Parts.of(piece)
        if r > 0 and length > 1:
            twiddles = table[: length * r * count : r * count]
            term = term.times(Parts.of(along(twiddles, frequencies, x.ndim)))
        terms.append(term)
    if radix == 2:
        results = [terms[0].plus(terms[1]), terms[0].minus(terms[1])]
    elif radix == 4:
        results = _butterfly_of_four(*terms)
    else:
        results = _odd_butterfly(terms, Parts.of(table[:: length * count]))
    return roots.concatenate([y.swapped() if backward else y for y in results], frequencies)


def along(vector: Array, axis: int, rank: int) -> Array:
    return lax.expand_dims(vector, [other for other in range(rank) if other != axis])


def _butterfly_of_four(a: Parts, b: Parts, c: Parts, d: Parts) -> list[Parts]:
    even_sum, even_difference = a.plus(c), a.minus(c)
    odd_sum, odd_difference = b.plus(d), b.minus(d)
    return [
        even_sum.plus(odd_sum),
        even_difference.minus_i_times(odd_difference),
        even_sum.minus(odd_sum),
        even_difference.plus_i_times(odd_difference),
    ]


def _odd_butterfly(terms: Sequence[Parts], table: Parts) -> list[Parts]:
    """Terms r and -r share a cosine, and have opposite sines. So do results j and -j."""
    radix = len(terms)
    pairs = range(1, radix // 2 + 1)
    sums = {r: terms[r].plus(terms[-r]) for r in pairs}
    differences = {r: terms[r].minus(terms[-r]) for r in pairs}
    results = [functools.reduce(Parts.plus, sums.values(), terms[0])] * radix
    for j in pairs:
        even = terms[0]
        odd = differences[1].map(functools.partial(multiply, table.imag[j]))
        for r in pairs:
            even = even.plus_scaled(sums[r], table.real[j * r % radix])
            if r > 1:
                odd = odd.plus_scaled(differences[r], table.imag[j * r % radix])
        results[j], results[-j] = even.plus_i_times(odd), even.minus_i_times(odd)
    return results


def _by_matrix(x: Array, table: Array) -> Array:
    """Along the last axis."""
    j = jnp.arange(len(table))
    exponents = lax.rem(j[:, None] * j, np.array(len(table), j.dtype))
    return matmul(x, jnp.take(table, exponents, mode="clip"))


def _bluestein(x: Array) -> Array:
    """Along the last axis. As 2 j k = j^2 + k^2 - (k - j)^2, it is a convolution with a chirp."""
    n, last, dtype = x.shape[-1], x.ndim - 1, jnp.finfo(x.dtype).dtype
    padded_length = min(odd << ((2 * n - 2) // odd).bit_length() for odd in (1, 3, 5))
    table = roots.all_roots(padded_length, dtype)
    chirp = roots.roots_at(_squares(n, 2 * n), 2 * n, dtype)

    taps, gap = chirp.conjugate().joined(), jnp.zeros(padded_length - 2 * n + 1, x.dtype)
    response = Parts.of(transform(lax.concatenate([taps, gap, taps[:0:-1]], 0), 0, table))
    response = response.map(lambda part: divide(part, np.array(padded_length, dtype)))

    def scaled(z: Array, factor: Parts) -> Array:
        return Parts.of(z).times(factor.map(lambda part: along(part, last, z.ndim))).joined()

    edges = [(0, 0, 0)] * last + [(0, padded_length - n, 0)]
    spectrum = transform(lax.pad(scaled(x, chirp), np.zeros((), x.dtype), edges), last, table)
    return scaled(transform(scaled(spectrum, response), last, table, backward=True)[..., :n], chirp)


def _squares(count: int, modulus: int) -> Array:
    """j^2 modulo the modulus, for each j below the count. It takes j a few bits at a time."""
    j = jnp.arange(count)
    width = max(1, jnp.iinfo(j.dtype).bits - 2 - modulus.bit_length())
    total = jnp.zeros_like(j)
    for shift in reversed(range(0, count.bit_length(), width)):
        digit = (j >> shift) & ((1 << width) - 1)
        total = lax.rem((total << width) + digit * j, np.array(modulus, j.dtype))
    return total
