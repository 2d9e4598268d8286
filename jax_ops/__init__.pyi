# Written by docs/stub.py.

from jax import Array

from jax_ops import reference as reference
from jax_ops.core.views import ArrayOrView
from jax_ops.core.views import View as View
from jax_ops.core.views import as_strided as as_strided
from jax_ops.core.views import view as view
from jax_ops.fusion.explanation import Explanation as Explanation
from jax_ops.fusion.explanation import explain as explain
from jax_ops.fusion.function import fuse as fuse
from jax_ops.native.targets import export_checks as export_checks
from jax_ops.ops.activations import gelu as gelu
from jax_ops.ops.arithmetic import clip as clip
from jax_ops.ops.casts import astype as astype
from jax_ops.ops.complex import angle as angle
from jax_ops.ops.power import pow as pow
from jax_ops.ops.power import power as power
from jax_ops.ops.predicates import where as where
from jax_ops.ops.products import gemm as gemm
from jax_ops.ops.products import matmul as matmul
from jax_ops.ops.reductions import amax as amax
from jax_ops.ops.reductions import amin as amin
from jax_ops.ops.reductions import cumsum as cumsum
from jax_ops.ops.reductions import max as max
from jax_ops.ops.reductions import mean as mean
from jax_ops.ops.reductions import min as min
from jax_ops.ops.reductions import segment_sum as segment_sum
from jax_ops.ops.reductions import sum as sum

__version__: str

def abs(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """|x|. Its derivative at 0 is 1, or 0 if x is complex."""

def absolute(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """|x|. Its derivative at 0 is 1, or 0 if x is complex."""

def acos(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse cosine, in [0, pi]; NaN outside [-1, 1]."""

def acosh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic cosine; NaN below 1."""

def add(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x + y."""

def arccos(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse cosine, in [0, pi]; NaN outside [-1, 1]."""

def arccosh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic cosine; NaN below 1."""

def arcsin(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse sine, in [-pi/2, pi/2]; NaN outside [-1, 1]."""

def arcsinh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic sine."""

def arctan(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse tangent, in [-pi/2, pi/2]."""

def arctan2(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """atan2(y, x) is the angle of the point (x, y), in [-pi, pi], with the sign of y."""

def arctanh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic tangent; infinite at -1 and 1, and NaN beyond."""

def asin(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse sine, in [-pi/2, pi/2]; NaN outside [-1, 1]."""

def asinh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic sine."""

def atan(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse tangent, in [-pi/2, pi/2]."""

def atan2(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """atan2(y, x) is the angle of the point (x, y), in [-pi, pi], with the sign of y."""

def atanh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic tangent; infinite at -1 and 1, and NaN beyond."""

def bitwise_and(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x & y."""

def bitwise_invert(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """~x."""

def bitwise_left_shift(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x << y. A negative count, or one of the width or more, gives 0."""

def bitwise_not(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """~x."""

def bitwise_or(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x | y."""

def bitwise_right_shift(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x >> y. A negative count, or one of the width or more, gives 0 or -1."""

def bitwise_xor(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x ^ y."""

def cbrt(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The real cube root of x."""

def ceil(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The least integer that is not below x."""

def complex(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The complex number x + iy, from float32 or float64 parts."""

def conj(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The complex conjugate of x."""

def conjugate(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The complex conjugate of x."""

def contiguous(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The elements of a view, as an array."""

def copysign(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """|x| with the sign bit of y."""

def cos(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The cosine of x, in radians."""

def cosh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The hyperbolic cosine."""

def digamma(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The derivative of `gammaln`: -inf at +0, +inf at -0, and NaN at the negative integers."""

def divide(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x / y."""

def equal(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x == y. Subnormals are not equal to zero."""

def erf(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The error function: 2 / sqrt(pi) times the integral of exp(-t^2) from 0 to x."""

def erfc(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """1 - erf(x), accurate where that is tiny."""

def erfinv(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse of `erf`: infinite at -1 and 1, and NaN beyond them."""

def exp(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """e to the power x."""

def exp10(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """10 to the power x."""

def exp2(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """2 to the power x."""

def expm1(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """exp(x) - 1, accurate near 0."""

def floor(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The greatest integer that is not above x."""

def floor_divide(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The floor of x / y, as in NumPy. Integer division by zero gives 0."""

def fma(x: ArrayOrView, y: ArrayOrView, z: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x * y + z, rounded once."""

def fmod(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The exact remainder of x / y with the sign of x, as in C. For integers, y = 0 gives 0."""

def gammaln(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """ln |gamma(x)|: exactly 0 at 1 and 2, and +inf at 0, the negative integers and the
    infinities."""

def greater(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x > y."""

def greater_equal(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x >= y."""

def hypot(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """sqrt(x * x + y * y), with no overflow on the way. Its derivative at the origin is 0."""

def imag(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The imaginary part of x."""

def invert(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """~x."""

def isfinite(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """Whether x is neither infinite nor NaN."""

def isinf(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """Whether x, or either part of it, is infinite."""

def isnan(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """Whether x, or either part of it, is NaN."""

def left_shift(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x << y. A negative count, or one of the width or more, gives 0."""

def less(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x < y."""

def less_equal(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x <= y."""

def log(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The natural logarithm of x."""

def log10(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The base-10 logarithm of x."""

def log1p(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """log(1 + x), accurate near 0."""

def log2(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The base-2 logarithm of x."""

def logaddexp(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """log(exp(x) + exp(y)), with no overflow. Where it cancels near 0, its error is absolute."""

def logical_and(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """Whether both are nonzero."""

def logical_not(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """Whether x is zero."""

def logical_or(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """Whether either is nonzero."""

def logical_xor(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """Whether just one is nonzero."""

def maximum(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The greater of x and y; NaN if either is, and +0 above -0. A tie shares the derivative."""

def minimum(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The lesser of x and y; NaN if either is, and -0 below +0. A tie shares the derivative."""

def mish(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x * tanh(softplus(x))."""

def mod(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The remainder of x / y with the sign of y, as in NumPy. For integers, y = 0 gives 0."""

def multiply(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x * y."""

def negative(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """-x."""

def nextafter(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The float next to x in the direction of y."""

def not_equal(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x != y; true if either is NaN."""

def real(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The real part of x."""

def reciprocal(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """1 / x."""

def relu(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """max(x, 0), which keeps a NaN. Its derivative at 0 is 0."""

def remainder(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The remainder of x / y with the sign of y, as in NumPy. For integers, y = 0 gives 0."""

def right_shift(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x >> y. A negative count, or one of the width or more, gives 0 or -1."""

def rint(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The integer nearest to x, with ties to even."""

def rsqrt(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """1 / sqrt(x)."""

def sigmoid(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The logistic function, 1 / (1 + exp(-x))."""

def sign(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """-1, 0 or 1 as x is negative, zero or positive; NaN for NaN."""

def signbit(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """Whether the sign bit of x is set, as it is in -0.0."""

def silu(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x * sigmoid(x)."""

def sin(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The sine of x, in radians."""

def sinh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The hyperbolic sine."""

def softplus(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """log(1 + exp(x)), with no overflow on the way."""

def sqrt(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The square root of x."""

def square(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x * x."""

def subtract(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x - y."""

def swish(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x * sigmoid(x)."""

def tan(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The tangent of x, in radians."""

def tanh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The hyperbolic tangent. It is monotonic, and its derivative is accurate where it rounds to
    1."""

def true_divide(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x / y."""

def trunc(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x, rounded towards zero to an integer."""
