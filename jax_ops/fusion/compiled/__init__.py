"""Hands parts of a graph to the compiler.

`segments` chooses the parts, `translation` turns their steps into the compiler's values, and `call`
lowers the result. The other modules each translate one family of primitives.
"""

from jax_ops.fusion.compiled import (  # noqa: F401 - importing a module states its translations
    arithmetic,
    control,
    movement,
    random,
    reductions,
)
