"""Constants of the modified Bessel functions of any real order."""

from collections import defaultdict
from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr, mpq

import emit
from minimax import fit

DEBYE_TERMS = 17


def debye_polynomials() -> Iterator[dict[int, mpq]]:
    """Each u_k(p), as its coefficient for each power of p. By DLMF 10.41.9, u_(k+1) is
    p^2 (1 - p^2) u_k' / 2, plus the integral of (1 - 5 p^2) u_k / 8."""
    u = {0: mpq(1)}
    for _ in range(DEBYE_TERMS):
        yield u
        following: dict[int, mpq] = defaultdict(mpq)
        for power, c in u.items():
            following[power + 1] += c * (mpq(power, 2) + mpq(1, 8 * (power + 1)))
            following[power + 3] -= c * (mpq(power, 2) + mpq(5, 8 * (power + 3)))
        u = following


def odd_part(z: mpfr) -> mpfr:
    m = gmpy2.sqrt(z)
    return (1 / gmpy2.gamma(1 + m) - 1 / gmpy2.gamma(1 - m)) / (2 * m)


def even_part(z: mpfr) -> mpfr:
    m = gmpy2.sqrt(z)
    return (1 / gmpy2.gamma(1 + m) + 1 / gmpy2.gamma(1 - m)) / 2


def definitions() -> Iterator[str]:
    terms = [term for u in debye_polynomials() for term in sorted(u.items())]
    yield emit.array(
        "kDebyeSeries",
        [mpfr(c) for _, c in terms],
        "For each k from 0, the k + 1 coefficients of Debye's u_k(p) / p^k, in powers of p^2.",
    )
    yield emit.array(
        "kDebyeSlopeSeries",
        [mpfr(c * (power + mpq(1, 2))) for power, c in terms],
        "The same for u_k(p) / 2 + p u_k'(p).",
    )
    yield emit.polynomial(
        "kTemmeEvenPart",
        fit(even_part, 0, 0.25, 8),
        "1 / gamma(1 + m) = E(m^2) + m O(m^2) for |m| <= 1/2: E.",
    )
    yield emit.polynomial("kTemmeOddPart", fit(odd_part, 0, 0.25, 8), "Its O.")
    root = gmpy2.sqrt(gmpy2.const_pi() / 2)
    yield emit.constant("kBesselKScale", root, "sqrt(pi / 2)")
    yield emit.constant("kBesselIScale", root / gmpy2.const_pi(), "1 / sqrt(2 pi)")
