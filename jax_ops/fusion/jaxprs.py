"""Reads and rebuilds jaxprs, in ways that hold on every supported JAX."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend import source_info_util
from jax.extend.core import Jaxpr, JaxprEqn, Literal, subjaxprs

import jax_ops

# Source lines are the user's, never ours.
for _folder in jax_ops.__path__:
    source_info_util.register_exclusion(_folder + os.sep)

_LIBRARIES = tuple(folder + os.sep for folder in (*jax.__path__, *jax_ops.__path__))


def types(*groups: Sequence[Any]) -> list[Any]:
    """The abstract values of variables and literals."""
    return [atom.aval for atoms in groups for atom in atoms]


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


def trace(function: Callable[..., Any], *args: Any) -> tuple[Jaxpr, list[Any], Any]:
    """As `opened`, with the structure of the result."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    return *opened(closed), jax.tree.structure(shapes)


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
    made = [var for eqn in jaxpr.eqns for var in eqn.outvars]
    return any(isinstance(aval, jax.ref.AbstractRef) for aval in types(jaxpr.invars, made)) or any(
        map(uses_refs, subjaxprs(jaxpr))
    )


def source_line(site: source_info_util.SourceInfo) -> str:
    found = re.fullmatch(r"(.*?):(\d+)(?::\d+)? \((.*)\)", source_info_util.summarize(site))
    if not found:
        return "an unknown line"
    path, line, name = found.groups()
    # A notebook's cell runs from a file whose name is a hash.
    return f"line {line} in {name.rpartition('.')[2]}" if "ipykernel" in path else f"{path}:{line}"


def is_library_code(jaxpr: Jaxpr) -> bool:
    """Its trace is cached, so its equations hold the line of whoever called it first."""
    return (jaxpr.debug_info.func_filename or "").startswith(_LIBRARIES)
