"""Tensor ops for JAX that are right to the last bit, the same on every machine, and fast."""

import importlib
import pkgutil
import typing

# Python run from a checkout imports this folder, while the extension lies in the installed copy.
__path__ = pkgutil.extend_path(__path__, __name__)

from jax_ops import reference as reference
from jax_ops import stats as stats
from jax_ops.native import targets as _targets
from jax_ops.native.targets import export_checks as export_checks
from jax_ops.ops.activations import *
from jax_ops.ops.arithmetic import *
from jax_ops.ops.bessel import *
from jax_ops.ops.bessel_orders import *
from jax_ops.ops.casts import *
from jax_ops.ops.complex import *
from jax_ops.ops.counts import *
from jax_ops.ops.exponential import *
from jax_ops.ops.hyperbolic import *
from jax_ops.ops.incomplete import *
from jax_ops.ops.logic import *
from jax_ops.ops.normal import *
from jax_ops.ops.power import *
from jax_ops.ops.predicates import *
from jax_ops.ops.products import *
from jax_ops.ops.reductions import *
from jax_ops.ops.rows import *
from jax_ops.ops.special import *
from jax_ops.ops.trigonometric import *
from jax_ops.ops.views import *
from jax_ops.ops.zeta import *

__version__ = "0.2.0"

# Without this, help() leaves out whatever a submodule defines. Editors read __init__.pyi instead.
__all__ = [name for name, member in dict(globals()).items() if callable(member) and name[0] != "_"]

# Fusion and its rules are much of the package, so they are imported on first use.
_IN_FUSION = ["Explanation", "explain", "fuse", "fusing"]
__all__ += _IN_FUSION


def __getattr__(name: str) -> typing.Any:
    if name not in _IN_FUSION:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module("jax_ops.fusion"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_IN_FUSION})


_targets.register()
