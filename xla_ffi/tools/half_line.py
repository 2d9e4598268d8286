"""Ratios of polynomials that hold for every x >= 0."""

from collections.abc import Sequence

import gmpy2
from gmpy2 import mpfr

from minimax import Fit, Function, fit_ratio

_PROBES = 400


def fit_half_line(target: Function, middle: float, terms: tuple[int, int]) -> tuple[Fit, Fit]:
    """p(x) / q(x) with these numbers of terms, for a target that falls as that ratio does.

    It is fitted in u = middle / (x + middle), which runs from 1 down to 0.
    """
    fall, degree = terms[1] - terms[0], terms[1] - 1

    def x_at(u: mpfr) -> mpfr:
        return middle / u - middle

    def in_powers_of_x(in_u: Sequence[mpfr]) -> list[mpfr]:
        """The polynomial in u, over u^degree."""
        return [
            gmpy2.fsum([c * gmpy2.comb(degree - k, power) for k, c in enumerate(in_u)])
            / mpfr(middle) ** power
            for power in range(degree + 1)
        ]

    above, below = fit_ratio(
        lambda u: target(x_at(u)) / u**fall, 0, 1, terms, rounds=6, points_per_term=5
    )
    p = in_powers_of_x([mpfr(0)] * fall + above.coefficients)[: terms[0]]
    q = in_powers_of_x(below.coefficients)
    p, q = ([mpfr(c / q[0], 53) for c in exact] for exact in (p, q))
    assert min(q) > 0, "q must neither cancel nor vanish"

    def error_at(x: mpfr) -> mpfr:
        top, bottom = (gmpy2.fsum([c * x**k for k, c in enumerate(each)]) for each in (p, q))
        return abs(top / bottom / target(x) - 1)

    angles = (gmpy2.const_pi() * (i + 0.01) / _PROBES / 2 for i in range(_PROBES))
    error = max(error_at(x_at(gmpy2.cos(angle) ** 2)) for angle in angles)
    return Fit(p, error), Fit(q, error)
