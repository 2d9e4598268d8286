"""Tables of 32 polynomials in float32, for math/quick/pieces.h."""

import struct
from dataclasses import dataclass

import gmpy2
from gmpy2 import mpfr

import emit
from minimax import Function, evaluate, fit
from piecewise import interpolate

PIECES = 32
_ROUNDING = 2.0**-24
# Four steps round the low part, but trying every input shows that they never all err so far.
_ROUNDINGS = 3
_SPARE_BITS = 11
_SCALING_SLACK = 1.07  # See `scaled_down`.
_NODE_TOLERANCE = 2.0**-35
_PROXY_TERMS = 16
_ERROR_POINTS = 64


@dataclass(frozen=True)
class Spacing:
    """The pieces cut each binade of scale * a + offset into equal parts, starting from a = 0."""

    scale: float
    offset: float
    per_binade: int

    @staticmethod
    def widening(limit: float, per_binade: int) -> "Spacing":
        last_position = 2 ** (PIECES // per_binade)
        return Spacing(float(mpfr((last_position - 1) / limit, 12)), 1, per_binade)

    @staticmethod
    def narrowing_toward_one(per_binade: int) -> "Spacing":
        under_one = 1 - 2.0**-20
        return Spacing(-under_one, under_one, per_binade)

    def number(self, piece: int) -> int:
        """A float32's exponent and first fraction bits in that piece."""
        of_one = 127 * self.per_binade
        return of_one + piece if self.scale > 0 else of_one - 1 - piece

    def interval(self, piece: int) -> tuple[mpfr, mpfr]:
        def edge(number: int) -> mpfr:
            exponent, step = divmod(number, self.per_binade)
            position = mpfr(2) ** (exponent - 127) * (1 + mpfr(step) / self.per_binade)
            return max((position - self.offset) / self.scale, mpfr(0))

        low, high = sorted(edge(self.number(piece) + side) for side in (0, 1))
        return low, high


@dataclass(frozen=True)
class _Piece:
    node: mpfr
    value: mpfr
    slope: mpfr
    tail: list[mpfr]
    error: mpfr


def definition(
    name: str,
    target: Function,
    spacing: Spacing,
    degree: int,
    comment: str,
    *,
    later_roundings: int = 0,
    other_error: float = 0,
) -> str:
    """A struct of tables. Their error bounds also cover what the user of the tables adds: so many
    `later_roundings` of the low part, and a relative `other_error`.
    """
    by_number = {
        spacing.number(i) % PIECES: _piece(target, *spacing.interval(i), degree, later_roundings)
        for i in range(PIECES)
    }
    pieces = [by_number[number] for number in range(PIECES)]
    limit = mpfr(spacing.interval(PIECES - 1)[1] * (1 - 2.0**-20), 24)
    shift = 24 - spacing.per_binade.bit_length()
    return emit.struct(
        name,
        comment,
        f"int kShift = {shift}, kFirstPiece = {spacing.number(0) % PIECES}",
        emit.floats("kScale", mpfr(spacing.scale)),
        emit.floats("kOffset", mpfr(spacing.offset)),
        emit.floats("kLimit", limit),
        emit.floats("kNodes", [piece.node for piece in pieces]),
        emit.floats("kValues", [piece.value for piece in pieces]),
        emit.floats("kSlopes", [piece.slope for piece in pieces]),
        emit.floats("kSlopesLow", [_with_bound(x.tail[0], x.error + other_error) for x in pieces]),
        emit.floats("kBend", [[x.tail[power] for x in pieces] for power in range(1, degree)]),
    )


def _piece(target: Function, low: mpfr, high: mpfr, degree: int, later_roundings: int) -> _Piece:
    # A long polynomial stands in for the function, which may be slow to evaluate.
    proxy, _ = interpolate(target, low, high, _PROXY_TERMS, low)
    # Only a node at zero leaves d exact for a tiny argument.
    node = _accurate_node(proxy, low, high) if low else low
    is_zero_at_start = abs(proxy[0]) < 2.0**-100
    about_node = _shifted(proxy, node - low)
    value = mpfr(0) if is_zero_at_start else mpfr(about_node[0], 24)
    slope = mpfr(about_node[1], 24)
    rest = [about_node[1] - slope, *about_node[2:]]

    def exact(d: mpfr) -> mpfr:
        return evaluate(about_node, d)

    start, end = low - node, high - node
    # A slope at zero that is a float32 must stay exact, so that a tiny x is its own result.
    skipped = 1 if is_zero_at_start and abs(rest[0]) < 2.0**-50 else 0
    tail = [mpfr(0)] * skipped + fit(
        lambda d: evaluate(rest[skipped:], d),
        start,
        end,
        degree - skipped,
        weight=lambda d: d ** (1 + skipped) / exact(d),
        bits=24,
        points_per_term=8,
    ).coefficients

    def error(d: mpfr) -> mpfr:
        lo = d * evaluate(tail, d)
        roundings = (_ROUNDINGS + later_roundings) * _ROUNDING * abs(lo)
        return (abs(value + slope * d + lo - exact(d)) + roundings) / abs(exact(d))

    points = (start + (end - start) * i / _ERROR_POINTS for i in range(_ERROR_POINTS + 1))
    # The last term covers the bits that `_with_bound` takes.
    return _Piece(node, value, slope, tail, max(error(d) for d in points if d) + 2.0**-36)


def _with_bound(slope_lo: mpfr, error: mpfr) -> mpfr:
    """The last bits become the number of quarters of a bit that are good. It is never subnormal."""
    quarters = int(gmpy2.floor(-4 * gmpy2.log2(error * _SCALING_SLACK)))
    (bits,) = struct.unpack("I", struct.pack("f", slope_lo or 2.0**-60))
    bits = bits >> _SPARE_BITS << _SPARE_BITS | quarters
    return mpfr(struct.unpack("f", struct.pack("I", bits))[0])


def _accurate_node(proxy: list[mpfr], low: mpfr, high: mpfr) -> mpfr:
    """A float32 near the middle, at which the function is all but a float32."""
    derivative = [power * c for power, c in enumerate(proxy)][1:]
    at = (high - low) / 2
    value = mpfr(evaluate(proxy, at), 24)
    # Whichever is the coarser, the function's steps or the argument's, is taken one at a time.
    step = gmpy2.exp2(gmpy2.get_exp(value) - 24) * gmpy2.sign(evaluate(derivative, at))
    for _ in range(10**6):
        for _ in range(8):
            change = (evaluate(proxy, at) - value) / evaluate(derivative, at)
            at -= change
            if abs(change) < 2.0**-16 * (high - low):
                break
        node = mpfr(low + at, 24)
        reached = evaluate(proxy, node - low)
        if abs(mpfr(reached, 24) / reached - 1) < _NODE_TOLERANCE:
            return node
        value += max(step, evaluate(derivative, at) * gmpy2.exp2(gmpy2.get_exp(node) - 24), key=abs)
    raise ArithmeticError(f"no accurate node lies between {float(low)} and {float(high)}")


def _shifted(coefficients: list[mpfr], by: mpfr) -> list[mpfr]:
    """Those of p(x + by)."""
    return [
        sum(gmpy2.comb(n, k) * c * by ** (n - k) for n, c in enumerate(coefficients) if n >= k)
        for k in range(len(coefficients))
    ]
