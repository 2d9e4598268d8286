"""The rule of `fft`: inverse, real and many-axis transforms, from the forward complex one."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.fusion.rules import roots
from jax_ops.fusion.rules.butterflies import along, transform
from jax_ops.fusion.rules.roots import Parts
from jax_ops.fusion.rules.rule import Declined, defines
from jax_ops.ops.arithmetic import divide, multiply

# Angles are reduced in integers that must hold 4.5 times a table's length, which is under 3 n.
_LONGEST_WITHOUT_X64 = 1 << 27


@defines("fft")
def _fft(x: Array, *, fft_type: Any, fft_lengths: Sequence[int]) -> Array:
    if any(map(jax.export.is_symbolic_dim, fft_lengths)):
        raise Declined("its order depends on a length, which is symbolic")
    if max(fft_lengths) > _LONGEST_WITHOUT_X64 and jax.dtypes.canonicalize_dtype(int) != np.int64:
        raise Declined(f"a length over {_LONGEST_WITHOUT_X64} needs jax_enable_x64")
    n = int(fft_lengths[-1])
    last, *others = reversed(range(x.ndim - len(fft_lengths), x.ndim))
    if fft_type == lax.FftType.IRFFT:
        if x.shape[-1] != n // 2 + 1:
            raise Declined(f"{n} real results need {n // 2 + 1} frequencies")
        return _to_real(functools.reduce(_inverse, others, x), n)
    if fft_type == lax.FftType.RFFT:
        return functools.reduce(_forward, others, _from_real(x))
    direction = _inverse if fft_type == lax.FftType.IFFT else _forward
    return functools.reduce(direction, [last, *others], x)


def _roots_for(x: Array, n: int) -> Array:
    return roots.all_roots(n, jnp.finfo(x.dtype).dtype)


def _forward(x: Array, axis: int) -> Array:
    return transform(x, axis, _roots_for(x, x.shape[axis]))


def _inverse(x: Array, axis: int) -> Array:
    n = x.shape[axis]
    return _divided(Parts.of(transform(x, axis, _roots_for(x, n), backward=True)), n).joined()


def _divided(z: Parts, n: int) -> Parts:
    if n & (n - 1) == 0:  # The reciprocal is exact, and a product is faster.
        return z.map(lambda part: multiply(part, np.array(1 / n, part.dtype)))
    return z.map(lambda part: divide(part, np.array(n, part.dtype)))


def _with_real_ends(z: Parts, frequencies: Array, n: int) -> Parts:
    """A real signal's spectrum is real at the frequency 0, and at n / 2 if that is one."""
    is_end = jnp.broadcast_to((frequencies == 0) | (2 * frequencies == n), z.imag.shape)
    return Parts(z.real, lax.select(is_end, lax.full_like(z.imag, 0), z.imag))


def _from_real(x: Array) -> Array:
    """An even length takes its even and odd elements as the parts of half as many."""
    n, last = x.shape[-1], x.ndim - 1
    frequencies = jnp.arange(n // 2 + 1)
    if n % 2:
        spectrum = _forward(Parts(x, lax.full_like(x, 0)).joined(), last)[..., : n // 2 + 1]
        return _with_real_ends(Parts.of(spectrum), frequencies, n).joined()
    table = _roots_for(x, n)
    packed = transform(Parts(x[..., ::2], x[..., 1::2]).joined(), last, table[::2])
    packed = lax.concatenate([packed, packed[..., :1]], last)
    z, mirrored = Parts.of(packed), Parts.of(lax.rev(packed, [last])).conjugate()
    twiddles = Parts.of(along(table[: n // 2 + 1], last, x.ndim))
    doubled = z.plus(mirrored).minus_i_times(z.minus(mirrored).times(twiddles))
    return _with_real_ends(_divided(doubled, 2), frequencies, n).joined()


def _to_real(x: Array, n: int) -> Array:
    """Undoes `_from_real`."""
    last, half = x.ndim - 1, n // 2
    if n % 2:
        z = _with_real_ends(Parts.of(x), jnp.arange(half + 1), n)
        upper = z.map(lambda part: lax.rev(part[..., 1:], [last])).conjugate()
        return Parts.of(_inverse(roots.concatenate([z, upper], last), last)).real
    table, frequencies = _roots_for(x, n), jnp.arange(half)
    z, mirrored = (
        _with_real_ends(Parts.of(y), frequencies, n)
        for y in (x[..., :half], lax.rev(x[..., 1:], [last]))
    )
    mirrored = mirrored.conjugate()
    twiddles = Parts.of(along(table[:half], last, x.ndim)).conjugate()
    packed = z.plus(mirrored).plus_i_times(z.minus(mirrored).times(twiddles)).joined()
    pairs = _divided(Parts.of(transform(packed, last, table[::2], backward=True)), n)
    return jnp.stack(pairs, -1).reshape((*x.shape[:-1], n))
