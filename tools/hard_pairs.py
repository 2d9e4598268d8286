"""Writes tests/data/hard_pairs.json: float32 pairs whose pow, atan2 or hypot is on or near a tie.

The pairs are too many to try, so most searches fix a tie and one operand, and solve for the other.
Each search proposes candidates, and MPFR ranks them. It takes about ten seconds.
"""

import json
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import NDArray

OUTPUT = Path(__file__).parents[1] / "tests" / "data" / "hard_pairs.json"
KEPT = 16  # From each search.
BATCH = 1 << 16

Floats = NDArray[np.float64]
Pairs = Iterator[tuple[float, float]]
Search = Callable[[np.random.Generator], Pairs]

FUNCTIONS: dict[str, Callable[..., Any]] = {"atan2": gmpy2.atan2, "hypot": gmpy2.hypot, "pow": pow}


def single(x: Floats) -> Floats:
    return x.astype(np.float32).astype(np.float64)


def distance_from_tie(value: Any) -> Any:
    """In ULP of float32."""
    in_ulp = abs(value) / gmpy2.exp2(max(gmpy2.get_exp(value) - 24, -149))
    return abs(gmpy2.frac(in_ulp) - 0.5)


def nearly_float32(known: Floats, solved: Floats, bits: int) -> Pairs:
    """The pairs whose solved operand is within 2^-bits ULP of a float32."""
    rounded = single(solved)
    chosen = np.abs(solved - rounded) < np.abs(solved) * 2.0 ** -(24 + bits)
    return zip(known[chosen].tolist(), rounded[chosen].tolist(), strict=True)


def powers_near_one(rng: np.random.Generator) -> Pairs:
    """There the last place of y moves the power least."""
    for _ in range(200):
        x = single(np.exp2(rng.uniform(-120, 120, BATCH)))
        offset = (2 * rng.integers(4, size=BATCH) + 1) * rng.choice([2.0**-24, -(2.0**-25)], BATCH)
        yield from nearly_float32(x, np.log1p(offset) / np.log(x), 18)


def powers_of_any_size(rng: np.random.Generator) -> Pairs:
    """There the logarithm's error is magnified most. These take brute force."""
    for _ in range(4000):
        x = single(rng.uniform(0.5, 2, 1))
        first = (rng.uniform(-125, 127, 1) / np.log2(x)).astype(np.float32).view(np.uint32)
        y = (first - np.arange(BATCH, dtype=np.uint32)).view(np.float32).astype(np.float64)
        dropped = (x**y).view(np.int64) & ((1 << 29) - 1)
        yield from ((x.item(), each) for each in y[np.abs(dropped - (1 << 28)) < 64].tolist())


def exact_powers(rng: np.random.Generator) -> Pairs:
    """(r^d)^(n / d), where r^n is odd and has 25 bits."""
    for n in range(2, 16):
        roots = [r for r in range(3, 5793, 2) if 1 << 24 < r**n < 1 << 25]
        for degree in (1, 2, 4, 8):
            for root in rng.permutation(roots)[:2].tolist():
                if root**degree < 1 << 24:
                    yield (root / 4) ** degree, n / degree


def exact_subnormal_powers(rng: np.random.Generator) -> Pairs:
    """Odd multiples of 2^-150."""
    yield from ((2.0**k, -150 / k) for k in (-75, -60, -1, 1, 2, 8, 100, 120))
    for n in (2, 3, 5, 6):
        yield from ((root * 2.0 ** (-150 // n), n) for root in (3, int(rng.choice([5, 7, 11]))))


def angles(rng: np.random.Generator) -> Pairs:
    """The best ratios of 24-bit integers to the tangents of ties."""
    for _ in range(20_000):
        binade = int(rng.choice([1, 0, -1, -2, -3, -6, -11]))
        tie = gmpy2.mpfr(int(rng.integers(1 << 24, 3 << 23)) | 1) * gmpy2.exp2(binade - 24)
        tangent = gmpy2.tan(tie)
        exponent = gmpy2.get_exp(tangent)
        mantissa = Fraction(*map(int, (abs(tangent) / gmpy2.exp2(exponent)).as_integer_ratio()))
        above, below = mantissa.limit_denominator(1 << 24).as_integer_ratio()
        yield above * 2.0**exponent, below if tangent > 0 else -below


def tiny_angles(rng: np.random.Generator) -> Pairs:
    """Ratios that are subnormal ties, which only their cubes break."""
    for odd, factor in (2 * rng.integers(1, 1000, (KEPT, 2)) + 1).tolist():
        yield odd * factor * 2.0**-100, factor * 2.0**50


def thin_triangles(rng: np.random.Generator) -> Pairs:
    for _ in range(50):
        x = rng.integers(1 << 23, 1 << 24, BATCH).astype(np.float64)
        rise = rng.integers(4, size=BATCH) + 0.5
        yield from nearly_float32(x, np.sqrt(rise * (2 * x + rise)), 14)


def right_triangles(rng: np.random.Generator) -> Pairs:
    """Pythagorean triples whose hypotenuse is odd and has 25 bits."""
    for m, n in rng.integers(1, 5793, (1000, 2)).tolist():
        if (m + n) % 2 and abs(m * m - n * n) < 1 << 24 < m * m + n * n < 1 << 25:
            yield m * m - n * n, 2 * m * n


SEARCHES: dict[str, list[Search]] = {
    "atan2": [angles, tiny_angles],
    "hypot": [thin_triangles, right_triangles],
    "pow": [powers_near_one, powers_of_any_size, exact_powers, exact_subnormal_powers],
}


def hardest(name: str, search: Search) -> list[str]:
    def distance(pair: tuple[float, float]) -> Any:
        return distance_from_tie(FUNCTIONS[name](*map(gmpy2.mpfr, pair)))

    distances = {pair: distance(pair) for pair in search(np.random.default_rng(0))}
    ties = [pair for pair in distances if distances[pair] == 0][: 2 * KEPT]
    near = sorted((pair for pair in distances if distances[pair]), key=distances.__getitem__)[:KEPT]
    reach = max((float(distances[pair]) for pair in near), default=0)
    print(f"{search.__name__}: {len(ties)} ties, and {len(near)} within {reach:.1e} ULP of one")
    kept = ties + near
    return [" ".join(float(operand).hex().replace("0000000p", "p") for operand in x) for x in kept]


def main() -> None:
    with gmpy2.context(precision=400):
        found = {
            name: {search.__name__: hardest(name, search) for search in searches}
            for name, searches in SEARCHES.items()
        }
    OUTPUT.write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    main()
