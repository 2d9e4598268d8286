"""What we know about one of JAX's primitives, and how a module of rules states it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar, Unpack

from jax.extend.core import JaxprEqn, Primitive

from jax_ops.fusion import jaxprs
from jax_ops.primitives.reduce import Reduction

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)


class Declined(Exception):
    """A rule's function raises this for an equation that it cannot serve, and says why.

    The equation then stays with XLA or, in strict mode, is refused with that reason.
    """


def always(eqn: JaxprEqn) -> bool:
    return True


def never(eqn: JaxprEqn) -> bool:
    return False


def has_no_floats(eqn: JaxprEqn) -> bool:
    return not jaxprs.has_floats(eqn)


class Fields(TypedDict, total=False):
    """The optional fields of a rule, which `Rule` explains."""

    inline: Callable[[JaxprEqn, bool], Any]
    bodies: tuple[str, ...]
    is_identity: bool
    view: Function
    formula: Function
    fast_formula: Function | None
    reads_constants: bool
    definition: Function
    takes_empty: bool
    is_product: bool
    spells_shardings: bool
    is_faster: Callable[[JaxprEqn], bool]
    is_exact: Callable[[JaxprEqn], bool]
    copies: bool
    merges: bool
    is_callback: bool
    runs_eagerly: bool
    reduction: Reduction
    lacking: str


@dataclass(frozen=True, kw_only=True)
class Rule:
    """The ways to run a primitive. The planner takes the first of them that serves an equation.

    A `Function` takes the operands, and as keywords those of the equation's parameters that its
    signature names. It may also name `result` or `results`, for the types of the outputs.
    """

    # Every parameter that we understand. An equation with any other is never rewritten.
    parameters: frozenset[str]

    # Takes the equation and whether it is strict. Gives the jaxpr that it merely calls, or None.
    inline: Callable[[JaxprEqn, bool], Any] | None = None
    # Its parameter `strict` says whether the jaxpr that it calls is strict.
    sets_mode: bool = False
    # The parameters that hold the bodies of a loop or branch. A reducer's body is never one.
    bodies: tuple[str, ...] = ()
    # By the time of lowering, it gives its operand back.
    is_identity: bool = False
    # Takes the operand's shape. Gives each result as a layout over the operand, or None.
    view: Function | None = None

    # One element of the result, in our elementwise ops. These are the bits of strict mode.
    formula: Function | None = None
    # The same for the default mode, which leaves the primitive to XLA if this is None.
    fast_formula: Function | None = None
    # Both formulas also take `constants`: the value of each operand that is a known scalar.
    reads_constants: bool = False

    # The results, in our ops and in other primitives that have rules. Strict mode runs this.
    definition: Function | None = None
    # It runs even if an operand or a result is empty, since that leaves arithmetic to do.
    takes_empty: bool = False
    # It is traced with explicit mesh axes as they are, and gives its results their shardings.
    spells_shardings: bool = False
    # `exact_products` holds for the products in its definition, which may take it as `exact`.
    is_product: bool = False
    # Whether the default mode gains by running the definition on a CPU.
    is_faster: Callable[[JaxprEqn], bool] = never

    # Whether XLA's own result has the same bits on every platform, so that strict mode may use it.
    is_exact: Callable[[JaxprEqn], bool] = has_no_floats
    # Its floats are only copied, so it works just as well on their bits as integers.
    copies: bool = False
    # Two equations with the same operands and parameters may be run as one.
    merges: bool = True
    # It runs the user's Python, whose results are outside any promise of ours.
    is_callback: bool = False
    # Outside `jit` it does what it cannot inside, such as to move an array to another device.
    runs_eagerly: bool = False
    # The reduction of ours that can stand for it at the end of a region.
    reduction: Reduction | None = None
    # Why strict mode refuses it, if nothing above serves.
    lacking: str = "we have no kernel for it"


# By the name of JAX's primitive. `rule_of` finds them by the primitive itself.
RULES_BY_NAME: dict[str, Rule] = {}

# For the primitives that fusion itself defines.
OWN_RULES: dict[Primitive, Rule] = {}

_SUPPLIED = {"result", "results", "constants", "exact"}


def rule(names: str, parameters: str = "", **fields: Unpack[Fields]) -> None:
    """States the rule of each primitive in `names`, which spaces separate.

    `parameters` are those that the rule's functions do not name: they cannot change what the
    functions compute, or they reach XLA with the equation.
    """
    known = set(parameters.split())
    for function in map(fields.get, ("view", "formula", "definition")):
        if callable(function):
            known |= _keywords(function) - _SUPPLIED
    for name in names.split():
        assert name not in RULES_BY_NAME, name
        RULES_BY_NAME[name] = Rule(parameters=frozenset(known), **fields)


def defines(names: str, parameters: str = "", **fields: Unpack[Fields]) -> Callable[[F], F]:
    """As `rule`, with the decorated function as the definition."""

    def register(definition: F) -> F:
        fields["definition"] = definition
        rule(names, parameters, **fields)
        return definition

    return register


def call(function: Function, operands: Any, available: Mapping[str, Any]) -> Any:
    """Calls a rule's function with the keywords that it names."""
    wanted = _keywords(function)
    return function(*operands, **{name: x for name, x in available.items() if name in wanted})


def _keywords(function: Function) -> set[str]:
    """Its keyword-only parameters. Reading the code object costs far less than a signature."""
    return set(inspect.getargs(function.__code__).args[function.__code__.co_argcount :])
