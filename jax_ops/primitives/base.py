"""What the primitives of all our ops share: eager calls, and how they meet `checkify`."""

import functools
import sys
from typing import Any

from jax.extend.core import Primitive
from jax.interpreters import xla


class OpPrimitive(Primitive):
    """`name` starts with `jax_ops_`."""

    def __init__(self, name: str, takes_indices: bool = False) -> None:
        super().__init__(name)
        self.takes_indices = takes_indices
        Primitive.def_impl(self, functools.partial(xla.apply_primitive, self))

    def bind(self, *args: Any, **params: Any) -> Any:
        # `checkify` takes no rules from outside JAX, and passes over other primitives in silence.
        # Its only sign is that it is the caller.
        caller = sys._getframe(1)
        if caller.f_code.co_name == "default_checkify_rule":
            self.refuse_checks(sys._getframe(2).f_locals["enabled_errors"])
        return super().bind(*args, **params)  # type: ignore[no-untyped-call]

    def refuse_checks(self, enabled: frozenset[type]) -> None:
        from jax.experimental import checkify  # Slow to import, but loaded by now.

        missed = checkify.automatic_checks if self.takes_indices else checkify.float_checks
        if missed.intersection(enabled):
            raise NotImplementedError(
                f"jax_ops.{self.name.removeprefix('jax_ops_')}: checkify cannot add its automatic "
                "checks to this op. Use jax.debug_nans, or checkify.check with user_checks, or "
                "jax_ops.reference in its place."
            )
