"""Reads and rebuilds jaxprs, in ways that hold on every supported JAX."""

import contextlib
import functools
import math
import os
import re
import sysconfig
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import source_info_util
from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxprs_in_params

import jax_ops

# Source lines are the user's, never ours.
for _folder in jax_ops.__path__:
    source_info_util.register_exclusion(_folder + os.sep)

_SYMBOLIC_LENGTH = 1 << 16
_INSTALLED = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_LIBRARIES = tuple(folder + os.sep for folder in (*jax.__path__, *jax_ops.__path__))


def types(*groups: Sequence[Any]) -> list[Any]:
    """The abstract values of variables and literals."""
    return [atom.aval for atoms in groups for atom in atoms]


def size_of(shape: Sequence[Any]) -> int:
    """A symbolic length counts as large."""
    return math.prod(_SYMBOLIC_LENGTH if jax.export.is_symbolic_dim(n) else n for n in shape)


@functools.cache
def is_inexact(dtype: Any) -> bool:
    return dtype is not None and jnp.issubdtype(dtype, jnp.inexact)


def any_equation(jaxpr: Jaxpr, test: Callable[[JaxprEqn], bool]) -> bool:
    """Whether the test holds for one of its equations, at any depth."""
    return any(map(test, jaxpr.eqns)) or any(
        any_equation(body, test) for eqn in jaxpr.eqns for body in jaxprs_in_params(eqn.params)
    )


def has_floats(eqn: JaxprEqn) -> bool:
    """Whether real or complex floats pass through the equation, or any that is nested in it."""
    dtypes = (getattr(aval, "dtype", None) for aval in types(eqn.invars, eqn.outvars))
    return any(map(is_inexact, dtypes)) or any(
        has_floats(inner) for body in jaxprs_in_params(eqn.params) for inner in body.eqns
    )


def has_partial_sums(eqn: JaxprEqn) -> bool:
    """Whether a value is one that JAX types as unreduced: each device holds one term of it."""
    return any(
        aval.sharding.spec.unreduced or aval.manual_axis_type.unreduced
        for aval in types(eqn.invars, eqn.outvars)
        if isinstance(aval, jax.core.ShapedArray)
    )


def opened(body: Any) -> tuple[Jaxpr, list[Any]]:
    """A jaxpr or a closed one, with its constants as its first inputs; and their values."""
    inner, constants = getattr(body, "jaxpr", body), list(getattr(body, "consts", ()))
    if not inner.constvars:
        return inner, constants
    inputs = [*inner.constvars, *inner.invars]
    names = inner.debug_info.with_unknown_names()
    return Jaxpr(
        [], inputs, inner.outvars, inner.eqns, inner.effects, names, inner.is_high
    ), constants


def with_unused_first_input(body: Any, aval: Any) -> Any:
    jaxpr, constants = opened(body)
    avals = types(jaxpr.invars[len(constants) :])
    return jax.make_jaxpr(lambda _, *xs: evaluate(jaxpr, [*constants, *xs]))(aval, *avals)


def on_mesh_of(aval: Any) -> contextlib.AbstractContextManager[Any]:
    """An equation that changes the mesh has the new one as its context, but not its operands."""
    mesh = aval.sharding.mesh
    return contextlib.nullcontext() if mesh.empty else jax.sharding.use_abstract_mesh(mesh)


def trace(function: Callable[..., Any], *args: Any) -> tuple[Jaxpr, list[Any], Any]:
    """As `opened`, with the structure of the result."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    return *opened(closed), jax.tree.structure(shapes)


def trace_in_context(eqn: JaxprEqn, function: Callable[..., Any], avals: Sequence[Any]) -> Any:
    """The closed jaxpr of a function that stands for the equation, on its mesh and named axes."""
    with eqn.ctx.manager:
        mesh = jax.sharding.get_abstract_mesh()
        named = [(axis, mesh.shape[axis]) for axis in mesh.manual_axes]
        return jax.make_jaxpr(function, axis_env=named)(*avals)


def evaluate(jaxpr: Jaxpr, inputs: Sequence[Any]) -> list[Any]:
    return jax.core.eval_jaxpr(jaxpr, [], *inputs)


def expanded(body: Any) -> Any:
    """With JAX's high-level primitives, such as `searchsorted`, replaced by what they stand for."""
    if not body.is_high:
        return body
    jaxpr, constants = opened(body)
    avals = [var.aval for var in jaxpr.invars[len(constants) :]]
    return jax.jit(lambda *xs: evaluate(jaxpr, [*constants, *xs])).trace(*avals).lojax.jaxpr


def bind(eqn: JaxprEqn, inputs: Sequence[Any], params: dict[str, Any]) -> list[Any]:
    """The equation's primitive on other inputs."""
    results = eqn.primitive.bind(*inputs, **eqn.primitive.get_bind_params(params))
    return list(results) if eqn.primitive.multiple_results else [results]


def scan_counts(eqn: JaxprEqn) -> tuple[int, int]:
    """How many of a scan's operands are constants, and how many are carried.

    Versions of JAX state these differently, but in all of them a scanned array has one axis more
    than the body sees.
    """
    body = eqn.params["jaxpr"]

    def unscanned(outer: Sequence[Any], inner: Sequence[Any]) -> int:
        pairs = zip(types(outer), inner, strict=True)
        return sum(getattr(x, "ndim", 0) == getattr(y, "ndim", 0) for x, y in pairs)

    carried = unscanned(eqn.outvars, body.out_avals)
    return unscanned(eqn.invars, body.in_avals) - carried, carried


def depends_on(jaxpr: Jaxpr, chosen: Sequence[bool]) -> list[bool]:
    """For each output, whether any path leads to it from a chosen input."""
    reached = {var for var, is_chosen in zip(jaxpr.invars, chosen, strict=True) if is_chosen}

    def is_reached(atom: Any) -> bool:
        return not isinstance(atom, Literal) and atom in reached

    for eqn in jaxpr.eqns:
        if any(map(is_reached, eqn.invars)):
            reached.update(eqn.outvars)
    return list(map(is_reached, jaxpr.outvars))


def uses_refs(jaxpr: Jaxpr) -> bool:
    def has_ref(atoms: Sequence[Any]) -> bool:
        return any(isinstance(aval, jax.ref.AbstractRef) for aval in types(atoms))

    return has_ref(jaxpr.invars) or any_equation(jaxpr, lambda eqn: has_ref(eqn.outvars))


def source_line(site: source_info_util.SourceInfo) -> str:
    found = re.fullmatch(r"(.*?):(\d+)(?::\d+)? \((.*)\)", source_info_util.summarize(site))
    if not found:
        return "an unknown line"
    path, line, name = found.groups()
    # A notebook's cell runs from a file whose name is a hash.
    return f"line {line} in {name.rpartition('.')[2]}" if "ipykernel" in path else f"{path}:{line}"


def users_line(sites: Sequence[source_info_util.SourceInfo]) -> str | None:
    """The innermost line of these tracebacks that is in no installed package, nor in Python."""
    for site in sites:
        frames: Sequence[Any] = site.traceback.frames if site.traceback else ()
        for frame in frames:
            if not frame.file_name.startswith((*_LIBRARIES, *_INSTALLED, "<frozen")):
                return f"{frame.file_name}:{frame.line_num}"
    return None


def is_library_code(jaxpr: Jaxpr) -> bool:
    """Its trace is cached, so its equations hold the line of whoever called it first."""
    return (jaxpr.debug_info.func_filename or "").startswith(_LIBRARIES)
