"""Writes LLVM IR as text. No instruction that this writes has a fast-math flag.

An instruction without effects is written once, outside every loop that its operands allow.
Variables are stack slots, which LLVM turns into registers.
"""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_BITS = {"float": 32, "double": 64, "ptr": 64}
_MANGLED = {"float": "f32", "double": "f64"}


class Register(NamedTuple):
    """A scalar or a vector, or a literal of one."""

    name: str
    element: str  # Such as i32 or double.
    lanes: int = 1
    level: int = 0  # How many loops and branches its instruction is in.

    @property
    def type(self) -> str:
        return type_name(self.element, self.lanes)

    @property
    def is_literal(self) -> bool:
        return self.name[0] != "%"

    @property
    def bits(self) -> int:
        return _BITS.get(self.element) or int(self.element[1:])

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Variable(NamedTuple):
    pointer: Register
    element: str
    lanes: int


def type_name(element: str, lanes: int) -> str:
    return element if lanes == 1 else f"<{lanes} x {element}>"


def integer(number: int, element: str = "i64") -> Register:
    return Register(str(number), element)


def mangled(x: Register) -> str:
    """Its type, as the names of intrinsics spell it."""
    return ("" if x.lanes == 1 else f"v{x.lanes}") + _MANGLED.get(x.element, x.element)


class Module:
    def __init__(self) -> None:
        self._declarations: dict[str, str] = {}
        self._globals: dict[str, str] = {}  # The name of each, by what follows the name.
        self._definitions: list[str] = []

    def declare(self, name: str, result: str, parameters: Sequence[str]) -> None:
        self._declarations[name] = f"declare {result} @{name}({', '.join(parameters)})"

    def table(self, numbers: Sequence[int]) -> Register:
        text = f"[{len(numbers)} x i64] [{', '.join(f'i64 {n}' for n in numbers)}]"
        return self._global(text, f"{{}} = private constant {text}")

    def function(self, body: str) -> Register:
        """Equal functions are compiled once, such as those of a network's layers."""
        return self._global(body, "define internal void {}" + body)

    def text(self, entry_body: str) -> str:
        entry = f"define void @entry{entry_body}"
        weights = '!0 = !{!"branch_weights", i32 1, i32 2000}'
        return "\n".join([*self._declarations.values(), *self._definitions, entry, weights, ""])

    def _global(self, key: str, definition: str) -> Register:
        if key not in self._globals:
            self._globals[key] = f"@g{len(self._globals)}"
            self._definitions.append(definition.replace("{}", self._globals[key], 1))
        return Register(self._globals[key], "ptr")


@dataclass
class _Level:
    """The body of a function, a loop or a branch. Its lines join the outer ones when it ends."""

    floor: int  # Nothing moves out past this level.
    lines: list[str] = field(default_factory=list)
    known: dict[Any, Register] = field(default_factory=dict)


class Function:
    def __init__(self, module: Module, parameters: Sequence[str]) -> None:
        self.module = module
        self.parameters = [Register(f"%p{i}", element) for i, element in enumerate(parameters)]
        self._numbers = itertools.count()
        self._slots: list[str] = []
        self._shared_slots: dict[tuple[str, int], Register] = {}
        self._levels = [_Level(0)]
        self._load_floor = 0

    @property
    def level(self) -> int:
        return len(self._levels) - 1

    def body(self) -> str:
        """All that follows the function's name."""
        header = f"({', '.join(map(str, self.parameters))}) nounwind {{"
        return "\n".join([header, *self._slots, *self._levels[0].lines, "ret void", "}"])

    # Instructions without effects.

    def pure(self, text: str, element: str, lanes: int, *operands: Register) -> Register:
        level = max(self._levels[-1].floor, *(x.level for x in operands))
        known = self._levels[level].known
        if text not in known:
            known[text] = self._named(text, element, lanes, level)
        return known[text]

    def splat(self, x: Register, lanes: int) -> Register:
        if x.lanes == lanes:
            return x
        if x.is_literal:
            return Register(f"splat ({x})", x.element, lanes)
        first = self.insert(Register("poison", x.element, lanes), x, 0)
        return self.shuffle(first, None, [0] * lanes)

    def alike(self, *operands: Register) -> list[Register]:
        """With the scalars among them made vectors, if any is one."""
        lanes = max(x.lanes for x in operands)
        return [self.splat(x, lanes) for x in operands]

    def binary(self, instruction: str, x: Register, y: Register) -> Register:
        """Also a comparison, such as "icmp ult"."""
        if x.lanes != y.lanes:
            x, y = self.alike(x, y)
        element = "i1" if "cmp" in instruction else x.element
        return self.pure(f"{instruction} {x}, {y.name}", element, x.lanes, x, y)

    def negate(self, x: Register) -> Register:
        return self.pure(f"fneg {x}", x.element, x.lanes, x)

    def select(self, condition: Register, x: Register, y: Register) -> Register:
        condition, x, y = self.alike(condition, x, y)
        return self.pure(f"select {condition}, {x}, {y}", x.element, x.lanes, condition, x, y)

    def convert(self, instruction: str, x: Register, element: str) -> Register:
        if x.element == element:
            return x
        return self.pure(f"{instruction} {x} to {type_name(element, x.lanes)}", element, x.lanes, x)

    def intrinsic(self, name: str, *operands: Register, flag: str = "") -> Register:
        """One whose result has the type of its operands. `flag` is a last operand, of type i1."""
        x, *_ = vectors = self.alike(*operands)
        name = f"llvm.{name}.{mangled(x)}"
        self.module.declare(name, x.type, [x.type] * len(vectors) + (["i1"] if flag else []))
        arguments = ", ".join([*map(str, vectors), *([f"i1 {flag}"] if flag else [])])
        return self.pure(f"call {x.type} @{name}({arguments})", x.element, x.lanes, *vectors)

    def any_lane(self, mask: Register) -> Register:
        if mask.lanes == 1:
            return mask
        bits = self.pure(f"bitcast {mask} to i{mask.lanes}", f"i{mask.lanes}", 1, mask)
        return self.binary("icmp ne", bits, integer(0, bits.element))

    def extract(self, x: Register, lane: Register) -> Register:
        return (
            x if x.lanes == 1 else self.pure(f"extractelement {x}, {lane}", x.element, 1, x, lane)
        )

    def insert(self, vector: Register, x: Register, lane: int) -> Register:
        text = f"insertelement {vector}, {x}, i64 {lane}"
        return self.pure(text, x.element, vector.lanes, vector, x)

    def vector(self, scalars: Sequence[Register]) -> Register:
        found = Register("poison", scalars[0].element, len(scalars))
        for lane, x in enumerate(scalars):
            found = self.insert(found, x, lane)
        return found

    def shuffle(self, x: Register, y: Register | None, lanes: Sequence[int]) -> Register:
        """These lanes of x and y, laid end to end."""
        if len(lanes) == 1:
            return self.extract(x, integer(lanes[0]))
        y = y or x._replace(name="poison")
        mask = f"<{len(lanes)} x i32> <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        return self.pure(f"shufflevector {x}, {y}, {mask}", x.element, len(lanes), x, y)

    def advance(self, pointer: Register, element: str, count: Register) -> Register:
        if count.name == "0":
            return pointer
        return self.pure(f"getelementptr {element}, {pointer}, {count}", "ptr", 1, pointer, count)

    def recall(self, key: Any) -> Register | None:
        """What `remember` was given, if that is still within reach."""
        for level in reversed(self._levels):
            if key in level.known:
                return level.known[key]
        return None

    def remember(self, key: Any, x: Register) -> None:
        self._levels[x.level].known[key] = x

    # Memory and calls.

    def slot(self, size: int, alignment: int = 8) -> Register:
        """So many bytes of the stack."""
        name = f"%v{next(self._numbers)}"
        self._slots.append(f"{name} = alloca [{size} x i8], align {alignment}")
        return Register(name, "ptr")

    def shared_slot(self, purpose: str, size: int) -> Register:
        """For memory that is read as soon as it is written, so that the stack stays small."""
        if (purpose, size) not in self._shared_slots:
            self._shared_slots[purpose, size] = self.slot(size, alignment=64)
        return self._shared_slots[purpose, size]

    def variable(self, element: str, lanes: int = 1) -> Variable:
        name = f"%v{next(self._numbers)}"
        self._slots.append(f"{name} = alloca {type_name(element, lanes)}")
        return Variable(Register(name, "ptr"), element, lanes)

    def holding(self, x: Register) -> Variable:
        variable = self.variable(x.element, x.lanes)
        self.assign(variable, x)
        return variable

    def assign(self, variable: Variable, x: Register) -> None:
        self.write(f"store {self.splat(x, variable.lanes)}, {variable.pointer}")

    def value_of(self, variable: Variable) -> Register:
        pointer, element, lanes = variable
        return self._named(
            f"load {type_name(element, lanes)}, {pointer}", element, lanes, self.level
        )

    def begin_stage(self) -> None:
        """From here to the next call, what `load` reads does not change. So a load may leave any
        loop that begins meanwhile."""
        self._load_floor = self.level

    def load(self, pointer: Register, element: str, lanes: int, *, is_fresh: bool) -> Register:
        """`is_fresh` is for memory that the stage itself writes."""
        floor = self.level if is_fresh else min(self._load_floor, self.level)
        level = max(floor, self._levels[-1].floor, pointer.level)
        alignment = Register("", element).bits // 8
        text = f"load {type_name(element, lanes)}, {pointer}, align {alignment}"
        return self._named(text, element, lanes, level)

    def store(self, pointer: Register, x: Register) -> None:
        self.write(f"store {x}, {pointer}, align {x.bits // 8}")

    def copy(self, to: Register, source: Register, size: int) -> None:
        self.call("llvm.memcpy.p0.p0.i64", "void", to, source, integer(size), integer(0, "i1"))

    def call(self, name: str, result: str, *arguments: Register) -> Register:
        self.module.declare(name, result, [x.type for x in arguments])
        text = f"call {result} @{name}({', '.join(map(str, arguments))})"
        if result != "void":
            return self._named(text, result, 1, self.level)
        self.write(text)
        return Register("poison", "void")

    def write(self, line: str) -> None:
        self._levels[-1].lines.append(line)

    def _named(self, text: str, element: str, lanes: int, level: int) -> Register:
        name = f"%v{next(self._numbers)}"
        self._levels[level].lines.append(f"{name} = {text}")
        return Register(name, element, lanes, level)

    # Control flow.

    @contextlib.contextmanager
    def at_level(self, level: int) -> Iterator[None]:
        """Writes at an outer level, in front of the loop or branch that is open there."""
        levels, self._levels = self._levels, self._levels[: level + 1]
        yield
        self._levels = levels

    @contextlib.contextmanager
    def counting(self, start: Register, end: Register, step: int = 1) -> Iterator[Register]:
        """A loop from `start` while below `end`. It runs at least once."""
        counter, label = self.variable("i64"), self._label()
        self._levels.append(_Level(self._levels[-1].floor))
        position = self.value_of(counter)
        yield position
        following = self.binary("add nsw", position, integer(step))
        self.assign(counter, following)
        goes_on = self.binary("icmp slt", following, end)
        self._close(
            [f"store {start}, {counter.pointer}", f"br label %{label}", f"{label}:"],
            [f"br {goes_on}, label %{label}, label %{label}.end", f"{label}.end:"],
        )

    @contextlib.contextmanager
    def while_true(self, goes_on: Variable) -> Iterator[None]:
        label = self._label()
        self._levels.append(_Level(self._levels[-1].floor))
        yield
        test = [f"{label}:", f"%{label}.test = load i1, {goes_on.pointer}"]
        branch = [f"br i1 %{label}.test, label %{label}.body, label %{label}.end", f"{label}.body:"]
        self._close([f"br label %{label}", *test, *branch], [f"br label %{label}", f"{label}.end:"])

    @contextlib.contextmanager
    def when(self, condition: Register, *, is_rare: bool = False) -> Iterator[None]:
        label = self._label()
        self._levels.append(_Level(self.level + 1))
        yield
        hint = ", !prof !0" if is_rare else ""
        self._close(
            [f"br {condition}, label %{label}, label %{label}.end{hint}", f"{label}:"],
            [f"br label %{label}.end", f"{label}.end:"],
        )

    def return_unless(self, status: Register) -> None:
        with self.when(self.binary("icmp eq", status, integer(0, status.element)), is_rare=True):
            self.write(f"ret void\n{self._label()}:")

    def _label(self) -> str:
        return f"b{next(self._numbers)}"

    def _close(self, before: Sequence[str], after: Sequence[str]) -> None:
        inner = self._levels.pop()
        self._levels[-1].lines += [*before, *inner.lines, *after]
