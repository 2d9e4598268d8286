"""Every op in pure `jax.numpy`.

These run wherever JAX does, reducer bodies included, with XLA's accuracy rather than ours. Where
JAX has the op and means the same by it, the twin is that very function.
"""

from jax_ops.reference import stats as stats
from jax_ops.reference.bessel import *
from jax_ops.reference.bessel_orders import *
from jax_ops.reference.counts import *
from jax_ops.reference.elementwise import *
from jax_ops.reference.incomplete import *
from jax_ops.reference.normal import *
from jax_ops.reference.products import *
from jax_ops.reference.reductions import *
from jax_ops.reference.rows import *
from jax_ops.reference.strided import *
from jax_ops.reference.zeta import *
