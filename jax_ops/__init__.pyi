# Written by docs/stub.py.

from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jax_ops import reference as reference
from jax_ops import stats as stats
from jax_ops.core.views import ArrayOrView
from jax_ops.core.views import View as View
from jax_ops.core.views import as_strided as as_strided
from jax_ops.core.views import view as view
from jax_ops.fusion.explanation import Explanation as Explanation
from jax_ops.fusion.explanation import explain as explain
from jax_ops.fusion.function import fuse as fuse
from jax_ops.fusion.interception import fusing as fusing
from jax_ops.native.targets import export_checks as export_checks
from jax_ops.ops.reductions import Axis

__version__: str

def abs(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """|x|. Its derivative at 0 is 1, or 0 if x is complex.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers. The result is real.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in each part,
      and in complex128 4. First derivatives in real floats are within 4 ULP.
    """

def absolute(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """|x|. Its derivative at 0 is 1, or 0 if x is complex.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers. The result is real.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in each part,
      and in complex128 4. First derivatives in real floats are within 4 ULP.
    """

def acos(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse cosine, in [0, pi]; NaN outside [-1, 1].

    For a complex x it is the principal value, cut along the reals past -1 and 1.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def acosh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic cosine, log(x + sqrt(x^2 - 1)); NaN below 1.

    For a complex x it is the principal value, cut along the reals below 1.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def add(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x + y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in each part,
      and in complex128 4. First derivatives in real floats are within 4 ULP.
    """

def amax(x: ArrayOrView, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The greatest element along some axes. It is NaN if any element is, and +0 is above -0.

    Ties share the derivative equally.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis, or several. None means all of them. They must not be empty.
      keepdims: whether the reduced axes stay in the result, with length 1.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def amin(x: ArrayOrView, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The least element along some axes. It is NaN if any element is, and -0 is below +0.

    Ties share the derivative equally.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis, or several. None means all of them. They must not be empty.
      keepdims: whether the reduced axes stay in the result, with length 1.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def angle(z: ArrayLike, deg: bool = False, *, inplace: int | None = None) -> Array:
    """The argument of z, atan2(imag(z), real(z)), in [-pi, pi].

    On the negative real axis it has the sign of the imaginary part.

    Args:
      z: an array or a scalar.
      deg: whether to give degrees. The rounded angle is then multiplied by 180 / pi, so the bounds
        below are those of the radians.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float. The result is real.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in each part,
      and in complex128 4. First derivatives in real floats are within 4 ULP.
    """

def arccos(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse cosine, in [0, pi]; NaN outside [-1, 1].

    For a complex x it is the principal value, cut along the reals past -1 and 1.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def arccosh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic cosine, log(x + sqrt(x^2 - 1)); NaN below 1.

    For a complex x it is the principal value, cut along the reals below 1.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def arcsin(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse sine, in [-pi/2, pi/2]; NaN outside [-1, 1].

    For a complex x it is the principal value, cut along the reals past -1 and 1.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def arcsinh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic sine, log(x + sqrt(x^2 + 1)).

    For a complex x it is the principal value, cut along the imaginary axis past -i and i.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def arctan(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse tangent, in [-pi/2, pi/2].

    For a complex x it is the principal value, cut along the imaginary axis past -i and i.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def arctan2(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The inverse tangent of x / y, in the quadrant that their signs choose.

    It lies in [-pi, pi] and has the sign of x. The angle of a point (a, b) is atan2(b, a).

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      First derivatives in real floats are within 4 ULP.
    """

def arctanh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic tangent, log((1 + x) / (1 - x)) / 2.

    It is infinite at -1 and 1, and NaN for a real x beyond them.

    For a complex x it is the principal value, cut along the reals past -1 and 1.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def asin(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse sine, in [-pi/2, pi/2]; NaN outside [-1, 1].

    For a complex x it is the principal value, cut along the reals past -1 and 1.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def asinh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic sine, log(x + sqrt(x^2 + 1)).

    For a complex x it is the principal value, cut along the imaginary axis past -i and i.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def astype(x: ArrayOrView, dtype: DTypeLike | None, *, inplace: int | None = None) -> Array:
    """x as another dtype.

    A float truncates and saturates to an integer, and NaN becomes 0. Integers wrap to shorter ones.
    float8_e4m3fn has no infinity, so it overflows to NaN. A complex number loses its imaginary part
    to a real dtype.

    Args:
      x: an array, a scalar or a `View`.
      dtype: the result's. As in JAX, 64-bit dtypes mean their 32-bit ones unless x64 is on, and
        None means the default float.
      inplace: the position of an operand whose buffer the result may reuse.

    Accuracy:
      A float result is rounded once, to nearest with ties to even.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers.
    """

def atan(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse tangent, in [-pi/2, pi/2].

    For a complex x it is the principal value, cut along the imaginary axis past -i and i.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def atan2(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The inverse tangent of x / y, in the quadrant that their signs choose.

    It lies in [-pi, pi] and has the sign of x. The angle of a point (a, b) is atan2(b, a).

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      First derivatives in real floats are within 4 ULP.
    """

def atanh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse hyperbolic tangent, log((1 + x) / (1 - x)) / 2.

    It is infinite at -1 and 1, and NaN for a real x beyond them.

    For a complex x it is the principal value, cut along the reals past -1 and 1.
    On a cut, the sign of the zero part picks the side.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. Its first
      derivative there is within 4 and 40 ULP in norm. First derivatives in real floats are
      within 4 ULP.
    """

def betainc(a: ArrayOrView, b: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The regularized incomplete beta function: the beta distribution's CDF.

    It is the integral of t^(a - 1) (1 - t)^(b - 1) / B(a, b) from 0 to x, and is differentiable in
    all three operands. It is NaN if a or b is negative, if both are 0, or if x is outside [0, 1].

    Args:
      a, b, x: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 500 ULP. That
      holds for shapes up to 10^7. First derivatives in real floats are within 4 ULP, or
      5000 in float64.
    """

def betaln(a: ArrayOrView, b: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The logarithm of the beta function: gammaln(a) + gammaln(b) - gammaln(a + b).

    It is +inf if an operand is 0, and NaN if one is negative.

    Args:
      a, b: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 500 ULP. A
      result under 1 in size is measured in ULP of 1. First derivatives in real floats are
      within 4 ULP, or 5000 in float64.
    """

def bitwise_and(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x & y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools and integers. Refuses 8- and 16-bit floats, float32, float64 and
      complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def bitwise_invert(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """~x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools and integers. Refuses 8- and 16-bit floats, float32, float64 and
      complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def bitwise_left_shift(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x << y. A negative count, or one of the width or more, gives 0.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers. Promotes bools to an integer. Refuses 8- and 16-bit floats,
      float32, float64 and complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def bitwise_not(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """~x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools and integers. Refuses 8- and 16-bit floats, float32, float64 and
      complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def bitwise_or(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x | y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools and integers. Refuses 8- and 16-bit floats, float32, float64 and
      complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def bitwise_right_shift(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x >> y. A negative count, or one of the width or more, gives 0 or -1.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers. Promotes bools to an integer. Refuses 8- and 16-bit floats,
      float32, float64 and complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def bitwise_xor(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x ^ y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools and integers. Refuses 8- and 16-bit floats, float32, float64 and
      complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def cbrt(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The real cube root of x, which has the sign of x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      First derivatives in real floats are within 4 ULP.
    """

def ceil(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The least integer that is not below x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers.

    Accuracy:
      Correctly rounded in every real float.
    """

def clip(
    x: ArrayOrView,
    /,
    min: ArrayOrView | None = None,
    max: ArrayOrView | None = None,
    *,
    inplace: int | None = None,
) -> Array:
    """minimum(maximum(x, min), max).

    Args:
      x: an array, a scalar or a `View`.
      min, max: the limits, which broadcast with x and promote to one dtype with it. None means no
        limit on that side.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers.

    Accuracy:
      Correctly rounded in every real float. First derivatives in real floats are within 4
      ULP.
    """

def complex(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The complex number x + iy, from float32 or float64 parts.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in float32 and float64. Promotes bools and integers to a float. Refuses 8-
      and 16-bit floats and complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def conj(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The complex conjugate of x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def conjugate(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The complex conjugate of x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def contiguous(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The elements of the view x, as an array.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def copysign(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """|x| with the sign bit of y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      Correctly rounded in every real float. First derivatives in real floats are within 4
      ULP.
    """

def cos(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The cosine of x, in radians.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. First derivatives
      in real floats are within 4 ULP.
    """

def cosh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The hyperbolic cosine, (exp(x) + exp(-x)) / 2.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. First derivatives
      in real floats are within 4 ULP.
    """

def cumsum(x: ArrayOrView, axis: int | None = None) -> Array:
    """The running sum along an axis: result i is x[0] + ... + x[i].

    The order of the additions is that of docs/reductions.md, so a result depends only on the
    elements up to it. Floats narrower than float32 accumulate in float32, and each result is
    rounded once. Bools give the default integer.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis. None means that x is flattened first.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32, float64 and complex numbers.

    Accuracy:
      It has the bits of the documented order of operations, on every device.
    """

def digamma(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The derivative of `gammaln`: -inf at +0, +inf at -0, and NaN at the negative integers.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 4 ULP. A
      result under 1 in size is measured in ULP of 1. First derivatives in real floats are
      within 4 ULP.
    """

def divide(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x / y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in norm, and in
      complex128 4. First derivatives in real floats are within 4 ULP.
    """

def equal(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x == y. Subnormals are not equal to zero.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers. The result is bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def erf(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The error function: 2 / sqrt(pi) times the integral of exp(-t^2) from 0 to x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      First derivatives in real floats are within 4 ULP.
    """

def erfc(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """1 - erf(x), accurate where that is tiny.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      First derivatives in real floats are within 4 ULP.
    """

def erfcx(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """exp(x^2) erfc(x), which falls like 1 / x where erfc underflows.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 4 ULP.
      First derivatives in real floats are within 4 ULP, or 40 in float64.
    """

def erfinv(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse of `erf`: infinite at -1 and 1, and NaN beyond them.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 2 ULP.
      First derivatives in real floats are within 4 ULP.
    """

def exp(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """e to the power x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. First derivatives
      in real floats are within 4 ULP.
    """

def exp10(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """10 to the power x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      First derivatives in real floats are within 4 ULP.
    """

def exp2(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """2 to the power x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      First derivatives in real floats are within 4 ULP.
    """

def expm1(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """exp(x) - 1, accurate near 0.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in norm, and in complex128 4. First derivatives in
      real floats are within 4 ULP.
    """

def floor(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The greatest integer that is not above x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers.

    Accuracy:
      Correctly rounded in every real float.
    """

def floor_divide(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The floor of x / y, as in NumPy. Integer division by zero gives 0.

    For floats, what is rounded is the result of NumPy's own steps, in float32 or wider.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32 and float64. Promotes bools to an
      integer. Refuses complex numbers.

    Accuracy:
      Correctly rounded in every real float.
    """

def fma(x: ArrayOrView, y: ArrayOrView, z: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x * y + z, rounded once.

    Args:
      x, y, z: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      Correctly rounded in every real float. First derivatives in real floats are within 4
      ULP.
    """

def fmod(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The exact remainder of x / y with the sign of x, as in C. For integers, y = 0 gives 0.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32 and float64. Promotes bools to an
      integer. Refuses complex numbers.

    Accuracy:
      Correctly rounded in every real float. First derivatives in real floats are within 4
      ULP.
    """

def gammainc(a: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The regularized lower incomplete gamma function: the gamma distribution's CDF.

    It is the integral of t^(a - 1) exp(-t) / gamma(a) from 0 to x, and is differentiable in both
    operands. It is NaN if one is negative, or if both are 0 or infinite.

    Args:
      a, x: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 500 ULP. That
      holds for shapes up to 10^7. First derivatives in real floats are within 4 ULP, or
      5000 in float64.
    """

def gammaincc(a: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """1 - gammainc(a, x), accurate where that is tiny.

    Args:
      a, x: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 500 ULP. That
      holds for shapes up to 10^7. First derivatives in real floats are within 4 ULP, or
      5000 in float64.
    """

def gammaln(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The logarithm of |gamma(x)|.

    It is exactly 0 at 1 and 2, and +inf at 0, the negative integers and the infinities.
    For a negative float64, the error of its derivative is in ULP of max(|exact|, 1).

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 4 ULP. A
      result under 1 in size is measured in ULP of 1. First derivatives in real floats are
      within 4 ULP.
    """

def gelu(x: ArrayOrView, approximate: bool = True, *, inplace: int | None = None) -> Array:
    """The Gaussian error linear unit, x * (1 + erf(x / sqrt(2))) / 2.

    Each formula keeps its relative accuracy all the way down the negative tail.
    Within 0.25 of its minimum, its derivative's error is in ULP of 1.

    Args:
      x: an array, a scalar or a `View`.
      approximate: whether to compute x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
        instead, with both constants as exact reals. That is the default, as in `jax.nn`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 2 ULP.
      First derivatives in real floats are within 4 ULP.
    """

def gemm(
    a: ArrayOrView,
    b: ArrayOrView,
    c: ArrayOrView | None = None,
    *,
    alpha: ArrayLike = 1,
    beta: ArrayLike = 1,
    preferred_element_type: DTypeLike | None = None,
    exact: bool = False,
) -> Array:
    """`alpha * a @ b + beta * c` in one call, with the product summed as `matmul` sums it.

    Args:
      a, b: the factors, as for `matmul`.
      c: an array or a `View` that broadcasts to the shape of the product; or None, to add nothing.
      alpha, beta: scalars, which may be traced. A `beta` of 0 ignores `c`, even its NaNs.
      preferred_element_type: the result's dtype. By default it is the operands' promoted one.
      exact: if true, each element is the exact value of the whole formula, rounded once.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32, float64 and complex numbers.

    Accuracy:
      It has the bits of the documented order of operations, on every device.
    """

def greater(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x > y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers. The result is bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def greater_equal(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x >= y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers. The result is bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def hypot(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """sqrt(x * x + y * y), with no overflow on the way. Its derivative at the origin is 0.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      First derivatives in real floats are within 4 ULP.
    """

def i0e(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """exp(-|x|) I0(x), where I0 is the modified Bessel function of the first kind and order 0.

    Its derivative at 0, where it has a kink, is 0.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 4 ULP.
      First derivatives in real floats are within 4 ULP, or 40 in float64.
    """

def i1e(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """exp(-|x|) I1(x), where I1 is the modified Bessel function of the first kind and order 1.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 4 ULP.
      First derivatives in real floats are within 4 ULP, or 40 in float64.
    """

def imag(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The imaginary part of x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers. The result is real.

    Accuracy:
      Exact: nothing is rounded.
    """

def invert(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """~x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools and integers. Refuses 8- and 16-bit floats, float32, float64 and
      complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def isfinite(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """Whether x is neither infinite nor NaN.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers. The result is bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def isinf(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """Whether x, or either part of it, is infinite.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers. The result is bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def isnan(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """Whether x, or either part of it, is NaN.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers. The result is bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def ive(v: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """e^-x I_v(x), for the modified Bessel function of the first kind and any real order v.

    It is NaN for x < 0, and 0 at infinity. At x = 0 it is its limit: 1 for v = 0, infinite
    for a negative v that is not whole, and otherwise 0. Differentiating in v raises an error.

    Args:
      v, x: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 500 ULP. That
      holds for orders up to 100 in size. Errors are in ULP of max(|exact|, 1) for a
      negative order, and for the derivative beside its zero. First derivatives in real
      floats are within 4 ULP, or 5000 in float64.
    """

def kve(v: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """e^x K_v(x), for the modified Bessel function of the second kind and any real order v.

    It is NaN for x < 0, +inf at 0, and 0 at infinity. Differentiating in v raises an error.

    Args:
      v, x: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 500 ULP. That
      holds for orders up to 100 in size. First derivatives in real floats are within 4 ULP,
      or 5000 in float64.
    """

def left_shift(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x << y. A negative count, or one of the width or more, gives 0.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers. Promotes bools to an integer. Refuses 8- and 16-bit floats,
      float32, float64 and complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def less(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x < y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers. The result is bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def less_equal(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x <= y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers. The result is bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def log(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The natural logarithm of x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. First derivatives
      in real floats are within 4 ULP.
    """

def log10(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The base-10 logarithm of x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      First derivatives in real floats are within 4 ULP.
    """

def log1p(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """log(1 + x), accurate near 0.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. First derivatives
      in real floats are within 4 ULP.
    """

def log2(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The base-2 logarithm of x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      First derivatives in real floats are within 4 ULP.
    """

def log_ndtr(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """log(ndtr(x)), accurate where ndtr(x) underflows, and where it rounds to 1.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 4 ULP.
      First derivatives in real floats are within 4 ULP, or 40 in float64.
    """

def log_softmax(x: ArrayOrView, axis: Axis = -1, where: ArrayOrView | None = None) -> Array:
    """x - log(sum(exp(x))), along some axes. It does not cancel for a confident class.

    Args:
      x: an array or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      where: bools that broadcast to x. An element where it is False is left out, and gives -inf.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 4 ULP. For a
      tangent or cotangent with one nonzero element, first derivatives are within 4 ULP, or
      40 in float64.
    """

def logaddexp(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """log(exp(x) + exp(y)), with no overflow.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 2 ULP. A
      result under 0.125 in size is measured in ULP of 1. First derivatives in real floats
      are within 4 ULP.
    """

def logical_and(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """Whether both x and y are nonzero.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools. Converts integers, 8- and 16-bit floats, float32, float64 and
      complex numbers to bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def logical_not(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """Whether x is zero.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools. Converts integers, 8- and 16-bit floats, float32, float64 and
      complex numbers to bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def logical_or(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """Whether x or y is nonzero.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools. Converts integers, 8- and 16-bit floats, float32, float64 and
      complex numbers to bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def logical_xor(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """Whether just one of x and y is nonzero.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools. Converts integers, 8- and 16-bit floats, float32, float64 and
      complex numbers to bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def logsumexp(
    a: ArrayOrView, axis: Axis = None, *, keepdims: bool = False, where: ArrayOrView | None = None
) -> Array:
    """log(sum(exp(a))), along some axes. It is -inf if there are no elements.

    Args:
      a: an array, a scalar or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      keepdims: whether the reduced axes stay in the result, with length 1.
      where: bools that broadcast to a. An element where it is False is left out.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 4 ULP. If the
      greatest element is negative, a result under 1 in size is measured in ULP of 1. For a
      tangent or cotangent with one nonzero element, first derivatives are within 4 ULP, or
      40 in float64.
    """

def matmul(
    a: ArrayOrView,
    b: ArrayOrView,
    *,
    preferred_element_type: DTypeLike | None = None,
    exact: bool = False,
) -> Array:
    """The matrix product a @ b, with `jax.numpy.matmul`'s vectors, batches and dtypes.

    Each element is summed in the order of docs/products.md, which depends on the inner length
    alone. So a row has the same bits alone or in a batch, transposed or not. Floats narrower than
    float32 accumulate in float32, and are rounded once.

    Args:
      a: an array or a `View`, of shape (..., rows, inner) or (inner,).
      b: an array or a `View`, of shape (..., inner, columns) or (inner,). The batch axes broadcast.
      preferred_element_type: the result's dtype. By default it is the operands' promoted one.
      exact: if true, each element is instead the exact sum of its terms, rounded once. Then no
        padding with zeros, permutation or sharding of the inner axis changes a bit. On a CPU that
        takes about twice the time in float32, and three times in float64.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32, float64 and complex numbers.

    Accuracy:
      It has the bits of the documented order of operations, on every device.
    """

def max(x: ArrayOrView, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The greatest element along some axes. It is NaN if any element is, and +0 is above -0.

    Ties share the derivative equally.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis, or several. None means all of them. They must not be empty.
      keepdims: whether the reduced axes stay in the result, with length 1.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def maximum(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The greater of x and y; NaN if either is, and +0 above -0. A tie shares the derivative.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers.

    Accuracy:
      Correctly rounded in every real float. First derivatives in real floats are within 4
      ULP.
    """

def mean(
    x: ArrayOrView, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    """The exact sum along some axes, over the number of its terms. It is NaN if there are none.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis, or several. None means all of them.
      dtype: the result's. By default it is that of x, but bools and integers give a float.
      keepdims: whether the reduced axes stay in the result, with length 1.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32, float64 and complex numbers.

    Accuracy:
      Correctly rounded in every real float. So is each part of a complex result.
    """

def min(x: ArrayOrView, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The least element along some axes. It is NaN if any element is, and -0 is below +0.

    Ties share the derivative equally.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis, or several. None means all of them. They must not be empty.
      keepdims: whether the reduced axes stay in the result, with length 1.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def minimum(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The lesser of x and y; NaN if either is, and -0 below +0. A tie shares the derivative.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers.

    Accuracy:
      Correctly rounded in every real float. First derivatives in real floats are within 4
      ULP.
    """

def mish(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x * tanh(softplus(x)). Within 0.25 of its minimum, its derivative's error is in ULP of 1.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 2 ULP.
      First derivatives in real floats are within 4 ULP.
    """

def mod(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The remainder of x / y with the sign of y, as in NumPy. For integers, y = 0 gives 0.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32 and float64. Promotes bools to an
      integer. Refuses complex numbers.

    Accuracy:
      Correctly rounded in every real float. First derivatives in real floats are within 4
      ULP.
    """

def multiply(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x * y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in norm, and in
      complex128 4. First derivatives in real floats are within 4 ULP.
    """

def ndtr(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The standard normal distribution function, erfc(-x / sqrt(2)) / 2.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 4 ULP.
      First derivatives in real floats are within 4 ULP, or 40 in float64.
    """

def ndtri(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The inverse of `ndtr`: -inf at 0, inf at 1, and NaN beyond them.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 4 ULP.
      First derivatives in real floats are within 4 ULP, or 40 in float64.
    """

def negative(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """-x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32, float64 and complex numbers.
      Refuses bools.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in each part,
      and in complex128 4. First derivatives in real floats are within 4 ULP.
    """

def nextafter(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The float next to x in the direction of y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      Correctly rounded in every real float.
    """

def not_equal(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x != y; true if either is NaN.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers. The result is bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def polygamma(n: ArrayOrView, x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The nth derivative of `digamma` at x. It is NaN unless n is whole and not negative.

    At 0 it is infinite, and the sign of the zero tells the side. At a negative integer it is
    +inf for an odd n, and NaN for an even one. Differentiating in n raises an error.

    Args:
      n, x: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 500 ULP. For a
      negative x, errors are in ULP of max(|exact|, 1). First derivatives in real floats are
      within 4 ULP, or 5000 in float64.
    """

def pow(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x to the power y, with the special cases of C99. Integers wrap.

    An integer y is never rounded, however long it is: a float or complex x keeps its dtype, and is
    raised to that very power, in derivatives too. A Python or NumPy integer y leaves the dtype of
    an integer x alone as well, and must not be negative then. A negative y in an integer array
    gives the truncated result: 0 unless x is 1 or -1.

    A complex power is the principal one, exp(y log x).

    Args:
      x, y: the base and the exponent, as arrays, scalars or `View`s. They broadcast.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32, float64 and complex numbers.
      Promotes bools to an integer.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in norm, and in complex128 4. Those two bounds grow in
      proportion to |y log x| once that exceeds 2048. First derivatives in real floats are
      within 4 ULP.
    """

def power(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x to the power y, with the special cases of C99. Integers wrap.

    An integer y is never rounded, however long it is: a float or complex x keeps its dtype, and is
    raised to that very power, in derivatives too. A Python or NumPy integer y leaves the dtype of
    an integer x alone as well, and must not be negative then. A negative y in an integer array
    gives the truncated result: 0 unless x is 1 or -1.

    A complex power is the principal one, exp(y log x).

    Args:
      x, y: the base and the exponent, as arrays, scalars or `View`s. They broadcast.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32, float64 and complex numbers.
      Promotes bools to an integer.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in norm, and in complex128 4. Those two bounds grow in
      proportion to |y log x| once that exceeds 2048. First derivatives in real floats are
      within 4 ULP.
    """

def real(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The real part of x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers. The result is real.

    Accuracy:
      Exact: nothing is rounded.
    """

def reciprocal(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """1 / x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in each part,
      and in complex128 4. First derivatives in real floats are within 4 ULP.
    """

def relu(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """max(x, 0), which keeps a NaN. Its derivative at 0 is 0.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32 and float64. Promotes bools to an
      integer. Refuses complex numbers.

    Accuracy:
      Correctly rounded in every real float. First derivatives in real floats are within 4
      ULP.
    """

def remainder(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """The remainder of x / y with the sign of y, as in NumPy. For integers, y = 0 gives 0.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32 and float64. Promotes bools to an
      integer. Refuses complex numbers.

    Accuracy:
      Correctly rounded in every real float. First derivatives in real floats are within 4
      ULP.
    """

def right_shift(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x >> y. A negative count, or one of the width or more, gives 0 or -1.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers. Promotes bools to an integer. Refuses 8- and 16-bit floats,
      float32, float64 and complex numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def rint(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The integer nearest to x, with ties to even.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      Correctly rounded in every real float.
    """

def rsqrt(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """1 / sqrt(x).

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. First derivatives
      in real floats are within 4 ULP.
    """

def segment_sum(data: ArrayOrView, segment_ids: ArrayLike, num_segments: int) -> Array:
    """Row i of the result is the sum of the rows of `data` whose id is i; exact, as `sum` is.

    Args:
      data: an array or a `View`. The result has its dtype.
      segment_ids: integers in any order, with the shape of the first axes of `data`. A row whose id
        is negative, or `num_segments` or more, is dropped.
      num_segments: the number of rows in the result, which must be a constant.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32, float64 and complex numbers.

    Accuracy:
      Correctly rounded in every real float. So is each part of a complex result.
    """

def sigmoid(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The logistic function, 1 / (1 + exp(-x)).

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Refuses bools, integers and
      complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 2 ULP.
      First derivatives in real floats are within 4 ULP.
    """

def sign(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """-1, 0 or 1 as x is negative, zero or positive; NaN for NaN.

    For a complex x it is x / |x|, and 0 at 0. As in JAX, its derivative is 0 even then.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32, float64 and complex numbers.
      Refuses bools.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in each part,
      and in complex128 4.
    """

def signbit(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """Whether the sign bit of x is set, as it is in -0.0.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers. The result is bool.

    Accuracy:
      Exact: nothing is rounded.
    """

def silu(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x * sigmoid(x). Within 0.25 of its minimum, its derivative's error is in ULP of 1.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Refuses bools, integers and
      complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 2 ULP.
      First derivatives in real floats are within 4 ULP.
    """

def sin(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The sine of x, in radians.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. First derivatives
      in real floats are within 4 ULP.
    """

def sinh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The hyperbolic sine, (exp(x) - exp(-x)) / 2.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. First derivatives
      in real floats are within 4 ULP.
    """

def softmax(x: ArrayOrView, axis: Axis = -1, where: ArrayOrView | None = None) -> Array:
    """exp(x) / sum(exp(x)), along some axes.

    Args:
      x: an array or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      where: bools that broadcast to x. An element where it is False is left out, and gives 0.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 4 ULP. For a
      tangent or cotangent with one nonzero element, first derivatives are within 4 ULP, or
      40 in float64.
    """

def softplus(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """log(1 + exp(x)), with no overflow on the way.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 2 ULP.
      First derivatives in real floats are within 4 ULP.
    """

def sqrt(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The square root of x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in each part,
      and in complex128 4. First derivatives in real floats are within 4 ULP.
    """

def square(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x * x.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32, float64 and complex numbers.
      Promotes bools to an integer.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in each part,
      and in complex128 4. First derivatives in real floats are within 4 ULP.
    """

def standardize(
    x: ArrayOrView, axis: Axis = -1, *, epsilon: ArrayLike = 1e-05, where: ArrayOrView | None = None
) -> Array:
    """(x - mean(x)) / sqrt(var(x) + epsilon), along some axes.

    Args:
      x: an array or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      epsilon: a number, or an array with one for each row. It is rounded to float32, unless the
        result is float64.
      where: bools that broadcast to x. An element where it is False is left out of the mean and
        the variance, but is standardized by them too.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 4 ULP. A
      result under 1 in size is measured in ULP of 1. A derivative under 1 / sqrt(var +
      epsilon) is measured in ULP of that. For a tangent or cotangent with one nonzero
      element, first derivatives are within 4 ULP, or 40 in float64.
    """

def std(
    a: ArrayOrView,
    axis: Axis = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
    where: ArrayOrView | None = None,
) -> Array:
    """The square root of `var`, even where that would overflow or underflow.

    Args:
      a: an array, a scalar or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      ddof: what is taken from the number of elements, as in `var`.
      keepdims: whether the reduced axes stay in the result, with length 1.
      where: bools that broadcast to a. An element where it is False is left out.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 4 ULP. For a
      tangent or cotangent with one nonzero element, first derivatives are within 4 ULP, or
      40 in float64.
    """

def subtract(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x - y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in integers, 8- and 16-bit floats, float32, float64 and complex numbers.
      Refuses bools.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in each part,
      and in complex128 4. First derivatives in real floats are within 4 ULP.
    """

def sum(
    x: ArrayOrView, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    """The sum of the elements along some axes. A float is the exact sum, rounded once to `dtype`.

    So no order, layout, cancellation or device changes it, and it overflows only if the exact sum
    does. Integers wrap.

    Args:
      x: an array, a scalar or a `View`.
      axis: a constant axis, or several. None means all of them.
      dtype: the result's. By default it is that of x, but bools and short integers widen to the
        default integer.
      keepdims: whether the reduced axes stay in the result, with length 1.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32, float64 and complex numbers.

    Accuracy:
      Correctly rounded in every real float. So is each part of a complex result.
    """

def swish(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x * sigmoid(x). Within 0.25 of its minimum, its derivative's error is in ULP of 1.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Refuses bools, integers and
      complex numbers.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 within 2 ULP.
      First derivatives in real floats are within 4 ULP.
    """

def tan(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The tangent, sin(x) / cos(x), of x in radians.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. First derivatives
      in real floats are within 4 ULP.
    """

def tanh(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The hyperbolic tangent, sinh(x) / cosh(x).

    It is monotonic, and its derivative is accurate where it rounds to 1.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      In float32 and shorter floats it is correctly rounded, and in float64 under 1 ULP off.
      In complex64 it is within 1 ULP in each part, and in complex128 4. First derivatives
      in real floats are within 4 ULP.
    """

def true_divide(x: ArrayOrView, y: ArrayOrView, /, *, inplace: int | None = None) -> Array:
    """x / y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32, float64 and complex numbers. Promotes bools
      and integers to a float.

    Accuracy:
      Correctly rounded in every real float. In complex64 it is within 1 ULP in norm, and in
      complex128 4. First derivatives in real floats are within 4 ULP.
    """

def trunc(x: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x, rounded towards zero to an integer.

    Args:
      x: an array, a scalar or a `View`.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32 and float64. Refuses
      complex numbers.

    Accuracy:
      Correctly rounded in every real float.
    """

def var(
    a: ArrayOrView,
    axis: Axis = None,
    *,
    ddof: int = 0,
    keepdims: bool = False,
    where: ArrayOrView | None = None,
) -> Array:
    """sum((a - mean(a))^2) / (n - ddof), along some axes. It is NaN unless n is over ddof.

    Args:
      a: an array, a scalar or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      ddof: what is taken from the number of elements, n. With 1, the estimate is unbiased.
      keepdims: whether the reduced axes stay in the result, with length 1.
      where: bools that broadcast to a. An element where it is False is left out.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 4 ULP. For a
      tangent or cotangent with one nonzero element, first derivatives are within 4 ULP, or
      40 in float64.
    """

def vector_norm(
    x: ArrayOrView,
    /,
    *,
    axis: Axis = None,
    keepdims: bool = False,
    where: ArrayOrView | None = None,
) -> Array:
    """sqrt(sum(x^2)), along some axes, even where the squares would overflow or underflow.

    Args:
      x: an array, a scalar or a `View`. Bools and integers give a float.
      axis: a constant axis, or several. None means all of them.
      keepdims: whether the reduced axes stay in the result, with length 1.
      where: bools that broadcast to x. An element where it is False is left out.

    Dtypes:
      Takes bools, integers, 8- and 16-bit floats, float32 and float64. Refuses complex
      numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 4 ULP. For a
      tangent or cotangent with one nonzero element, first derivatives are within 4 ULP, or
      40 in float64.
    """

def where(
    condition: ArrayOrView, x: ArrayOrView, y: ArrayOrView, *, inplace: int | None = None
) -> Array:
    """x where the condition is true or nonzero, and y elsewhere.

    Args:
      condition: an array, a scalar or a `View`, of any dtype.
      x, y: arrays, scalars or `View`s. They promote to one dtype, and broadcast with the condition.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in bools, integers, 8- and 16-bit floats, float32, float64 and complex
      numbers.

    Accuracy:
      Exact: nothing is rounded.
    """

def xlog1py(x: ArrayOrView, y: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x log(1 + y). Where x is 0 and y is not NaN, it is 0, and so is its derivative in y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 500 ULP. First
      derivatives in real floats are within 4 ULP, or 5000 in float64.
    """

def xlogy(x: ArrayOrView, y: ArrayOrView, *, inplace: int | None = None) -> Array:
    """x log(y). Where x is 0 and y is not NaN, it is 0, and so is its derivative in y.

    Args:
      x, y: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 500 ULP. First
      derivatives in real floats are within 4 ULP, or 5000 in float64.
    """

def zeta(x: ArrayOrView, q: ArrayOrView, *, inplace: int | None = None) -> Array:
    """The Hurwitz zeta function: the sum of (q + k)^-x over k = 0, 1, 2, ...

    It is +inf for x = 1, and NaN for x < 1. A negative q needs a whole x. At q = 0 it is
    infinite; at a negative integer, +inf for an even x and NaN for an odd one.

    Args:
      x, q: arrays, scalars or `View`s. They broadcast, and promote to one dtype.
      inplace: the position of an operand whose buffer the result may reuse.

    Dtypes:
      Computes in 8- and 16-bit floats, float32 and float64. Promotes bools and integers to
      a float. Refuses complex numbers.

    Accuracy:
      In float32 and shorter floats it is within 1 ULP, and in float64 within 500 ULP. For a
      negative q, errors are in ULP of max(|exact|, 1). The derivative in x has no bound,
      and needs q > 0. First derivatives in real floats are within 4 ULP, or 5000 in
      float64.
    """
