"""Constants of the log-probabilities of counts."""

from collections.abc import Iterator

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import fit

# The deviance reduces a ratio to between 2/3 and 3/2, so its |t| is at most 0.4.
DEVIANCE_REACH = 0.1601


def from_centred_inverse(t: mpfr) -> mpfr:
    """The z for which t = 1 / z - 1/2. A huge one stands in for the limit."""
    return 1 / max(t + 0.5, mpfr(2) ** -80)


def stirling_error(t: mpfr) -> mpfr:
    z = from_centred_inverse(t)
    leading = (z - 0.5) * gmpy2.log(z) - z + gmpy2.log(2 * gmpy2.const_pi()) / 2
    return (gmpy2.lngamma(z) - leading) * z


def digamma_lag(t: mpfr) -> mpfr:
    z = from_centred_inverse(t)
    return (gmpy2.log(z) - gmpy2.digamma(z)) * z


def deviance_tail(t2: mpfr) -> mpfr:
    t = gmpy2.sqrt(max(t2, mpfr(2) ** -100))
    return (2 * gmpy2.atanh(t / 2) - t - t**3 / 12) / t**5


def definitions() -> Iterator[str]:
    half_ln_2pi = gmpy2.log(2 * gmpy2.const_pi()) / 2
    yield emit.constant("kLnOfRootTwoPi", half_ln_2pi, "c = ln(2 pi) / 2")
    yield emit.polynomial(
        "kStirlingError",
        fit(stirling_error, -0.5, 0.5, 24),
        "gammaln(z) = (z - 1/2) ln z - z + c + u P(u - 1/2) for u = 1 / z <= 1.",
    )
    yield emit.polynomial(
        "kDigammaLag",
        fit(digamma_lag, -0.5, 0.5, 26),
        "digamma(z) = ln z - u P(u - 1/2) for u = 1 / z <= 1.",
    )
    yield emit.pair("kDevianceCubic", 1 / mpfr(12), "1 / 12")
    yield emit.polynomial(
        "kDevianceTail",
        fit(deviance_tail, 0, DEVIANCE_REACH, 8),
        "2 atanh(t / 2) = t + t^3 / 12 + t^5 P(t^2) for |t| <= 0.4.",
    )
