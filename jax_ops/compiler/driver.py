"""Writes a program's entry function, which runs its scopes and gives each stage its memory."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from jax_ops.compiler import nests, reductions, services
from jax_ops.compiler.arithmetic import element_of
from jax_ops.compiler.assembly import Function, Module, Register, Variable, integer
from jax_ops.compiler.buffers import Buffer
from jax_ops.compiler.elements import Elements, positions
from jax_ops.compiler.indices import Index, whole
from jax_ops.compiler.nests import Nest
from jax_ops.compiler.stages import Stage, find_stages, in_registers, is_long_reduction
from jax_ops.compiler.storage import Arena, Lifetimes
from jax_ops.compiler.sweeps import Sweeps
from jax_ops.compiler.tiles import NestWriter
from jax_ops.compiler.values import (
    Apply,
    Branch,
    Call,
    Constant,
    Empty,
    Input,
    Loop,
    Outcome,
    Parameter,
    Program,
    Reshape,
    Scope,
    Update,
    Value,
)


@dataclass(frozen=True)
class Source:
    """The function `entry` takes the inputs, the outputs, and last a scratch array."""

    text: str
    sizes: tuple[int, ...]  # The bytes of each of those.
    input_count: int
    aliases: dict[int, int]  # For each input that is overwritten, the output that it becomes.


def write(program: Program, lanes: int) -> Source:
    """`lanes` is the number of 32-bit elements in a vector register."""
    return _Driver(program, lanes).write()


class _Driver:
    def __init__(self, program: Program, lanes: int) -> None:
        self._program = program
        self._stages = find_stages(program)
        self._by_scope: dict[Scope, list[Stage]] = defaultdict(list)
        for value, stage in self._stages.items():
            self._by_scope[value.scope].append(stage)

        self._f = f = Function(Module(), ["ptr", "ptr"])
        self._context = f.parameters[0]
        count = len(program.inputs) + len(program.root.results) + 1
        slots = (f.advance(f.parameters[1], "ptr", integer(i)) for i in range(count))
        *self._arrays, scratch = (f.load(slot, "ptr", 1, is_fresh=True) for slot in slots)
        self._arena, self._scratch = Arena(), scratch
        self._elements = Elements(f, self)
        self._sweeps = Sweeps(self._elements, lanes, self._arena, scratch)

        self._buffers: dict[Value, Buffer] = {}
        self._offsets: dict[Value, int] = {}  # Of those that hold a part of the arena.
        self._scalars: dict[
            Value, tuple[list[Register], int]
        ] = {}  # With the level of their scope.

    def write(self) -> Source:
        inputs, root = self._program.inputs, self._program.root
        arrays = zip((*inputs, *root.results), self._arrays, strict=True)
        buffers = [Buffer.of(value, pointer) for value, pointer in arrays]
        self._buffers.update(zip(inputs, buffers, strict=False))
        outputs = buffers[len(inputs) :]
        lifetimes = self._plan(root)
        self._run(root, lifetimes, outputs)

        aliases = {}
        for position, (value, to) in enumerate(zip(root.results, outputs, strict=True)):
            if value.is_small:
                self._store_scalars(to, self._scalars_of(value))
            elif isinstance(first := lifetimes.first_of(value), Input):
                aliases[inputs.index(first)] = position
        sizes = (*(x.bytes for x in (*inputs, *root.results)), self._arena.size)
        return Source(self._f.module.text(self._f.body()), sizes, len(inputs), aliases)

    # Where the stages are, for `Elements`.

    def is_stage(self, value: Value) -> bool:
        return value in self._stages

    def scalars(self, value: Value) -> Sequence[Register] | None:
        return self._scalars[value][0] if value in self._scalars else None

    def buffer(self, value: Value) -> Buffer:
        """Scalars are put on the stack only once something needs them there."""
        if value not in self._buffers:
            is_constant = isinstance(value, Constant)
            scalars, level = (self._scalars_of(value), 0) if is_constant else self._scalars[value]
            self._buffers[value] = Buffer.of(value, self._f.slot(value.bytes))
            with self._f.at_level(level):
                self._store_scalars(self._buffers[value], scalars)
        return self._buffers[value]

    def _scalars_of(self, value: Value) -> list[Register]:
        self._f.begin_stage()
        return [self._elements.at(value, position) for position in positions(value.shape)]

    def _store_scalars(self, to: Buffer, scalars: Sequence[Register]) -> None:
        to.store(self._f, [(Index(i), x) for i, x in enumerate(scalars)])

    def _keep_scalars(self, value: Value, scalars: list[Register]) -> None:
        self._scalars[value] = scalars, self._f.level

    # Scopes.

    def _plan(self, scope: Scope, parameters: Sequence[Value] = ()) -> Lifetimes:
        return Lifetimes(scope, nests.order(self._by_scope[scope]), parameters)

    def _run(
        self, scope: Scope, lifetimes: Lifetimes, destinations: Sequence[Buffer | None]
    ) -> None:
        """Each large result is left in its destination, unless it takes over an input's memory."""
        for result, to in zip(scope.results, destinations, strict=True):
            if to is not None and not result.is_small:
                first = lifetimes.first_of(result)
                self._buffers.setdefault(
                    first, Buffer.of(first, to.pointer, is_padded=to.is_padded)
                )
        for unit, dying in zip(lifetimes.units, lifetimes.dying, strict=True):
            self._f.begin_stage()
            if isinstance(unit, Nest):
                self._run_nest(unit, dying)
            else:
                self._run_stage(unit, lifetimes)
            for value in dying:
                self._release(value)

    def _allocate(self, value: Value) -> Buffer:
        """Its destination, if it has one, or else new memory."""
        if value.is_small:
            self._buffers[value] = Buffer.of(value, self._f.slot(value.bytes))
        elif value not in self._buffers:
            self._buffers[value], self._offsets[value] = self._sweeps.allocate(
                value, whole(value.shape)
            )
        return self._buffers[value]

    def _release(self, value: Value) -> None:
        if value in self._offsets:
            self._arena.give_back(self._offsets.pop(value))

    def _start_from(self, value: Value, source: Value, lifetimes: Lifetimes) -> Buffer:
        """Memory for the value, which holds the elements of `source`."""
        if value in lifetimes.source:
            old = self._buffers[source]
            self._buffers[value] = Buffer.of(value, old.pointer, is_padded=old.is_padded)
            if source in self._offsets:
                self._offsets[value] = self._offsets.pop(source)
        elif isinstance(source, Empty):
            self._allocate(value)
        elif value.is_small:
            self._store_scalars(self._allocate(value), self._scalars_of(source))
        else:
            self._f.copy(self._allocate(value).pointer, self.buffer(source).pointer, value.bytes)
        return self._buffers[value]

    # Stages.

    def _run_stage(self, stage: Stage, lifetimes: Lifetimes) -> None:
        value, sweeps = stage.value, self._sweeps
        if isinstance(value, Input | Constant | Parameter | Outcome):
            return
        if isinstance(value, Loop):
            self._run_loop(value, lifetimes)
        elif isinstance(value, Branch):
            self._run_branch(value)
        elif isinstance(value, Apply) and value.is_small:
            self._keep_scalars(value, sweeps.apply_to_scalars(value))
        elif in_registers(value):
            computed = functools.partial(self._elements.computed, value)
            self._keep_scalars(value, list(map(computed, positions(value.shape))))
        elif isinstance(value, Empty):
            self._allocate(value)
        elif isinstance(value, Reshape):
            self._start_from(value, value.operands[0], lifetimes)
        elif isinstance(value, Update):
            sweeps.update(value, self._start_from(value, value.operands[0], lifetimes))
        elif isinstance(value, Call):
            operands = [self.buffer(x).pointer for x in value.operands]
            result = self._allocate(value).pointer
            services.call_engine(self._f, self._context, value, operands, result)
        elif is_long_reduction(value):
            reductions.reduce(sweeps, stage, whole(value.shape), self._allocate(value))
        else:
            sweeps.compute(stage, whole(stage.space), self._allocate(value))

    def _run_nest(self, nest: Nest, dying: Sequence[Value]) -> None:
        writer = NestWriter(nest, self._sweeps, self._context)
        local = {stage.value for stage in nest.stages}.intersection(dying)
        for stage in nest.stages:
            if stage.value not in local:
                self._allocate(stage.value)
        offsets = {x: self._arena.take(writer.state_bytes) for x in nest.stages if x.is_total}
        states = {x: self._f.advance(self._scratch, "i8", integer(at)) for x, at in offsets.items()}
        writer.write(local, states)
        for offset in offsets.values():
            self._arena.give_back(offset)

    def _variables(self, value: Value) -> list[Variable]:
        return [self._f.variable(element_of(value.dtype)) for _ in range(value.size)]

    def _assign(self, variables: dict[int, list[Variable]], values: Sequence[Value]) -> None:
        for position, own in variables.items():
            if not isinstance(values[position], Empty):
                for variable, x in zip(own, self._scalars_of(values[position]), strict=True):
                    self._f.assign(variable, x)

    def _read(self, variables: dict[int, list[Variable]], values: Sequence[Value]) -> None:
        for position, own in variables.items():
            self._keep_scalars(values[position], list(map(self._f.value_of, own)))

    def _release_unused(self, outcomes: Sequence[Value]) -> None:
        for outcome in outcomes:
            if outcome not in self._stages:
                self._release(outcome)

    def _run_branch(self, branch: Branch) -> None:
        f, outcomes = self._f, branch.outcomes
        (selector,) = self._scalars_of(branch.operands[0])
        variables = {i: self._variables(x) for i, x in enumerate(outcomes) if x.is_small}
        destinations = [None if x.is_small else self._allocate(x) for x in outcomes]
        for position, scope in enumerate(branch.scopes):
            with f.when(f.binary("icmp eq", selector, integer(position, selector.element))):
                self._run(scope, self._plan(scope), destinations)
                self._assign(variables, scope.results)
        self._read(variables, outcomes)
        self._release_unused(outcomes)

    def _run_loop(self, loop: Loop, outer: Lifetimes) -> None:
        """A large array that is not updated in place has two buffers, which change places."""
        f, (body,) = self._f, loop.scopes
        lifetimes = self._plan(body, loop.parameters)
        variables = {i: self._variables(x) for i, x in enumerate(loop.operands) if x.is_small}
        self._assign(variables, loop.operands)
        pairs: dict[int, tuple[Variable, Variable]] = {}
        spares = []
        for i, (parameter, outcome) in enumerate(zip(loop.parameters, loop.outcomes, strict=True)):
            if i in variables:
                continue
            own = self._buffers[parameter] = self._start_from(outcome, loop.operands[i], outer)
            if lifetimes.first_of(body.results[i]) is not parameter:
                spare, offset = self._sweeps.allocate(parameter, whole(parameter.shape))
                pairs[i] = f.holding(own.pointer), f.holding(spare.pointer)
                spares.append(offset)

        with f.while_true(variables[0][0]):
            self._read(variables, loop.parameters)
            destinations: list[Buffer | None] = [None] * len(loop.operands)
            for i, pair in pairs.items():
                current, following = map(f.value_of, pair)
                own = self._buffers[loop.parameters[i]]
                self._buffers[loop.parameters[i]] = own._replace(pointer=current)
                destinations[i] = own._replace(pointer=following)
                f.assign(pair[0], following)
                f.assign(pair[1], current)
            self._run(body, lifetimes, destinations)
            self._assign(variables, body.results)

        self._read(variables, loop.outcomes)
        for i, pair in pairs.items():
            current, own = f.value_of(pair[0]), self._buffers[loop.outcomes[i]]
            with f.when(f.binary("icmp ne", current, own.pointer)):
                f.copy(own.pointer, current, loop.outcomes[i].bytes)
        for offset in spares:
            self._arena.give_back(offset)
        self._release_unused(loop.outcomes)
