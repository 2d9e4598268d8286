"""Translates loops and branches."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jax_ops.compiler.builder import INDEX
from jax_ops.compiler.values import Value
from jax_ops.core.layout import Layout, Shape
from jax_ops.fusion import costs, jaxprs
from jax_ops.fusion.compiled.arithmetic import choose
from jax_ops.fusion.compiled.movement import clamped
from jax_ops.fusion.compiled.translation import BY_NAME, Parts, Translator, parts_of, translates
from jax_ops.fusion.graph import Graph, Role, Step, known_inputs
from jax_ops.fusion.rules.rule import Declined

# So that the loops of a tiny factorization become straight code.
_MOST_UNROLLED_TURNS = 4
_MOST_UNROLLED_STEPS = 256

_USUAL_TURNS = 32  # What the cost model assumes of a `while`.


def _flat(arrays: Sequence[Parts]) -> list[Value]:
    return list(itertools.chain(*arrays))


def _regrouped(values: Sequence[Value], counts: Sequence[int]) -> list[Parts]:
    remaining = iter(values)
    return [tuple(itertools.islice(remaining, count)) for count in counts]


@contextlib.contextmanager
def _in_loop(t: Translator, turns: int = 1) -> Iterator[None]:
    before = t.is_in_loop, t.turns
    t.is_in_loop, t.turns = True, t.turns * turns
    try:
        yield
    finally:
        t.is_in_loop, t.turns = before


def _loop(
    t: Translator, initial: Sequence[Parts], step: Callable[..., Sequence[Parts]], turns: int
) -> list[Parts]:
    """As `Builder.loop`, on arrays that have parts."""
    counts, earlier = list(map(len, initial)), len(t.steps)
    with _in_loop(t, turns):
        found = t.b.loop(_flat(initial), lambda state: _flat(step(*_regrouped(state, counts))))
        t.gain += t.turns * costs.turn_saving(list(t.steps)[earlier:])
    return _regrouped(found, counts)


def _while(t: Translator, step: Step, operands: Sequence[Parts]) -> list[Parts]:
    """Under `vmap` each member has its own test, and keeps its state once that fails."""
    params = step.eqn.params
    test, body = (t.graph_of(params[name], step.strict) for name in ("cond_jaxpr", "body_jaxpr"))
    first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

    def tested(state: Sequence[Parts]) -> list[Parts]:
        with _in_loop(t):
            ((each,),) = t.run(test, [*operands[:first], *state])
        return [(t.b.reduce("bitwise_or", [each], range(len(each.shape))),), (each,), *state]

    def turn(_: Parts, each: Parts, *state: Parts) -> list[Parts]:
        new = t.run(body, [*operands[first:second], *state])
        if rank := len(each[0].shape):
            masks = [(t.b.spread(each[0], x[0].shape, range(rank)),) if x else () for x in new]
            new = [choose(t, *triple) for triple in zip(masks, new, state, strict=True)]
        return tested(new)

    return _loop(t, tested(operands[second:]), turn, _USUAL_TURNS)[2:]


def _row_of(shape: Shape) -> Layout:
    return Layout.dense(shape).index(0)


def _scan(t: Translator, step: Step, operands: Sequence[Parts]) -> list[Parts]:
    params, b = step.eqn.params, t.b
    consts, carried = jaxprs.scan_counts(step.eqn)
    body = t.graph_of(params["jaxpr"], step.strict, {} if step.strict else known_inputs(step))
    length, xs = int(params["length"]), operands[consts + carried :]
    initial = operands[consts : consts + carried]

    if _is_worth_unrolling(body, length):
        state, rows = initial, list[list[Parts]]()
        for i in range(length)[:: -1 if params["reverse"] else 1]:
            given = [tuple(b.index(part, i) for part in x) for x in xs]
            with _in_loop(t):
                found = t.run(body, [*operands[:consts], *state, *given])
            state = found[:carried]
            rows.insert(0 if params["reverse"] else len(rows), found[carried:])
        ys = (zip(*y, strict=True) for y in zip(*rows, strict=True))
        return [*state, *(tuple(b.stack(pieces, 0) for pieces in y) for y in ys)]

    def turn(_: Parts, count: Parts, *arrays: Parts) -> list[Parts]:
        at = {0: b.map("subtract", length - 1, count[0]) if params["reverse"] else count[0]}
        given = [tuple(b.take(part, _row_of(part.shape), at) for part in x) for x in xs]
        found = t.run(body, [*operands[:consts], *arrays[:carried], *given])
        ys = [
            tuple(
                b.update(whole, row, _row_of(whole.shape), at, range(len(row.shape)))
                for whole, row in zip(*pair, strict=True)
            )
            for pair in zip(arrays[carried:], found[carried:], strict=True)
        ]
        following = b.map("add", count[0], 1)
        return [(b.map("less", following, length),), (following,), *found[:carried], *ys]

    stacked = [node.aval for node in step.results[carried:]]
    empty = [tuple(b.empty(aval.shape, dtype) for dtype in parts_of(aval)) for aval in stacked]
    zero = b.constant(0, INDEX)
    if length == 0:
        return [*initial, *empty]
    return _loop(t, [(b.map("less", zero, length),), (zero,), *initial, *empty], turn, length)[2:]


def _is_worth_unrolling(body: Graph, length: int) -> bool:
    is_short = (
        0 < length <= _MOST_UNROLLED_TURNS and length * len(body.steps) <= _MOST_UNROLLED_STEPS
    )
    return length == 1 or (is_short and all(x.role is not Role.CONTROL_FLOW for x in body.steps))


def _cond(t: Translator, step: Step, operands: Sequence[Parts]) -> Sequence[Parts]:
    bodies = [t.graph_of(branch, step.strict) for branch in step.eqn.params["branches"]]
    if (platforms := step.eqn.params.get("branches_platforms")) is not None:
        return t.run(bodies[_position_of_cpu(platforms)], operands[1:])

    def arm(body: Graph) -> Callable[[], list[Value]]:
        return lambda: _flat(t.run(body, operands[1:]))

    selector, _ = clamped(t.b, operands[0][0], len(bodies) - 1)
    found = t.b.branch(selector, list(map(arm, bodies)))
    return _regrouped(found, [len(parts_of(node.aval)) for node in step.results])


def _position_of_cpu(platforms: Sequence[Any]) -> int:
    """A branch for the platforms `None` is the default, and comes last."""
    for position, names in enumerate(platforms):
        if names is None or "cpu" in names:
            return position
    raise Declined("it has no branch for the CPU")


@translates("platform_index")
def _platform_index(t: Translator, *, platforms: Any, result: Any) -> Parts:
    return (t.b.constant(_position_of_cpu(platforms), result.dtype),)


BY_NAME |= {"while": _while, "scan": _scan, "cond": _cond}
