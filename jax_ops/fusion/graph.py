"""A jaxpr as a flat graph of steps, in one pass.

Calls are inlined, rearrangements become layouts, and equal elementwise steps are merged. Each of
those is done at the size that its operands really have, without the axes that only repeat.
"""

import enum
import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jax.extend import source_info_util
from jax.extend.core import JaxprEqn, Literal

from jax_ops import _native
from jax_ops.core import dtypes
from jax_ops.core.layout import Layout, Shape
from jax_ops.fusion import fragments, jaxprs, rules
from jax_ops.fusion.fragments import Fragment
from jax_ops.fusion.rules.rule import Declined, Rule, call
from jax_ops.fusion.strictness import Strictness
from jax_ops.primitives import exact_matmul
from jax_ops.primitives.kind import KINDS, Kind


class Role(enum.Enum):
    ELEMENTWISE = enum.auto()
    ARRAY_OP = enum.auto()  # One of our reductions or products.
    CONTROL_FLOW = enum.auto()
    COMPILED = enum.auto()  # Many steps as one. Its equation is the last of theirs.
    OTHER = enum.auto()


@dataclass(eq=False, slots=True)
class Node:
    """An array that exists: an input, a constant, or the result of a step."""

    aval: Any
    step: "Step | None" = None
    constant: Any = None
    known: Any = None  # A scalar's value, if it is a constant or follows from constants alone.


class Read(NamedTuple):
    node: Node
    layout: Layout | None = None  # None is the whole array as it is.

    def viewed(self, layout: Layout | None) -> "Read":
        if layout is None:
            return self
        return Read(self.node, _composed(self.layout, layout))


@dataclass(eq=False, slots=True)
class Step:
    role: Role
    eqn: JaxprEqn
    rule: Rule
    reads: list[Read]  # If it is elementwise, each has the shape of the result.
    strict: Strictness
    site: source_info_util.SourceInfo
    callers: tuple[
        source_info_util.SourceInfo, ...
    ]  # The inlined calls around it, outermost first.
    fragment: Fragment | None = None
    required: bool = False  # It must run in our kernels, whatever that costs.
    refusal: str | None = None  # Why strict mode cannot run it.
    results: list[Node] = field(default_factory=list)
    follows: "Step | None" = None  # The last step before it with effects, if it has any itself.

    @property
    def kind(self) -> Kind | None:
        """None unless it is one of our ops."""
        return None if self.role is Role.COMPILED else KINDS.get(self.eqn.primitive)

    @property
    def name(self) -> str:
        return f"jo.{self.kind.name}" if self.kind else self.eqn.primitive.name

    @property
    def shape(self) -> Shape:
        return self.results[0].aval.shape  # type: ignore[no-any-return]

    def producers(self) -> list["Step"]:
        steps = dict.fromkeys([*(read.node.step for read in self.reads), self.follows])
        return [step for step in steps if step]


@dataclass(frozen=True)
class Graph:
    inputs: list[Node]
    steps: list[Step]  # Those that are needed, each after its producers.
    outputs: list[Read]


def build(
    jaxpr: Any,
    strict: Strictness,
    on_cpu: bool,
    site: source_info_util.SourceInfo | None,
    known: Mapping[int, Any],
) -> Graph:
    """`site`, if given, replaces the equations' own source lines. `known` has inputs by position.

    The jaxpr may be a closed one, whose constants are then no inputs.
    """
    builder = _Builder(on_cpu)
    opened, constants = jaxprs.opened(jaxpr)
    avals = jaxprs.types(opened.invars[len(constants) :])
    inputs = [Node(aval, known=known.get(position)) for position, aval in enumerate(avals)]
    outputs = builder.add_jaxpr(jaxpr, list(map(Read, inputs)), strict, site)
    needed = {read.node.step for read in outputs} | {builder.last_effect}
    for step in reversed(builder.steps):
        if step in needed:
            needed.update(step.producers())
    return Graph(inputs, [step for step in builder.steps if step in needed], outputs)


def known_inputs(scan: Step) -> dict[int, Any]:
    """Autodiff hoists the exponent of a power's derivative out of a loop, as XLA can see."""
    consts = scan.reads[: jaxprs.scan_counts(scan.eqn)[0]]
    return {
        i: x.node.known for i, x in enumerate(consts) if x.node.known is not None and not x.layout
    }


def strictness_within(step: Step) -> Strictness:
    """The mode of a step's definition. The products within a factorization keep their order."""
    return step.strict if step.rule.is_product else min(step.strict, Strictness.ORDERED_PRODUCTS)


@functools.lru_cache(maxsize=4096)
def _composed(inner: Layout | None, outer: Layout) -> Layout | None:
    layout = inner.then(outer) if inner else outer
    return None if layout == Layout.dense(layout.base_shape) else layout


@functools.lru_cache(maxsize=4096)
def _narrowed(
    shape: Shape, operands: tuple[tuple[Shape, Layout | None], ...], may_narrow: bool
) -> tuple[list[int], list[Layout | None], Layout | None]:
    """The axes that some operand moves along; the operands on those; and the way back."""
    layouts = [(layout or Layout.dense(base)).broadcast_to(shape) for base, layout in operands]
    moves = [not may_narrow or any(x.steps[k] for x in layouts) for k in range(len(shape))]
    key = tuple(slice(None) if is_kept else 0 for is_kept in moves)
    narrow = [
        Layout.of(x.base_shape, itertools.compress(x.walks, moves), x.starts) for x in layouts
    ]
    back = Layout.dense(narrow[0].shape).index(tuple(None if item == 0 else item for item in key))
    kept = list(itertools.compress(range(len(shape)), moves))
    return kept, [_composed(None, x) for x in narrow], _composed(None, back.broadcast_to(shape))


def _fits_our_calls(eqn: JaxprEqn) -> bool:
    """Arrays that are empty, of too high a rank or of float0 have nothing for us to compute."""
    return all(
        isinstance(aval, jax.core.ShapedArray)
        and 0 not in aval.shape
        and aval.ndim <= _native.MAX_RANK
        and aval.dtype != jax.dtypes.float0
        for aval in jaxprs.types(eqn.invars, eqn.outvars)
    )


def _has_nothing_to_round(eqn: JaxprEqn, rule: Rule) -> bool:
    """Its results are empty, or are sums or updates that have no terms."""
    operands, results = (
        [0 in getattr(aval, "shape", ()) for aval in jaxprs.types(atoms)]
        for atoms in (eqn.invars, eqn.outvars)
    )
    return (any(results) and all(results)) or (any(operands) and rule.definition is not None)


def _is_one(read: Read) -> bool:
    node = read.node
    return not node.aval.shape and node.aval.dtype in dtypes.FLOATS and node.constant == 1


class _Builder:
    def __init__(self, on_cpu: bool) -> None:
        self._on_cpu = on_cpu
        self._callers: tuple[source_info_util.SourceInfo, ...] = ()
        self.steps: list[Step] = []
        self.last_effect: Step | None = None
        self._known: dict[Any, Node] = {}
        self._definitions: dict[Any, Any] = {}

    def add_jaxpr(
        self,
        body: Any,
        inputs: Sequence[Read],
        strict: Strictness,
        site: source_info_util.SourceInfo | None,
    ) -> list[Read]:
        """`site` replaces the equations' own source lines."""
        # Expanding would hide the unreduced values that strict mode must refuse.
        if not (strict and body.is_high and jaxprs.any_equation(body, jaxprs.has_partial_sums)):
            body = jaxprs.expanded(body)
        jaxpr, constants = jaxprs.opened(body)
        given = [
            self._constant(x, var.aval) for x, var in zip(constants, jaxpr.invars, strict=False)
        ]
        reads = dict(zip(jaxpr.invars, [*given, *inputs], strict=True))

        def read(atom: Any) -> Read:
            return self._constant(atom.val, atom.aval) if isinstance(atom, Literal) else reads[atom]

        for eqn in jaxpr.eqns:
            results = self._add(eqn, list(map(read, eqn.invars)), strict, site or eqn.source_info)
            reads.update(zip(eqn.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars))

    def _constant(self, value: Any, aval: Any) -> Read:
        is_number = not aval.shape and isinstance(
            value, int | float | complex | np.generic | np.ndarray
        )
        if is_number and isinstance(aval.dtype, np.dtype):
            number = np.asarray(value, aval.dtype)
            key, node = (aval, number.tobytes()), Node(aval, constant=value, known=number[()])
            return Read(self._known.setdefault(key, node))
        return Read(self._known.setdefault((aval, id(value)), Node(aval, constant=value)))

    def _add(
        self,
        eqn: JaxprEqn,
        reads: list[Read],
        strict: Strictness,
        site: source_info_util.SourceInfo,
    ) -> list[Read]:
        if strict == Strictness.EXACT_PRODUCTS:
            eqn = exact_matmul.made_exact(eqn)
        rule = rules.rule_of(eqn)
        if rule.is_identity:
            return reads
        if rule.inline and (body := rule.inline(eqn, bool(strict))) is not None:
            is_fused = rule.sets_mode
            is_hidden = site is not eqn.source_info or (
                not is_fused and jaxprs.is_library_code(getattr(body, "jaxpr", body))
            )
            strict = max(strict, eqn.params["strict"]) if is_fused else strict
            self._callers += (eqn.source_info,)
            results = self.add_jaxpr(body, reads, strict, site if is_hidden else None)
            self._callers = self._callers[:-1]
            return results

        step = Step(Role.OTHER, eqn, rule, reads, strict, site, self._callers)
        if rule.bodies:
            step.role = Role.CONTROL_FLOW
            return self._add_unchanged(step)
        if jaxprs.has_partial_sums(eqn):
            if strict and jaxprs.has_floats(eqn):
                step.refusal = "an unreduced value is rounded shard by shard"
            return self._add_unchanged(step)
        reason = rule.lacking
        try:
            is_served = rule.takes_empty or _fits_our_calls(eqn)
            if is_served and (rewritten := self._rewrite(step)) is not None:
                return rewritten
        except Declined as declined:
            reason = str(declined)
        if step.kind:
            step.role, step.required = Role.ARRAY_OP, True
        elif strict and not rule.is_exact(eqn) and not _has_nothing_to_round(eqn, rule):
            step.refusal = reason
        return self._add_unchanged(step)

    def _rewrite(self, step: Step) -> list[Read] | None:
        """The step's results as views, or from our ops; None if its rule offers neither."""
        eqn, rule = step.eqn, step.rule
        if rule.view:
            operand, *results = jaxprs.types(eqn.invars, eqn.outvars)
            available = {**eqn.params, "result": results[0], "results": results}
            layouts = call(rule.view, [operand.shape], available)
            return layouts and [step.reads[0].viewed(layout) for layout in layouts]
        known = [read.node.known for read in step.reads]
        if fragment := fragments.fragment_of(eqn, rule, bool(step.strict), known):
            return [self._add_elementwise(step, fragment)]
        is_wanted = step.strict or (self._on_cpu and rule.is_faster(eqn))
        if rule.definition and is_wanted and not rule.is_exact(eqn):
            return self._add_definition(step)
        return None

    def _add_unchanged(self, step: Step) -> list[Read]:
        eqn, avals = step.eqn, jaxprs.types(step.eqn.outvars)
        # XLA merges repeats itself, but too late for us to merge the work that reads them.
        may_merge = step.required or (step.rule.merges and step.role is Role.OTHER)
        if eqn.effects:
            step.follows, self.last_effect = self.last_effect, step
        elif may_merge and len(avals) == 1 and isinstance(avals[0], jax.core.ShapedArray):
            operation = eqn.primitive, *eqn.params.items()
            return [Read(self._append_once(step, avals[0], *operation))]
        return list(map(Read, self._append(step, avals)))

    def _append(self, step: Step, avals: Sequence[Any]) -> list[Node]:
        step.results = [Node(aval, step) for aval in avals]
        self.steps.append(step)
        return step.results

    def _append_once(self, step: Step, aval: Any, *operation: Any) -> Node:
        key = (*operation, aval, step.strict, *step.reads)
        if key not in self._known:
            (self._known[key],) = self._append(step, [aval])
        return self._known[key]

    def _add_definition(self, step: Step) -> list[Read]:
        eqn, definition = step.eqn, step.rule.definition
        avals, results = jaxprs.types(eqn.invars), jaxprs.types(eqn.outvars)
        for aval in (*avals, *results):
            if jaxprs.is_inexact(aval.dtype) and aval.dtype not in dtypes.ALL:
                raise Declined(f"we have no kernels for {aval.dtype}")

        strict = strictness_within(step)
        exact = strict == Strictness.EXACT_PRODUCTS

        def function(*operands: Any) -> list[Any]:
            assert definition is not None
            available = {**eqn.params, "result": results[0], "results": results, "exact": exact}
            return jax.tree.leaves(call(definition, operands, available))

        key = (eqn.primitive, exact, *eqn.params.items(), *avals)
        if key not in self._definitions:
            # Where mesh axes are explicit, the definition need not spell out its shardings. That
            # costs a change of mesh, which would part a plain reduction from its region.
            mesh = results[0].sharding.mesh
            is_plain = step.rule.reduction is not None and avals[0].dtype in dtypes.FLOATS
            if (axes := mesh.explicit_axes) and not (is_plain or step.rule.spells_shardings):
                shardings = [aval.sharding for aval in results]
                function = jax.sharding.auto_axes(function, axes=axes, out_sharding=shardings)
            self._definitions[key] = jaxprs.trace_in_context(eqn, function, avals)
        return self.add_jaxpr(self._definitions[key], step.reads, strict, step.site)

    def _add_elementwise(self, step: Step, fragment: Fragment) -> Read:
        eqn, (aval,) = step.eqn, jaxprs.types(step.eqn.outvars)
        is_ours = step.kind is not None
        reads = list(map(Read.viewed, step.reads, eqn.params["layouts"])) if is_ours else step.reads
        constants = [
            self._constant(x, jax.core.ShapedArray((), x.dtype)) for x in fragment.constants
        ]
        reads = [*reads, *constants]
        may_narrow = eqn.params.get("sharding") is None and eqn.params.get("inplace") is None
        operands = tuple((read.node.aval.shape, read.layout) for read in reads)
        kept, layouts, back = _narrowed(aval.shape, operands, may_narrow)
        reads = [Read(read.node, layout) for read, layout in zip(reads, layouts, strict=True)]

        if not is_ours and may_narrow:
            if not fragment.program.instructions:
                return reads[0].viewed(back)
            # A gradient starts from ones.
            if eqn.primitive is lax.mul_p and len(fragment.program.instructions) == 1:
                for factor, other in (reads, reads[::-1]):
                    if _is_one(factor):
                        return other.viewed(back)
        if back:
            spec = jax.P(*(aval.sharding.spec[axis] for axis in kept))
            aval = aval.update(shape=back.base_shape, sharding=aval.sharding.update(spec=spec))
        step.role, step.reads, step.fragment = Role.ELEMENTWISE, reads, fragment
        step.required = is_ours or (bool(step.strict) and jaxprs.has_floats(eqn))
        node = self._append_once(step, aval, fragment, eqn.params.get("inplace"))
        if not aval.shape:
            node.known = fragment.fold([read.node.known for read in reads])
        return Read(node, back)
