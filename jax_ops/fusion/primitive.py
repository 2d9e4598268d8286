"""The primitive that carries a fused function's jaxpr. Each of its rules yields it again.

Nothing is rewritten until it is lowered. By then every `vmap` and `grad` around it has been
applied, with users' own rules, so the planner sees the true sizes, all the work and the platform.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Jaxpr, Literal, Primitive, Var, new_jaxpr_eqn
from jax.interpreters import ad, batching, mlir, xla
from jax.interpreters import partial_eval as pe

from jax_ops.compiler import machine
from jax_ops.core import sharding
from jax_ops.fusion import execution, jaxprs, planning, refusals
from jax_ops.fusion.rules.rule import OWN_RULES, Rule
from jax_ops.fusion.strictness import Strictness
from jax_ops.lowering import placement, platforms
from jax_ops.ops.define import INLINE
from jax_ops.primitives.autodiff import is_zero
from jax_ops.primitives.base import OpPrimitive


class _Fused(OpPrimitive):
    multiple_results = True

    def is_high(self, *_: Any, jaxpr: Jaxpr, **__: Any) -> bool:
        """The planner expands high-level primitives, but operands and results must be arrays."""
        return any(aval.is_high for aval in jaxprs.types(jaxpr.invars, jaxpr.outvars))

    def to_lojax(self, *operands: Any, jaxpr: Jaxpr, strict: Strictness) -> list[Any]:
        """The same call, on the plain arrays that values such as unreduced ones consist of."""
        if strict:  # Expanding would hide the types that are refused.
            with _listing_refusals(jaxpr, strict, platforms.WITH_KERNELS):
                refusals.check(planning.plan(jaxpr, strict, platforms.WITH_KERNELS), ())
        pairs = zip(jaxprs.types(jaxpr.invars), operands, strict=True)
        arrays = [
            part for aval, x in pairs for part in (aval.lower_val(x) if aval.is_high else [x])
        ]
        plain, constants = jaxprs.opened(jaxprs.expanded(jaxpr))
        results = iter(self.bind(*constants, *arrays, jaxpr=plain, strict=strict))
        return [
            aval.raise_val(*itertools.islice(results, len(aval.lo_ty())))
            if aval.is_high
            else next(results)
            for aval in jaxprs.types(jaxpr.outvars)
        ]

    def refuse_checks(self, enabled: frozenset[type]) -> None:
        raise NotImplementedError(
            "jax_ops.fuse: checkify cannot see into a fused function. Write fuse(checkify(f)) in "
            "place of checkify(fuse(f))."
        )


_FUSED: Primitive = _Fused("jax_ops_fuse")


def call(function: Callable[..., Any], *args: Any, strict: Strictness) -> Any:
    """function(*args), on pytrees of arrays, as one equation."""
    jaxpr, constants, structure = jaxprs.trace(function, *args)
    inputs = [*constants, *jax.tree.leaves(args)]
    if jaxpr.effects and jaxprs.uses_refs(jaxpr):
        raise TypeError("jax_ops.fuse: the function must not use a jax.Ref")
    # An input that is passed on stays itself, so that a loop does not store it for each step.
    given = dict(zip(map(id, jaxpr.invars), inputs, strict=True))
    computed = [atom for atom in jaxpr.outvars if id(atom) not in given]
    # Work that looks dead must stay: differentiating it may yet run a rule that has effects.
    read = {id(atom) for atoms in (computed, *(eqn.invars for eqn in jaxpr.eqns)) for atom in atoms}
    used = [id(var) in read for var in jaxpr.invars]
    needed = jaxpr.replace(
        invars=list(itertools.compress(jaxpr.invars, used)),
        outvars=computed,
        debug_info=jaxpr.debug_info.with_unknown_names(),
    )
    results = iter(_FUSED.bind(*itertools.compress(inputs, used), jaxpr=needed, strict=strict))
    outputs = [given[id(atom)] if id(atom) in given else next(results) for atom in jaxpr.outvars]
    return jax.tree.unflatten(structure, outputs)


def _merged(
    chosen: Sequence[bool], replacements: Sequence[Any], others: Sequence[Any]
) -> list[Any]:
    remaining = iter(replacements)
    return [
        next(remaining) if is_chosen else x for is_chosen, x in zip(chosen, others, strict=True)
    ]


def _jvp(
    primals: Sequence[Any], tangents: Sequence[Any], *, jaxpr: Jaxpr, strict: Strictness
) -> Any:
    """Two calls, so that JAX can tell the part that is linear in the tangents from the rest."""
    live = [not is_zero(t) and jax.typeof(t).dtype != jax.dtypes.float0 for t in tangents]
    inexact = [jnp.issubdtype(aval.dtype, jnp.inexact) for aval in jaxprs.types(jaxpr.outvars)]

    def forward(*inputs: Any) -> Any:
        def function(*varied: Any) -> Any:
            results = jaxprs.evaluate(jaxpr, _merged(live, varied, inputs))
            return list(itertools.compress(results, inexact)), results

        return jax.linearize(function, *itertools.compress(inputs, live), has_aux=True)[1:]

    def apply(linear: Callable[..., Any], directions: Sequence[Any]) -> Any:
        return linear(*directions)

    linear, results = call(forward, *primals, strict=strict)
    directions = list(itertools.compress(tangents, live))
    linear_jaxpr, constants, _ = jaxprs.trace(apply, linear, directions)
    is_direction = [False] * (len(linear_jaxpr.invars) - len(directions)) + [True] * len(directions)
    moved = jaxprs.depends_on(linear_jaxpr, is_direction)

    def moving(*inputs: Any) -> list[Any]:
        return list(itertools.compress(jaxprs.evaluate(linear_jaxpr, inputs), moved))

    changes = call(moving, *constants, *jax.tree.leaves(linear), *directions, strict=strict)
    zeros = [ad.Zero(atom.aval.to_tangent_aval()) for atom in jaxpr.outvars]
    return results, _merged(_merged(inexact, moved, inexact), changes, zeros)


def _transpose(
    cotangents: Sequence[Any], *inputs: Any, jaxpr: Jaxpr, strict: Strictness
) -> list[Any]:
    known = [None if ad.is_undefined_primal(x) else x for x in inputs]
    given = [None if is_zero(cotangent) else cotangent for cotangent in cotangents]
    found: list[Any] = _transposed(jaxpr, strict, known, given)
    return found


# An eager `grad` transposes on every call, and `jit` keeps that from compiling again.
@functools.partial(jax.jit, static_argnums=(0, 1), inline=INLINE)
def _transposed(jaxpr: Jaxpr, strict: Strictness, known: list[Any], given: list[Any]) -> list[Any]:
    """None stands for an input that the jaxpr is linear in, and for a cotangent that is zero."""
    needed, used = pe.dce_jaxpr(jaxpr, [cotangent is not None for cotangent in given])
    reached = [x is None and is_used for x, is_used in zip(known, used, strict=True)]

    def backward(known: list[Any], given: list[Any]) -> Any:
        def forward(*unknown: Any) -> list[Any]:
            inputs = _merged(reached, unknown, known)
            return jaxprs.evaluate(needed, list(itertools.compress(inputs, used)))

        avals = itertools.compress(jaxprs.types(jaxpr.invars), reached)
        return jax.linear_transpose(forward, *avals)(given)

    found = call(backward, known, jax.tree.leaves(given), strict=strict) if any(reached) else ()
    return _merged(reached, found, [None] * len(known))


def _batch(
    axis: Any,
    inputs: Sequence[Any],
    axes: Sequence[int | None],
    *,
    jaxpr: Jaxpr,
    strict: Strictness,
) -> tuple[list[Any], list[int | None]]:
    names = {getattr(effect, "name", None) for effect in jaxpr.effects}
    if all(at is None for at in axes) and (axis.name is None or axis.name not in names):
        return _FUSED.bind(*inputs, jaxpr=jaxpr, strict=strict), [None] * len(jaxpr.outvars)
    result_axes: list[int | None] = []

    def batched(*arrays: Any) -> list[Any]:
        results: list[Any] = []

        def member(marker: Array, *members: Any) -> None:
            _UNWRAP.bind(
                marker, *jaxprs.evaluate(jaxpr, members), into=(results.extend, result_axes.extend)
            )

        mapped = jax.vmap(
            member, (0, *axes), axis_name=axis.name, spmd_axis_name=axis.spmd_name or None
        )
        sharding = jax.P(axis.explicit_mesh_axis) if axis.explicit_mesh_axis else None
        mapped(jnp.zeros(axis.size, bool, out_sharding=sharding), *arrays)
        return results

    return call(batched, *inputs, strict=strict), result_axes


# `vmap` would broadcast the results that are not batched, and transpose the others. This one's
# batching rule hands them over as they are; a batched marker sees to it that the rule runs.
_UNWRAP = Primitive("jax_ops_unwrap_batch")
_UNWRAP.multiple_results = True


def _unwrap(arrays: Sequence[Any], axes: Sequence[int | None], *, into: Any) -> Any:
    keep_arrays, keep_axes = into
    keep_arrays(arrays[1:])
    keep_axes(axes[1:])
    return [], []


def _drop_unused(wanted: list[bool], *arguments: Any) -> tuple[list[bool], Any]:
    eqn = arguments[-1]  # Newer JAX first says which Refs are live.
    if not any(wanted) and not eqn.effects:
        return [False] * len(eqn.invars), None
    jaxpr, used = pe.dce_jaxpr(eqn.params["jaxpr"], wanted)
    return used, eqn.replace(
        invars=list(itertools.compress(eqn.invars, used)),
        outvars=list(itertools.compress(eqn.outvars, wanted)),
        params=eqn.params | {"jaxpr": jaxpr},
        effects=jaxpr.effects,
    )


def enclose(body: Any, *, strict: Strictness, known: Mapping[int, Any]) -> Any:
    """The body of a loop or branch as one fused call, which is planned when it is lowered."""
    outer = getattr(body, "jaxpr", body)
    if not outer.eqns:
        return body
    inner, constants = jaxprs.opened(body)

    def one_call(callee: Jaxpr, operands: Sequence[Any]) -> dict[str, Any]:
        results = [Var(atom.aval) for atom in inner.outvars]
        params = {"jaxpr": callee, "strict": strict}
        eqn = new_jaxpr_eqn(operands, results, _FUSED, params, inner.effects, ctx=inner.eqns[0].ctx)
        return {"eqns": [eqn], "outvars": results}

    if known:  # The planner sees a literal only if it is inside the call.
        operands = [
            Literal(known[i], var.aval) if i in known else var
            for i, var in enumerate(inner.invars, -len(constants))
        ]
        inner = inner.replace(**one_call(inner, operands))
    enclosed = outer.replace(**one_call(inner, inner.invars))
    return enclosed if outer is body else body.replace(jaxpr=enclosed)


def _run(*operands: Any, jaxpr: Jaxpr, strict: Strictness) -> Any:
    try:
        return xla.apply_primitive(_FUSED, *operands, jaxpr=jaxpr, strict=strict)
    except FloatingPointError as error:
        # As `jax.jit` does under `debug_nans`, run one op at a time to find the one at fault.
        try:
            jaxprs.evaluate(jaxpr, operands)
        except FloatingPointError as named:
            raise named from None
        raise error


@contextlib.contextmanager
def _listing_refusals(jaxpr: Jaxpr, strict: Strictness, targets: Sequence[str]) -> Iterator[None]:
    """A body is planned only as it is lowered, so the first refusal sets off a search for all."""
    try:
        yield
    except refusals.Refused:
        raise refusals.error(jaxpr, strict, targets) from None


def _plan(ctx: Any, operands: Sequence[Any], jaxpr: Jaxpr, strict: Strictness) -> planning.Plan:
    """An export holds no machine code, and XLA cannot share compiled code among devices."""
    targets = platforms.of(ctx)
    is_exported = ctx.module_context.lowering_parameters.for_export
    is_local = sharding.device_count(ctx) == 1 and not is_exported
    if is_local and targets == ["cuda"]:
        return planning.plan(jaxpr, strict, targets, compiles=True)
    if is_local and targets == ["cpu"] and machine.is_enabled():
        try:
            plan = planning.plan(jaxpr, strict, targets, compiles=True)
            for segment in plan.segments.values():
                segment.load()
            return plan
        except Exception:  # The engine gives the same bits, or else the user's error.
            plan = planning.plan(jaxpr, strict, targets)
            machine.warn_of_failure()
            return plan
    mesh = sharding.current_mesh(ctx)
    if sharding.device_count(ctx) == 1 or mesh.empty:
        return planning.plan(jaxpr, strict, targets)
    specs = [placement.stated(*pair, mesh) for pair in zip(operands, ctx.avals_in, strict=True)]
    return planning.plan(jaxpr, strict, targets, mesh=mesh, input_specs=specs)


def _lower(ctx: Any, *operands: Any, jaxpr: Jaxpr, strict: Strictness) -> Any:
    plan = _plan(ctx, operands, jaxpr, strict)
    if plan.calls_kernels:
        platforms.refuse_reducer_body(_FUSED)
    with _listing_refusals(jaxpr, strict, platforms.of(ctx)):
        refusals.check(plan, platforms.of(ctx))
        function = functools.partial(execution.run, plan, ctx, enclose)
        return mlir.lower_fun(function, multiple_results=True)(ctx, *operands)


OWN_RULES[_FUSED] = Rule(
    parameters=frozenset(["jaxpr", "strict"]),
    sets_mode=True,
    inline=lambda eqn, strict: eqn.params["jaxpr"],
)
_FUSED.def_impl(_run)
_FUSED.def_effectful_abstract_eval(
    lambda *_, jaxpr, strict: ([atom.aval for atom in jaxpr.outvars], jaxpr.effects)
)
ad.primitive_jvps[_FUSED] = _jvp
ad.primitive_transposes[_FUSED] = _transpose
batching.fancy_primitive_batchers[_FUSED] = _batch
batching.primitive_batchers[_UNWRAP] = _unwrap
pe.dce_rules[_FUSED] = _drop_unused
platforms.register(_FUSED, _lower, _lower)
