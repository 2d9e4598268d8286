"""Rules for elementwise primitives: what each is in our ops."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ops.core import dtypes
from jax_ops.fusion import jaxprs
from jax_ops.fusion.rules.comparisons import flushed
from jax_ops.fusion.rules.rule import Declined, Fields, Function, always, rule
from jax_ops.ops import activations, exponential, hyperbolic, logic, power, special, trigonometric
from jax_ops.ops import arithmetic as jo
from jax_ops.ops.casts import astype
from jax_ops.ops.complex import complex, conj, imag, real
from jax_ops.ops.predicates import equal, greater_equal, isfinite, isinf, less, where


def _elementwise(
    names: str, formula: Function, /, parameters: str = "", **fields: Unpack[Fields]
) -> None:
    """The default mode uses the same formula, unless it is given another."""
    fields["formula"] = formula
    fields.setdefault("fast_formula", formula)
    rule(names, parameters, **fields)


def _plain(op: Function) -> Function:
    return lambda *operands: op(*operands)


def _within_accuracy(op: Function) -> Function:
    """For a primitive that may be given a tolerance. Our functions are within 1 ULP."""

    def formula(x: Array, *, accuracy: Any = None) -> Any:
        if isinstance(accuracy, lax.Tolerance):
            is_met = accuracy.ulps >= 1 or accuracy.rtol >= jnp.finfo(x.dtype).eps
            if not is_met:
                raise Declined(f"we promise 1 ULP, and it asks for {accuracy}")
        return op(x)

    return formula


def _on_flushed(formula: Function) -> Function:
    """For a function that jumps at zero, or whose domain ends there: see comparisons.py."""
    return lambda x, *, accuracy=None: formula(flushed(x), accuracy=accuracy)


def _exp2(x: Array) -> Array:
    if x.dtype in dtypes.COMPLEX:
        return exponential.exp(
            complex(*(jo.multiply(part(x), math.log(2)) for part in (real, imag)))
        )
    return exponential.exp2(x)


def _log2(x: Array) -> Array:
    if x.dtype in dtypes.COMPLEX:
        natural = exponential.log(x)
        return complex(*(jo.divide(part(natural), math.log(2)) for part in (real, imag)))
    return exponential.log2(x)


def _logistic(x: Array) -> Array:
    if x.dtype in dtypes.COMPLEX:
        return jo.reciprocal(jo.add(exponential.exp(jo.negative(x)), 1))
    return activations.sigmoid(x)


def _is_below(x: Array, y: Array) -> Array:
    """JAX orders complex numbers by their real parts, and then by their imaginary ones."""
    return where(equal(real(x), real(y)), less(imag(x), imag(y)), less(real(x), real(y)))


def _max(x: Array, y: Array) -> Array:
    return where(_is_below(y, x), x, y) if x.dtype in dtypes.COMPLEX else jo.maximum(x, y)


def _min(x: Array, y: Array) -> Array:
    return where(_is_below(x, y), x, y) if x.dtype in dtypes.COMPLEX else jo.minimum(x, y)


_elementwise("max", _max)
_elementwise("min", _min)

_op: Any
for _name, _op in {
    "abs": jo.absolute,
    "add add_any": jo.add,
    "and": logic.bitwise_and,
    "atan2": trigonometric.atan2,
    "complex": complex,
    "cosh": hyperbolic.cosh,
    "digamma": special.digamma,
    "erf": special.erf,
    "erf_inv": special.erfinv,
    "fma fmuladd": jo.fma,
    "imag": imag,
    "is_finite": isfinite,
    "lgamma": special.gammaln,
    "neg": jo.negative,
    "nextafter": jo.nextafter,
    "not": logic.bitwise_not,
    "or": logic.bitwise_or,
    "real": real,
    "sinh": hyperbolic.sinh,
    "square": jo.square,
    "sub": jo.subtract,
    "xor": logic.bitwise_xor,
}.items():
    _elementwise(_name, _plain(_op))

for _name, _op in {
    "cbrt": power.cbrt,
    "cos": trigonometric.cos,
    "erfc": special.erfc,
    "exp": exponential.exp,
    "exp2": _exp2,
    "expm1": exponential.expm1,
    "log1p": exponential.log1p,
    "logistic": _logistic,
    "sin": trigonometric.sin,
    "tan": trigonometric.tan,
    "tanh": hyperbolic.tanh,
}.items():
    _elementwise(_name, _within_accuracy(_op))


def _inverse(
    name: str, op: Function, real_zero: float | None = None, imag_zero: float | None = None
) -> None:
    """In one part of a complex operand, JAX reads either zero as the one given, even on a cut."""

    def read(part: Array, zero: float | None) -> Array:
        return part if zero is None else where(equal(part, 0), zero, part)

    def formula(x: Array) -> Any:
        if x.dtype in dtypes.COMPLEX:
            x = complex(read(real(x), real_zero), read(imag(x), imag_zero))
        return op(x)

    def fast_formula(x: Array) -> Any:
        return formula(flushed(x) if x.dtype in dtypes.COMPLEX else x)

    _elementwise(name, formula, fast_formula=fast_formula)


_inverse("acos", trigonometric.acos, imag_zero=0.0)
_inverse("acosh", hyperbolic.acosh, imag_zero=0.0)
_inverse("asin", trigonometric.asin, imag_zero=0.0)
_inverse("asinh", hyperbolic.asinh, real_zero=0.0)
_inverse("atan", trigonometric.atan, imag_zero=-0.0)
_inverse("atanh", hyperbolic.atanh, real_zero=0.0)


def _sign(x: Array) -> Array:
    """JAX keeps the sign of a zero, where NumPy does not, and divides an infinite part by |x|."""
    if x.dtype in dtypes.COMPLEX:
        direction = jo.sign(x)
        parts = (where(isinf(part(x)), math.nan, part(direction)) for part in (real, imag))
        return where(equal(x, 0), x, complex(*parts))
    return where(equal(x, 0), x, jo.sign(x)) if x.dtype in dtypes.FLOATS else jo.sign(x)


for _name, _op in {
    "log": exponential.log,
    "log2": _log2,
    "rsqrt": power.rsqrt,
    "sqrt": jo.sqrt,
}.items():
    _elementwise(_name, _within_accuracy(_op), fast_formula=_on_flushed(_within_accuracy(_op)))

_elementwise("ceil", _plain(jo.ceil), fast_formula=lambda x: jo.ceil(flushed(x)))
_elementwise("floor", _plain(jo.floor), fast_formula=lambda x: jo.floor(flushed(x)))
_elementwise("sign", _sign, fast_formula=lambda x: _sign(flushed(x)))
_elementwise("clamp", lambda low, x, high: jo.clip(x, low, high))
_elementwise("conj", lambda x, *, result: astype(conj(x), result.dtype), "input_dtype")
_elementwise("one_minus_square", lambda x: jo.multiply(jo.add(1, x), jo.subtract(1, x)))


def _inexact_only(op: Function) -> Function:
    def formula(x: Array, y: Array) -> Any:
        if not jaxprs.is_inexact(x.dtype):
            raise Declined("on integers it differs from our op at the edges")
        return op(x, y)

    return formula


_elementwise("div", _inexact_only(jo.divide))
_elementwise("rem", _inexact_only(jo.fmod))


def _convert(x: Array, *, result: Any) -> Array:
    """JAX drops an imaginary part first, even on the way to bool."""
    if x.dtype in dtypes.COMPLEX and result.dtype not in dtypes.COMPLEX:
        x = real(x)
    return astype(x, result.dtype)


def _convert_as_xla(x: Array, *, result: Any) -> Array:
    """A cast to bool is a comparison, and one to float64 would make a subnormal normal."""
    widens = result.dtype in (dtypes.FLOAT64, np.complex128) and x.dtype.itemsize < 16
    is_seen = result.dtype == dtypes.BOOL or (widens and x.dtype != dtypes.FLOAT64)
    return _convert(flushed(x) if is_seen else x, result=result)


_elementwise(
    "convert_element_type", _convert, "new_dtype weak_type sharding", fast_formula=_convert_as_xla
)


def _multiply(x: Array, y: Array, *, result: Any) -> Array:
    return jo.multiply(_convert(x, result=result), _convert(y, result=result))


_elementwise("mul", _multiply, "out_dtype")


def _integer_pow(x: Array, *, y: int) -> Array:
    """By squaring, from the exponent's highest bit down; then the reciprocal, if it is negative."""
    if y == 0:
        return power.pow(x, 0)
    raised = x
    for bit in f"{abs(y):b}"[1:]:
        raised = jo.multiply(raised, raised)
        if bit == "1":
            raised = jo.multiply(raised, x)
    return jo.reciprocal(raised) if y < 0 else raised


_elementwise("integer_pow", _integer_pow)

_pow = _inexact_only(power.pow)


def _pow_exactly(x: Array, y: Array, *, constants: Sequence[Any]) -> Any:
    """These constant exponents need one op or none for the same bits, as `pow` is then correctly
    rounded. In float64 it is so only where it is exact.
    """
    if x.dtype in dtypes.FLOATS and constants[1] in ([1] if x.dtype.itemsize == 8 else [-1, 1, 2]):
        return _integer_pow(x, y=int(constants[1]))
    return _pow(x, y)


def _pow_as_xla(x: Array, y: Array, *, constants: Sequence[Any]) -> Any:
    """XLA turns these constant exponents into products, which no `pow` can keep up with."""
    if constants[1] in (-1, 1, 2, 3) and jaxprs.is_inexact(x.dtype):
        return _integer_pow(x, y=int(constants[1].real))
    return _pow(flushed(x), y)


_elementwise("pow", _pow_exactly, fast_formula=_pow_as_xla, reads_constants=True)


def _round(x: Array, *, rounding_method: Any) -> Array:
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return jo.rint(x)
    whole = jo.trunc(x)
    away = greater_equal(jo.absolute(jo.subtract(x, whole)), 0.5)
    return where(away, jo.add(whole, jo.sign(x)), whole)


_elementwise("round", _round)


def _select(which: Array, *cases: Array) -> Array:
    if which.dtype != dtypes.BOOL or len(cases) != 2:
        raise Declined("it chooses by an integer")
    return where(which, cases[1], cases[0])


_elementwise("select_n", _select, is_exact=always, copies=True)


def _horner(x: Array, *coefficients: Array, result: Any) -> Array:
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        if x.dtype in dtypes.FLOATS:
            total = jo.fma(total, x, coefficient)
        else:
            total = jo.add(jo.multiply(total, x), coefficient)
    return jnp.broadcast_to(total, result.shape)


# One with more coefficients than a call has inputs is taken apart, by the same function.
_elementwise("polynomial", _horner, "unroll", definition=_horner)


def _half_turns(x: Array, angle: Callable[[Array], Array]) -> Array:
    """(-1)^n sin(pi angle(x - n)), for the nearest integer n."""
    n = jo.rint(x)
    sine = trigonometric.sin(jo.multiply(angle(jo.subtract(x, n)), math.pi))
    return where(equal(jo.fmod(n, 2), 0), sine, jo.negative(sine))


def _sinpi(x: Array) -> Array:
    sine = _half_turns(x, lambda rest: rest)
    return where(equal(sine, 0), jo.multiply(x, 0), sine)


def _cospi(x: Array) -> Array:
    return jo.add(_half_turns(x, lambda rest: jo.subtract(0.5, jo.absolute(rest))), 0)


def _exp2m1(x: Array) -> Array:
    near_zero = exponential.expm1(jo.multiply(x, math.log(2)))
    return where(less(jo.absolute(x), 1), near_zero, jo.subtract(exponential.exp2(x), 1))


def _over_pi(op: Function) -> Function:
    return lambda *operands: jo.divide(op(*operands), math.pi)


# These round more often than XLA's own may, so the default mode does not use them.
for _name, _formula in {
    "acospi": _over_pi(trigonometric.acos),
    "asinpi": _over_pi(trigonometric.asin),
    "atanpi": _over_pi(trigonometric.atan),
    "atan2pi": _over_pi(trigonometric.atan2),
    "cospi": _cospi,
    "exp2m1": _exp2m1,
    "log2p1": lambda x: jo.divide(exponential.log1p(x), math.log(2)),
    "sinpi": _sinpi,
    "tanpi": lambda x: jo.divide(_sinpi(x), _cospi(x)),
}.items():
    rule(_name, formula=_formula)
