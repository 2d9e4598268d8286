"""Gauss rules for the incomplete gamma and beta functions, near the centre of a distribution."""

from collections.abc import Iterator, Sequence

import gmpy2
from gmpy2 import mpfr

import emit

# The rules serve integrands near exp(-z s - s^2 / 2) on s > 0. They are made for z = 0, which is
# the hardest, since a skewed density then has the most weight far out.
NODES, SHORT_NODES = 20, 11

Polynomial = list[mpfr]  # In order of rising degree.


def moments(count: int) -> list[mpfr]:
    """The integrals of s^k exp(-s^2 / 2) over s > 0."""
    return [gmpy2.exp2(mpfr(k - 1) / 2) * gmpy2.gamma(mpfr(k + 1) / 2) for k in range(count)]


def inner_product(p: Polynomial, q: Polynomial, integrals: Sequence[mpfr]) -> mpfr:
    return sum(a * b * integrals[i + j] for i, a in enumerate(p) for j, b in enumerate(q))


def orthogonal_polynomials(integrals: Sequence[mpfr], degree: int) -> list[Polynomial]:
    family = [[mpfr(1)]]
    for _ in range(degree):
        p = [mpfr(0), *family[-1]]
        for q in family[-2:]:
            share = inner_product(p, q, integrals) / inner_product(q, q, integrals)
            p[: len(q)] = [a - share * b for a, b in zip(p, q, strict=False)]
        family.append(p)
    return family


def evaluate(p: Polynomial, s: mpfr) -> mpfr:
    return sum(c * s**k for k, c in enumerate(p))


def positive_roots(p: Polynomial) -> list[mpfr]:
    """From below all roots, Newton's method climbs to the least one that is not divided out."""
    slope = [k * c for k, c in enumerate(p)][1:]
    roots: list[mpfr] = []
    for _ in slope:
        s, step = mpfr(0), mpfr(1)
        while abs(step) > 2**-100:
            value = evaluate(p, s)
            step = value / (evaluate(slope, s) - value * sum(1 / (s - root) for root in roots))
            s -= step
        roots.append(s)
    return roots


def gauss_rule(count: int) -> list[list[mpfr]]:
    """Each node and its weight, which is divided by the weight function there."""
    integrals = moments(2 * count + 1)
    *lower, last = orthogonal_polynomials(integrals, count)
    norms = [inner_product(p, p, integrals) for p in lower]

    def weight(s: mpfr) -> mpfr:
        return 1 / sum(evaluate(p, s) ** 2 / norm for p, norm in zip(lower, norms, strict=True))

    return [[s, weight(s) * gmpy2.exp(s * s / 2)] for s in positive_roots(last)]


def definitions() -> Iterator[str]:
    yield f"// The first rule ends here.\ninline constexpr int kCentreRuleSize = {NODES};"
    yield emit.table(
        "kCentreRules",
        gauss_rule(NODES) + gauss_rule(SHORT_NODES),
        "Nodes and weights, for functions like e^(-z s - s^2 / 2) on s > 0: two rules, end to end.",
    )
