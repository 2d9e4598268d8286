"""A jaxpr as a flat graph of steps, in one pass.

Calls are inlined, rearrangements become layouts, and equal elementwise steps are merged. Each of
those is done at the size that its operands really have, without the axes that only repeat.
"""

import enum
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import source_info_util
from jax.extend.core import Jaxpr, JaxprEqn, Literal, jaxprs_in_params

from jax_ops import _native, dtypes, lowering
from jax_ops.fusion import arrays, jaxprs
from jax_ops.fusion.fragments import Fragment, fragment_of
from jax_ops.fusion.rearrangements import compose, layouts_of
from jax_ops.layout import Layout, Shape

FUSE = "jax_ops_fuse"

# By the time of lowering, these are plain calls of this parameter: their rules have been used.
_CALLS = {
    FUSE: "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "custom_vmap_call": "call",
    "eval_jaxpr": "call_jaxpr",
    "jit": "jaxpr",
    "remat2": "jaxpr",
}
# The bodies that are planned in their turn. That of a reducer must never be listed.
BODIES = {
    "cond": ("branches",),
    "jit": ("jaxpr",),
    "remat2": ("jaxpr",),
    "scan": ("jaxpr",),
    "shard_map": ("jaxpr",),
    "while": ("cond_jaxpr", "body_jaxpr"),
}
_IDENTITIES = {"copy", "name", "stage", "stop_gradient"}
# XLA merges repeats of these itself, but too late for us to merge the work that reads them.
_MERGED = {
    *("bitcast_convert_type", "concatenate", "dynamic_slice", "gather", "iota", "pvary", "reshape"),
    *("dot_general", "reduce_max", "reduce_sum", "jax_ops_matmul", "jax_ops_max", "jax_ops_sum"),
}


class Kind(enum.Enum):
    ELEMENTWISE = enum.auto()
    ARRAY_OP = enum.auto()  # One of our reductions or products.
    CONTROL_FLOW = enum.auto()
    OTHER = enum.auto()


@dataclass(eq=False, slots=True)
class Node:
    """An array that exists: an input, a constant, or the result of a step."""

    aval: Any
    step: "Step | None" = None
    constant: Any = None


class Read(NamedTuple):
    node: Node
    layout: Layout | None = None  # None is the whole array as it is.

    def viewed(self, layout: Layout | None) -> "Read":
        if layout is None:
            return self
        return Read(self.node, _composed(self.layout, layout))


@dataclass(eq=False, slots=True)
class Step:
    kind: Kind
    eqn: JaxprEqn
    reads: list[Read]  # If it is elementwise, each has the shape of the result.
    strict: bool
    site: source_info_util.SourceInfo
    fragment: Fragment | None = None
    required: bool = False  # It must run in our kernels, whatever that costs.
    results: list[Node] = field(default_factory=list)
    follows: "Step | None" = None  # The last step before it with effects, if it has any itself.

    @property
    def name(self) -> str:
        return self.eqn.primitive.name.replace("jax_ops_", "jo.")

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
    jaxpr: Jaxpr,
    strict: bool,
    is_faster: Callable[[JaxprEqn], bool],
    site: source_info_util.SourceInfo | None,
) -> Graph:
    """`is_faster` picks the array primitives that become our ops even if it is not strict."""
    builder = _Builder(is_faster)
    inputs = [Node(var.aval) for var in jaxpr.invars]
    outputs = builder.add_jaxpr(jaxpr, list(map(Read, inputs)), strict, site)
    needed = {read.node.step for read in outputs} | {builder.last_effect}
    for step in reversed(builder.steps):
        if step in needed:
            needed.update(step.producers())
    return Graph(inputs, [step for step in builder.steps if step in needed], outputs)


def is_inexact(eqn: JaxprEqn) -> bool:
    """Whether floating-point numbers pass through it."""
    types = (getattr(atom.aval, "dtype", None) for atom in (*eqn.invars, *eqn.outvars))
    return any(map(_is_inexact_dtype, types)) or any(
        is_inexact(inner) for body in jaxprs_in_params(eqn.params) for inner in body.eqns
    )


def rounds(eqn: JaxprEqn) -> bool:
    """Whether an array primitive computes with floats. A sort by integers only moves them."""
    keys = eqn.invars[: eqn.params.get("num_keys")]
    results = [] if "num_keys" in eqn.params else eqn.outvars
    return any(_is_inexact_dtype(aval.dtype) for aval in jaxprs.types(keys, results))


@functools.cache
def _is_inexact_dtype(dtype: Any) -> bool:
    return dtype is not None and jnp.issubdtype(dtype, jnp.inexact)


@functools.lru_cache(maxsize=4096)
def _composed(inner: Layout | None, outer: Layout) -> Layout | None:
    layout = compose(inner, outer) if inner else outer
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


def _is_plain_call(eqn: JaxprEqn) -> bool:
    params = eqn.params
    if eqn.primitive.name == "remat2":  # Its barrier is what keeps the work from being merged.
        return not (params["differentiated"] and params["prevent_cse"])
    if eqn.primitive.name == "jit":
        shardings = (*params["in_shardings"], *params["out_shardings"])
        is_placed = any(isinstance(sharding, jax.sharding.Sharding) for sharding in shardings)
        return not is_placed and not any((*params["in_layouts"], *params["out_layouts"]))
    return eqn.primitive.name in _CALLS


def _is_one(read: Read) -> bool:
    node = read.node
    return not node.aval.shape and node.aval.dtype in dtypes.FLOATS and node.constant == 1


class _Builder:
    def __init__(self, is_faster: Callable[[JaxprEqn], bool]) -> None:
        self._is_faster = is_faster
        self.steps: list[Step] = []
        self.last_effect: Step | None = None
        self._known: dict[Any, Node] = {}
        self._definitions: dict[Any, Any] = {}

    def add_jaxpr(
        self,
        body: Any,
        inputs: Sequence[Read],
        strict: bool,
        site: source_info_util.SourceInfo | None,
    ) -> list[Read]:
        """`site` replaces the equations' own source lines."""
        jaxpr, constants = jaxprs.opened(jaxprs.expanded(body))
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
            key: Any = aval, np.asarray(value, aval.dtype).tobytes()
        else:
            key = aval, id(value)
        return Read(self._known.setdefault(key, Node(aval, constant=value)))

    def _add(
        self, eqn: JaxprEqn, reads: list[Read], strict: bool, site: source_info_util.SourceInfo
    ) -> list[Read]:
        name = eqn.primitive.name
        if name in _IDENTITIES:
            return reads
        if _is_plain_call(eqn):
            body = eqn.params[_CALLS[name]]
            is_hidden = site is not eqn.source_info or (
                name != FUSE and jaxprs.is_library_code(getattr(body, "jaxpr", body))
            )
            strict = strict or (name == FUSE and eqn.params["strict"])
            return self.add_jaxpr(body, reads, strict, site if is_hidden else None)
        if layouts := layouts_of(eqn):
            return [reads[0].viewed(layout) for layout in layouts]

        step = Step(Kind.OTHER, eqn, reads, strict, site)
        shapes = [getattr(atom.aval, "shape", ()) for atom in (*eqn.invars, *eqn.outvars)]
        is_empty = any(0 in shape for shape in shapes)
        fits = not is_empty and all(len(shape) <= _native.MAX_RANK for shape in shapes)
        if fits and (fragment := fragment_of(eqn, strict)):
            return [self._add_elementwise(step, fragment)]
        if name == "polynomial":
            return self._add_definition(step, arrays.horner)
        if fits and arrays.is_defined(eqn) and (strict or self._is_faster(eqn)) and rounds(eqn):
            return self._add_definition(step, arrays.DEFINITIONS[name])
        if name in BODIES:
            step.kind = Kind.CONTROL_FLOW
        elif name.startswith("jax_ops_"):
            step.kind, step.required = Kind.ARRAY_OP, True
        if eqn.effects:
            step.follows, self.last_effect = self.last_effect, step
        avals = jaxprs.types(eqn.outvars)
        if name in _MERGED:
            return [Read(self._append_once(step, avals[0], name, *eqn.params.items()))]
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

    def _add_definition(self, step: Step, definition: Any) -> list[Read]:
        eqn = step.eqn
        avals, results = jaxprs.types(eqn.invars), jaxprs.types(eqn.outvars)

        def function(*operands: Any) -> list[Any]:
            return jax.tree.leaves(definition(*operands, result=results[0], **eqn.params))

        key = (eqn.primitive, tuple(eqn.params.items()), *avals)
        if key not in self._definitions:
            # Where mesh axes are explicit, the definition need not spell out its shardings.
            mesh = results[0].sharding.mesh
            if axes := mesh.explicit_axes:
                shardings = [aval.sharding for aval in results]
                function = jax.sharding.auto_axes(function, axes=axes, out_sharding=shardings)
            with eqn.ctx.manager:
                named = [(axis, mesh.shape[axis]) for axis in mesh.manual_axes]
                self._definitions[key] = jax.make_jaxpr(function, axis_env=named)(*avals)
        return self.add_jaxpr(self._definitions[key], step.reads, step.strict, step.site)

    def _add_elementwise(self, step: Step, fragment: Fragment) -> Read:
        eqn, (aval,) = step.eqn, jaxprs.types(step.eqn.outvars)
        is_ours = eqn.primitive in lowering.EMITTERS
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
            if eqn.primitive.name == "mul" and len(fragment.program.instructions) == 1:
                for factor, other in (reads, reads[::-1]):
                    if _is_one(factor):
                        return other.viewed(back)
        if back:
            spec = jax.P(*(aval.sharding.spec[axis] for axis in kept))
            aval = aval.update(shape=back.base_shape, sharding=aval.sharding.update(spec=spec))
        step.kind, step.reads, step.fragment = Kind.ELEMENTWISE, reads, fragment
        step.required = is_ours or (step.strict and is_inexact(eqn))
        return Read(self._append_once(step, aval, fragment, eqn.params.get("inplace")), back)
