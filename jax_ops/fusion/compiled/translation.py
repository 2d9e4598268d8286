"""Turns the steps of a graph into the compiler's values."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jax_ops.compiler.builder import Builder
from jax_ops.compiler.values import SMALL, Value, View
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.core.layout import Layout, Shape
from jax_ops.fusion import costs, graph, jaxprs
from jax_ops.fusion.graph import Graph, Node, Read, Role, Step
from jax_ops.fusion.rules.foreign import FOREIGN, traced_impl
from jax_ops.fusion.rules.rule import RULES_BY_NAME, Declined, F, Function, call
from jax_ops.fusion.strictness import Strictness
from jax_ops.primitives.kind import Kind

# An array is one value; or two, for the parts of a complex number and the words of a random key; or
# none, if it has no elements.
Parts = tuple[Value, ...]

UINT32 = np.dtype(np.uint32)

# A loop of more instructions than about this stays with XLA, and its body is compiled by itself.
MOST_WEIGHT = 40_000

# Each takes the translator, the step, and the parts of each operand. It gives those of each result.
Translate = Callable[["Translator", Step, Sequence[Parts]], Sequence[Parts]]
BY_ROLE: dict[Role, Translate] = {}
BY_NAME: dict[str, Translate] = {}
BY_KIND: dict[Kind, Translate] = {}


def translates(names: str) -> Callable[[F], F]:
    """For a function of the translator and of the operands' parts, which gives one result's parts.

    As a rule's function does, it names the parameters that it wants, or `result`, or `step`.
    """

    def register(function: F) -> F:
        def translate(t: "Translator", step: Step, operands: Sequence[Parts]) -> Sequence[Parts]:
            if not all(operands):
                raise Declined("it has an empty operand")
            available = {**step.eqn.params, "result": step.results[0].aval, "step": step}
            return [tuple(call(function, (t, *operands), available))]

        BY_NAME.update(dict.fromkeys(names.split(), translate))
        return function

    return register


@functools.cache
def part_dtypes(dtype: Any) -> tuple[DType, ...]:
    if isinstance(dtype, np.dtype) and dtype in dtypes.ALL:
        return (np.finfo(dtype).dtype,) * 2 if dtype in dtypes.COMPLEX else (dtype,)
    if dtype == jax.eval_shape(lambda: jax.random.key(0, impl="threefry2x32")).dtype:
        return UINT32, UINT32
    raise Declined(f"we compile nothing on {dtype}")


def parts_of(aval: Any) -> tuple[DType, ...]:
    """The dtype of each part of an array of this type."""
    if not isinstance(aval, jax.core.ShapedArray) or not all(type(n) is int for n in aval.shape):
        raise Declined("it is no array of a known size")
    if any(aval.sharding.spec) or aval.sharding.spec.unreduced or aval.manual_axis_type.unreduced:
        raise Declined("it is sharded")
    return () if 0 in aval.shape or aval.dtype == jax.dtypes.float0 else part_dtypes(aval.dtype)


def is_key(aval: Any) -> bool:
    return jnp.issubdtype(aval.dtype, jax.dtypes.prng_key)


class Translator:
    def __init__(self, graphs: dict[Any, Any]) -> None:
        """`graphs` caches those of bodies and definitions, and may be shared."""
        self.b = Builder()
        self.inputs: list[Node] = []  # One for each input of the program.
        self.steps: dict[Step, None] = {}  # All so far, those of bodies too.
        self.is_in_loop = False
        self.turns = 1.0  # About how often the steps that are being translated will run.
        self.gain = 0.0  # In nanoseconds, by the cost model.
        self._graphs = graphs
        self._given: dict[Node, Parts] = {}
        self._arrays: dict[Node, Parts] = {}  # Those of the graph that is being translated.

    def add(self, step: Step) -> None:
        """Raises `Declined` if it cannot be compiled."""
        if step.refusal or step.eqn.effects or step.eqn.params.get("inplace") is not None:
            raise Declined("it is refused, or has effects")
        self.steps[step] = None
        wanted = [parts_of(node.aval) for node in step.results]
        results: Sequence[Parts] = [()] * len(wanted)
        if any(wanted):
            results = self._translation(step)(self, step, list(map(self.read, step.reads)))
            self.gain += self.turns * costs.compiled_saving(step)
        for node, parts, own in zip(step.results, results, wanted, strict=True):
            assert [(x.shape, x.dtype) for x in parts] == [(node.aval.shape, d) for d in own], (
                step.name
            )
            self._arrays[node] = parts

    def read(self, read: Read) -> Parts:
        node, layout = read
        parts = self._arrays[node] if node in self._arrays else self._from_outside(node)
        return () if layout and 0 in layout.shape else self.view(parts, layout)

    def view(self, parts: Parts, layout: Layout | None) -> Parts:
        return tuple(self.b.view(x, layout) for x in parts)

    def full(self, number: Any, shape: Shape, dtype: Any) -> Parts:
        own = part_dtypes(dtype)
        numbers = np.asarray(number, dtype if isinstance(dtype, np.dtype) else own[0])
        split = (numbers.real, numbers.imag) if numbers.dtype.kind == "c" else [numbers] * len(own)
        return tuple(self.b.broadcast(self.b.constant(x, own[0]), shape) for x in split)

    def packed(self, parts: Parts) -> Value:
        """As it lies in memory: with a last axis for its parts, if it has two."""
        first = parts[0]
        if len(parts) == 1:
            return first
        base = first.operands[0] if isinstance(first, View) else first
        if base.shape == (*first.shape, 2) and self.unpacked(base, 2) == parts:
            return base
        return self.b.stack(parts, len(first.shape))

    def unpacked(self, x: Value, count: int) -> Parts:
        return (x,) if count == 1 else tuple(self.b.index(x, (..., k)) for k in range(count))

    def graph_of(
        self, body: Any, strict: Strictness, known: Mapping[int, Any] | None = None
    ) -> Graph:
        """`known` has the inputs, after any constants of the body's own, whose values are known."""
        key = id(body), strict, tuple((i, x.tobytes()) for i, x in (known or {}).items())
        if key not in self._graphs:
            self._graphs[key] = body, graph.build(body, strict, True, None, known or {})
        found: Graph = self._graphs[key][1]
        return found

    def run(self, body: Graph, operands: Sequence[Parts]) -> list[Parts]:
        outer, self._arrays = self._arrays, dict(zip(body.inputs, operands, strict=True))
        limit = self.b.weight + MOST_WEIGHT
        try:
            for step in body.steps:
                self.add(step)
                if self.b.weight > limit:
                    raise Declined("it is too long to compile whole")
            return list(map(self.read, body.outputs))
        finally:
            self._arrays = outer

    def expand(self, step: Step, function: Function, operands: Sequence[Parts]) -> list[Parts]:
        """Translates a function of arrays that stands for the step, as a rule's definition does."""
        eqn = step.eqn
        avals, results = jaxprs.types(eqn.invars), jaxprs.types(eqn.outvars)
        strict = max(Strictness.ORDERED_PRODUCTS, graph.strictness_within(step))
        exact = strict == Strictness.EXACT_PRODUCTS
        key = (function, exact, *eqn.params.items(), *avals)
        if key not in self._graphs:
            available = {**eqn.params, "result": results[0], "results": results, "exact": exact}
            self._graphs[key] = jaxprs.trace_in_context(
                eqn, lambda *xs: jax.tree.leaves(call(function, xs, available)), avals
            )
        before = self.steps, self.gain  # To `explain` and the cost model, it is one step.
        self.steps = {}
        found = self.run(self.graph_of(self._graphs[key], strict), operands)
        self.steps, self.gain = before
        return found

    def impl_of(self, step: Step) -> Any:
        if step not in self._graphs:
            self._graphs[step] = traced_impl(step.eqn)
        return self._graphs[step]

    def _translation(self, step: Step) -> Translate:
        name = step.eqn.primitive.name
        if step.role in BY_ROLE:
            return BY_ROLE[step.role]
        if step.kind in BY_KIND:
            return BY_KIND[step.kind]
        if name in BY_NAME and step.rule is RULES_BY_NAME.get(name):
            return BY_NAME[name]
        if step.rule is FOREIGN and not step.kind:
            return _through_impl
        raise Declined("we do not compile it")

    def _from_outside(self, node: Node) -> Parts:
        if node not in self._given:
            aval, own = node.aval, parts_of(node.aval)
            if not own:
                return ()
            shape = (*aval.shape, 2) if len(own) == 2 else aval.shape
            if node.constant is not None and aval.size * len(own) <= SMALL and not is_key(aval):
                numbers = np.array(node.constant, aval.dtype).reshape(-1).view(own[0])
                packed = self.b.constant(numbers.reshape(shape), own[0])
            else:
                packed = self.b.input(shape, own[0])
                self.inputs.append(node)
            self._given[node] = (packed,)
        return self.unpacked(self._given[node][0], len(parts_of(node.aval)))


def _through_impl(t: Translator, step: Step, operands: Sequence[Parts]) -> Sequence[Parts]:
    """Another library's marker would otherwise keep a whole loop from being compiled."""
    if not t.is_in_loop or (body := t.impl_of(step)) is None:
        raise Declined("we do not know it")
    return t.run(t.graph_of(body, step.strict), operands)
