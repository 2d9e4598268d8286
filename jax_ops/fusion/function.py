"""`fuse`: from a Python function of pytrees to one call of the fused primitive."""

import contextlib
import functools
import inspect
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar, overload

import jax
import jax.numpy as jnp

from jax_ops.fusion import interception, leaves, primitive
from jax_ops.fusion.strictness import Strictness, strictness_of
from jax_ops.ops.define import INLINE

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


class Fused(Protocol[P, R_co]):
    """What `fuse` gives. Its methods are those of `jax.jit`'s result."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    def __get__(self, instance: Any, owner: Any = None) -> Callable[..., R_co]: ...
    def lower(self, *args: Any, **kwargs: Any) -> jax.stages.Lowered: ...
    def trace(self, *args: Any, **kwargs: Any) -> jax.stages.Traced: ...
    def eval_shape(self, *args: Any, **kwargs: Any) -> Any: ...


@overload
def fuse(
    f: Callable[P, R], *, strict: bool = False, exact_products: bool = False, **options: Any
) -> Fused[P, R]: ...
@overload
def fuse(
    f: None = None, *, strict: bool = False, exact_products: bool = False, **options: Any
) -> Callable[[Callable[P, R]], Fused[P, R]]: ...


def fuse(
    f: Callable[..., Any] | None = None,
    *,
    strict: bool = False,
    exact_products: bool = False,
    **options: Any,
) -> Any:
    """f, compiled as by `jax.jit`, with each worthwhile region run as one call into our kernels.

    `explain` shows what becomes of it, and `fusing` does the same for a whole block of code.

    Args:
      f: a function in `jax.numpy`, in our ops, or in both. Arrays and Python floats among its
        arguments are traced. Other leaves reach it unchanged and key the cache, so they must be
        hashable. Without f, this gives a decorator.
      strict: by default the aim is speed: JAX's primitives stay with XLA where that is faster, and
        have no particular bits. If true, all floating-point work runs in our kernels, so a given
        jaxpr has the same bits everywhere, and a primitive that we cannot run is an error.
      exact_products: with `strict`, makes each product and convolution exact, as `exact=True`
        does for `matmul`. Then no padding or permutation of what they sum over changes a bit.
      **options: the keywords of `jax.jit`, such as `static_argnums`, `donate_argnums`,
        `in_shardings` and `out_shardings`.

    Returns:
      A function with f's signature, which also has `.lower`, `.trace` and `.eval_shape`.
    """
    mode = strictness_of("fuse", strict, exact_products)
    if f is None:
        return functools.partial(fuse, strict=strict, exact_products=exact_products, **options)
    check_function("fuse", f)
    return _FusedFunction(f, mode, options)


class _FusedFunction:
    # `functools.wraps` copies an object's `__dict__`. If `lower` lay there, then that of
    # `jax.jit(jax.grad(fused))` would be ours, and would lower f with no gradient.
    __slots__ = ("__dict__", "__weakref__", "_compiled", "_f", "_hide", "_strict")

    def __init__(self, f: Callable[..., Any], strict: Strictness, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._strict = f, strict
        self._compiled = jax.jit(_traceable(f, strict), **{"inline": INLINE, **options})
        self._hide = functools.partial(_hide_arguments, *_static_arguments(f, options))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._hide(args, kwargs)
        if jax.config.jax_disable_jit:  # type: ignore[attr-defined]
            return leaves.reveal(_run_eagerly(self._f, (args, kwargs), self._strict))
        return leaves.reveal(self._compiled(*args, **kwargs))

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        """Like a function, it is pickled by its name, and is its own copy."""
        return str(getattr(self, "__qualname__", "fused"))

    def lower(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._hide(args, kwargs)
        return _Stage(self._compiled.lower(*args, **kwargs))

    def trace(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._hide(args, kwargs)
        return _Stage(self._compiled.trace(*args, **kwargs))

    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._hide(args, kwargs)
        return leaves.reveal(self._compiled.eval_shape(*args, **kwargs))


def check_function(name: str, f: Any) -> None:
    if not callable(f):
        raise TypeError(f"jax_ops.{name}: needs a function, not {type(f).__name__}")


def _static_arguments(f: Callable[..., Any], options: dict[str, Any]) -> tuple[set[int], set[str]]:
    """Their positions and names. As in `jax.jit`, either follows from the other if missing."""
    given = options.get("static_argnums"), options.get("static_argnames")
    positions, names = ({x} if isinstance(x, int | str) else set(x or ()) for x in given)
    if (given[0] is None) != (given[1] is None):
        for position, parameter in enumerate(_parameters(f)):
            is_static = position in positions or parameter.name in names
            if is_static and parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                positions.add(position)
                names.add(parameter.name)
    return positions, names  # type: ignore[return-value]


def _parameters(f: Callable[..., Any]) -> Sequence[inspect.Parameter]:
    with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
        return list(inspect.signature(f).parameters.values())
    return list(inspect.signature(lambda *args, **kwargs: None).parameters.values())


def _hide_arguments(
    positions: set[int], names: set[str], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    if not positions and not names:
        return leaves.hide("fuse", (args, kwargs))

    def hidden(x: Any, is_static: bool) -> Any:
        return leaves.static("fuse", x) if is_static else leaves.hide("fuse", x)

    return (
        tuple(hidden(x, i in positions or i - len(args) in positions) for i, x in enumerate(args)),
        {name: hidden(x, name in names) for name, x in kwargs.items()},
    )


def _run_eagerly(f: Callable[..., Any], arguments: Any, strict: Strictness) -> Any:
    """Under `jax.disable_jit`, f sees concrete values. Strict mode still keeps its bits."""
    if not strict:
        return leaves.call_hidden(f, arguments)
    arguments = jax.tree.map(jnp.asarray, arguments)  # NumPy and Python must do none of the work.
    with interception.in_mode(strict):
        return leaves.call_hidden(f, arguments)


class _Stage:
    """JAX's `Traced`, `Lowered` or `Compiled`, which takes and gives leaves as `fuse` does."""

    def __init__(self, stage: Any) -> None:
        self._stage = stage

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._stage)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._stage, name)
        if name in ("lower", "compile"):
            return lambda *args, **kwargs: _Stage(member(*args, **kwargs))
        return member

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = leaves.hide("fuse", (args, kwargs))
        return leaves.reveal(self._stage(*args, **kwargs))


# By the function's id, for as long as it lives. JAX's caches are keyed by these, so `fuse(f)(x)` in
# a loop compiles once.
_TRACEABLE: dict[tuple[int, Strictness], Callable[..., Any]] = {}


def _traceable(f: Callable[..., Any], strict: Strictness) -> Callable[..., Any]:
    """What `jax.jit` gets: f, on hidden arguments, as one equation."""
    if (key := (id(f), strict)) not in _TRACEABLE:
        function = weakref.ref(f)
        weakref.finalize(f, _TRACEABLE.pop, key, None)

        def fused(*args: Any, **kwargs: Any) -> Any:
            target = function()
            assert target is not None
            traced = functools.partial(leaves.call_hidden, target)
            return primitive.call(traced, (args, kwargs), strict=strict)

        fused.__name__ = fused.__qualname__ = getattr(f, "__name__", "fused")
        # For the options that name arguments. A default value or an annotation might keep f alive.
        bare = [
            x.replace(default=x.empty if x.default is x.empty else None, annotation=x.empty)
            for x in _parameters(f)
        ]
        vars(fused)["__signature__"] = inspect.Signature(bare)
        _TRACEABLE[key] = fused
    return _TRACEABLE[key]
