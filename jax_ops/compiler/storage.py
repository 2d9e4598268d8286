"""When each stored array of a scope is last read, and which take over the memory of another."""

import bisect
from collections.abc import Iterator, Sequence

from jax_ops.compiler.nests import Nest, Unit
from jax_ops.compiler.stages import Stage
from jax_ops.compiler.values import Input, Loop, Parameter, Reshape, Scope, Update, Value

_ALIGNMENT = 64


class Lifetimes:
    def __init__(self, scope: Scope, units: Sequence[Unit], parameters: Sequence[Value]) -> None:
        """`parameters` are those of the loop whose body this is."""
        last: dict[Value, int] = {}
        for position, unit in enumerate(units):
            stages = unit.stages if isinstance(unit, Nest) else [unit]
            last.update((x, position) for x in (*(s.value for s in stages), *unit.reads))
        last.update((x, len(units)) for x in scope.results)
        self.units = units
        self.dying: list[list[Value]] = [[] for _ in units]  # Those that each unit is last to need.
        for value, position in last.items():
            if value.scope is scope and position < len(units):
                self.dying[position].append(value)

        # For each value that is made in place, the one whose memory it takes.
        self.source: dict[Value, Value] = {}
        for position, unit in enumerate(units):
            if isinstance(unit, Stage):
                for value, source in _overwritten(unit):
                    if source.scope is scope and last[source] == position:
                        self.source[value] = source
        self._keep_lent_memory_in_place(scope, parameters)

    def first_of(self, value: Value) -> Value:
        """The value for which its memory is first needed."""
        while value in self.source:
            value = self.source[value]
        return value

    def _keep_lent_memory_in_place(self, scope: Scope, parameters: Sequence[Value]) -> None:
        """An input may be overwritten only to become an output, and a parameter to become its own
        next value. Otherwise the first value that would take its memory gets a copy."""
        heirs = {source: value for value, source in self.source.items()}
        places = {result: position for position, result in enumerate(scope.results)}
        for lent in [x for x in heirs if isinstance(x, Input | Parameter)]:
            end: Value = lent
            while end in heirs:
                end = heirs[end]
            if isinstance(lent, Input):
                may_overwrite = end in places
            else:
                may_overwrite = end not in places or parameters[places[end]] is lent
            if not may_overwrite:
                del self.source[heirs[lent]]


def _overwritten(stage: Stage) -> Iterator[tuple[Value, Value]]:
    """Each large result that could be made in the memory of an operand, with that operand."""
    value = stage.value
    if isinstance(value, Update | Reshape) and not value.is_small:
        if value.operands[0] not in value.operands[1:]:
            yield value, value.operands[0]
    elif isinstance(value, Loop):
        for outcome, initial in zip(value.outcomes, value.operands, strict=True):
            is_private = value.operands.count(initial) == 1 and initial not in stage.captures
            if is_private and not initial.is_small:
                yield outcome, initial


class Arena:
    """Hands out ranges of one block of memory, whose size is known only at the end."""

    def __init__(self) -> None:
        self.size = 0
        self._taken: list[tuple[int, int]] = []

    def take(self, size: int) -> int:
        """The offset of the first gap that is large enough."""
        size = -(-size // _ALIGNMENT) * _ALIGNMENT
        offset = 0
        for start, end in self._taken:
            if start - offset >= size:
                break
            offset = end
        bisect.insort(self._taken, (offset, offset + size))
        self.size = max(self.size, offset + size)
        return offset

    def give_back(self, offset: int) -> None:
        del self._taken[bisect.bisect(self._taken, (offset, offset))]
