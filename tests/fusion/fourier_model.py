"""The Fourier transforms of docs/signals.md, one float32 operation at a time, in MPFR."""

import gmpy2
import numpy as np
from gmpy2 import fma, mpc, mpfr


def run(function, x, *options):
    with gmpy2.context(gmpy2.ieee(32)):
        return np.array([complex(y) for y in function([mpc(z) for z in x.tolist()], *options)])


def root(k, n):
    quarters = (4 * k + n // 2) // n
    count = mpfr(4 * k - quarters * n)
    with gmpy2.context(precision=200):
        step = gmpy2.const_pi() / (2 * n)
        high = mpfr(step, 24)
        low = mpfr(step - high, 24)
    angle = count * high
    rest = fma(count, low, fma(count, high, -angle))
    cosine, sine = gmpy2.cos(angle), gmpy2.sin(angle)
    z = mpc(fma(-rest, sine, cosine), -fma(rest, cosine, sine))
    for _ in range(quarters):
        z = -times_i(z)
    return z


def times_i(z):
    return mpc(-z.imag, z.real)


def times(z, w):
    return mpc(fma(z.real, w.real, -(z.imag * w.imag)), fma(z.imag, w.real, z.real * w.imag))


def divided(z, n):
    return mpc(z.real / n, z.imag / n)


def plus_scaled(total, z, scale):
    return mpc(fma(z.real, scale, total.real), fma(z.imag, scale, total.imag))


def butterfly(t, roots):
    p = len(t)
    if p == 2:
        return [t[0] + t[1], t[0] - t[1]]
    if p == 4:
        a, b, c, d = t[0] + t[2], t[0] - t[2], t[1] + t[3], t[1] - t[3]
        return [a + c, b - times_i(d), a - c, b + times_i(d)]
    y = [sum((t[r] + t[-r] for r in range(1, p // 2 + 1)), t[0])] * p
    for j in range(1, p // 2 + 1):
        even, odd = t[0], mpc(0)
        for r in range(1, p // 2 + 1):
            even = plus_scaled(even, t[r] + t[-r], roots[j * r % p].real)
            odd = plus_scaled(odd, t[r] - t[-r], roots[j * r % p].imag)
        y[j], y[-j] = even + times_i(odd), even - times_i(odd)
    return y


def by_matrix(x, roots):
    def entry(j):
        by_real = by_imag = mpc(0)
        for r, z in enumerate(x):
            by_real = plus_scaled(by_real, z, roots[j * r % len(x)].real)
            by_imag = plus_scaled(by_imag, z, roots[j * r % len(x)].imag)
        return by_real + times_i(by_imag)

    return list(map(entry, range(len(x))))


def bluestein(x):
    n = len(x)
    length = min(m for odd in (1, 3, 5) for k in range(20) if (m := odd << k) >= 2 * n - 1)
    chirp = [root(j * j % (2 * n), 2 * n) for j in range(n)]
    taps = [z.conjugate() for z in chirp]
    response = forward([*taps, *[mpc(0)] * (length - 2 * n + 1), *taps[:0:-1]])
    spectrum = forward([*map(times, x, chirp), *[mpc(0)] * (length - n)])
    product = [times(z, divided(w, length)) for z, w in zip(spectrum, response, strict=True)]
    return list(map(times, backward(product), chirp))


def forward(x, roots=None):
    n = len(x)
    roots = roots or [root(k, n) for k in range(n)]
    p = next((p for p in (4, 2, 3, 5, 7) if n % p == 0), None)
    if p is None:
        return x if n == 1 else by_matrix(x, roots) if n <= 64 else bluestein(x)
    parts, m, y = [forward(x[r::p], roots[::p]) for r in range(p)], n // p, [None] * n
    for k in range(m):
        terms = [times(parts[r][k], roots[r * k]) if r and m > 1 else parts[r][k] for r in range(p)]
        y[k::m] = butterfly(terms, roots[::m])
    return y


def backward(x, roots=None):
    return [mpc(z.imag, z.real) for z in forward([mpc(z.imag, z.real) for z in x], roots)]


def inverse(x):
    return [divided(z, len(x)) for z in backward(x)]


def from_real(x):
    """For an even length."""
    n, half = len(x), len(x) // 2
    roots = [root(k, n) for k in range(n)]
    packed = forward([mpc(x[j].real, x[j + 1].real) for j in range(0, n, 2)], roots[::2])
    y = []
    for k in range(half + 1):
        a, b = packed[k % half], packed[-k % half].conjugate()
        y.append(divided(a + b - times_i(times(a - b, roots[k])), 2))
    return [mpc(y[0].real), *y[1:-1], mpc(y[-1].real)]


def to_real(x):
    """For an even length."""
    half, n = len(x) - 1, 2 * len(x) - 2
    roots, x = [root(k, n) for k in range(n)], [mpc(x[0].real), *x[1:-1], mpc(x[-1].real)]
    packed = []
    for k in range(half):
        a, b = x[k], x[half - k].conjugate()
        packed.append(a + b + times_i(times(a - b, roots[k].conjugate())))
    return [part / n for z in backward(packed, roots[::2]) for part in (z.real, z.imag)]
