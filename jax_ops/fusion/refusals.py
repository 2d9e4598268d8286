"""What strict mode cannot run, as one error that lists all of it."""

from collections.abc import Sequence
from typing import NamedTuple

from jax.extend import source_info_util
from jax.extend.core import Jaxpr

from jax_ops.fusion import jaxprs, planning
from jax_ops.fusion.graph import Step
from jax_ops.fusion.planning import Plan
from jax_ops.fusion.strictness import Strictness
from jax_ops.lowering.platforms import WITH_KERNELS

_MOST_PLACES = 3


class Refused(NotImplementedError):
    """Raised while lowering. The fused call around the one that raised it lists more."""


class Refusal(NamedTuple):
    primitive: str
    reason: str
    operands: str
    place: str


def refusal_of(step: Step, around: Sequence[Step]) -> Refusal:
    """`around` holds the loops and branches that the step is in, outermost first."""
    assert step.refusal is not None
    sites = [site for outer in (*around, step) for site in (*outer.callers, outer.site)]
    place = jaxprs.source_line(step.site)
    # A library that calls `jit` itself is lowered under the user's line, if not traced under it.
    users = jaxprs.users_line([*reversed(sites), source_info_util.current()])
    if users and users != place and "ipykernel" not in users:
        place = f"{users}, through {place}"
    operands = ", ".join(aval.str_short() for aval in jaxprs.types(step.eqn.invars))
    return Refusal(step.eqn.primitive.name, step.refusal, operands, place)


def check(plan: Plan, platforms: Sequence[str]) -> None:
    for platform in platforms:
        if plan.is_strict and platform not in WITH_KERNELS:
            raise NotImplementedError(
                f"jax_ops.fuse: strict mode needs our kernels, and there are none for {platform}. "
                "Run it on a CPU or a CUDA GPU, or drop strict=True."
            )
    if any(step.refusal for step in plan.graph.steps):
        raise Refused


def error(jaxpr: Jaxpr, strict: Strictness, platforms: Sequence[str]) -> Refused:
    """Lists each refused primitive of the jaxpr, at any depth, with the first few of its uses."""
    uses: dict[tuple[str, str], dict[Refusal, None]] = {}
    for around, plan in planning.walk(jaxpr, strict, platforms):
        for step in plan.graph.steps:
            if step.refusal:
                refusal = refusal_of(step, around)
                uses.setdefault((refusal.primitive, refusal.reason), {})[refusal] = None
    lines = []
    for (primitive, reason), refusals in uses.items():
        shown = [f"({x.operands}) at {x.place}" for x in list(refusals)[:_MOST_PLACES]]
        if len(refusals) > len(shown):
            shown.append(f"and {len(refusals) - len(shown)} more")
        lines.append(f"the primitive `{primitive}` of {'; '.join(shown)}: {reason}.")
    listed = f" {lines[0]} " if len(lines) == 1 else "".join(f"\n  - {x}" for x in lines) + "\n"
    return Refused(
        f"jax_ops.fuse: strict mode cannot run{listed}Write that in other ops, move it out of the "
        "fused function or into a `jax.pure_callback`, or drop strict=True."
    )
