"""Measure a function against one clause of the contract, on every input or on samples."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jax_ops.checks.accuracy.cases import Case
from jax_ops.checks.accuracy.formats import (
    Floats,
    ignoring_float_errors,
    split_parts,
    to_hex,
    to_operands,
)
from jax_ops.checks.accuracy.sampling import Sampler, all_tuples, whole_domain
from jax_ops.checks.accuracy.searches import complex_searches, real_searches

Function = Callable[..., jax.Array]

_BATCHES = 8
"""About how many batches share the samples."""
_SCREENED_FACTOR = 8
"""Narrow dtypes get this many times the samples, since they rarely need MPFR."""
_MOST_ENUMERATED_BITS = 16
_REFINEMENT_ROUNDS = 2
_REFINED_POINTS = 16
_CALL_LENGTH = 1 << 13
"""Every call has this length, so that a case compiles once."""


@dataclass(frozen=True)
class Finding:
    """One input and what came of it. Each field has an entry per real operand or complex part."""

    input: Sequence[float]
    got: Sequence[float]
    want: Sequence[float]
    error: float

    def __str__(self) -> str:
        at, got, want = (hex_list(values) for values in (self.input, self.got, self.want))
        return f"at {at}: got {got}, want {want} ({self.error:.6g} ULP)"


def hex_list(values: Sequence[float]) -> str:
    return ", ".join(map(to_hex, values))


@dataclass(frozen=True)
class Measurement:
    """A function's results and errors. The last axis of each array runs over the inputs."""

    case: Case
    points: Floats
    got: Floats
    want: Floats
    errors: Floats

    @property
    def worst_error(self) -> float:
        return float(self.errors.max())

    @property
    def worst_typical_error(self) -> float:
        """The worst over the op's typical range, leaving out zeros, subnormals and overflow."""
        op, format = self.case.op, self.case.format
        low, high = np.repeat(op.typical, len(self.points) // op.arity, axis=0).T[..., None]
        sizes = np.abs(np.vstack([self.points, self.want]))
        typical = ((low <= self.points) & (self.points <= high)).all(axis=0)
        typical &= ((format.smallest_normal <= sizes) & (sizes <= format.largest)).all(axis=0)
        return float(self.errors[typical].max(initial=0))

    @property
    def holds(self) -> bool:
        return self.case.allows(self.worst_error)

    def worst(self, count: int) -> list[Finding]:
        """The worst distinct inputs, worst first."""
        findings: dict[bytes, Finding] = {}
        for index in np.argsort(-self.errors, kind="stable"):
            point, got, want = (rows[:, index] for rows in (self.points, self.got, self.want))
            finding = Finding(point.tolist(), got.tolist(), want.tolist(), self.errors[index])
            findings[point.tobytes()] = finding
            if len(findings) == count:
                break
        return list(findings.values())

    def describe_breach(self, count: int = 5) -> str:
        lines = [f"{self.case} breaks its bound of {self.case.bound:g} ULP:"]
        lines += [f"  {found}" for found in self.worst(count) if not self.case.allows(found.error)]
        return "\n".join(lines)

    def joined(self, other: "Measurement") -> "Measurement":
        return Measurement(
            self.case,
            np.hstack([self.points, other.points]),
            np.hstack([self.got, other.got]),
            np.hstack([self.want, other.want]),
            np.hstack([self.errors, other.errors]),
        )


def _derivative(function: Function, argument: int) -> Function:
    """By reverse mode, which runs both the JVP and the transpose rule."""

    def derivative(*operands: jax.Array) -> jax.Array:
        def of_one(operand: jax.Array) -> jax.Array:
            return function(*operands[:argument], operand, *operands[argument + 1 :])

        value, pull_back = jax.vjp(of_one, operands[argument])
        return jnp.asarray(pull_back(jnp.ones_like(value))[0])

    return derivative


class Checker:
    """Measures several functions on the same inputs, so that they share the oracle's work."""

    def __init__(self, case: Case, *functions: Function) -> None:
        self.case = case
        self._compiled = [
            jax.jit(function if case.argument is None else _derivative(function, case.argument))
            for function in functions
        ]

    def _call(self, compiled: Function, points: Floats) -> list[Floats]:
        count = points.shape[1]
        padded = np.pad(points, [(0, 0), (0, -count % _CALL_LENGTH)], constant_values=1)
        operands = to_operands(padded, self.case.dtype)
        with jax.enable_x64(self.case.format.bits == 64):
            pieces = [
                compiled(*(operand[start : start + _CALL_LENGTH] for operand in operands))
                for start in range(0, count, _CALL_LENGTH)
            ]
            return split_parts(np.concatenate([np.asarray(piece) for piece in pieces])[:count])

    def at(self, points: Floats) -> list[Measurement]:
        """Measure each function at `points`, which has a row for each real operand or part."""
        expectation = self.case.expect(points)
        want = np.array([part.rounded() for part in expectation.exact])
        results = [self._call(compiled, points) for compiled in self._compiled]
        return [
            Measurement(self.case, points, np.array(got), want, expectation.error_of(got))
            for got in results
        ]

    def search(self, samples: int, seed: int = 0) -> list[Measurement]:
        """Try every input if there are at most 2^16; or sample, and close in on the worst."""
        case = self.case
        if is_enumerated(case):
            every_input = all_tuples(case.format.every_value(), case.op.arity)
            return self.at(_representable(case, [every_input]))
        if case.cost > 1:
            samples //= case.cost
        elif case.format.bits < 64 and not case.is_complex:
            samples *= _SCREENED_FACTOR
        rng = np.random.default_rng([seed, zlib.crc32(str(case).encode())])
        sampler = Sampler(case.format, rng, max(samples // _BATCHES, 1))
        measurements = self.at(_representable(case, _batches(case, sampler)))
        for _ in range(_REFINEMENT_ROUNDS):
            nearby = _around_worst(measurements[0], sampler)
            # The first point keeps the batch from being empty.
            closer = self.at(case.within_domain(np.hstack([measurements[0].points[:, :1], nearby])))
            measurements = [old.joined(new) for old, new in zip(measurements, closer, strict=True)]
        return measurements


def is_enumerated(case: Case) -> bool:
    """Whether a search tries every input."""
    is_few = case.format.bits * case.op.arity <= _MOST_ENUMERATED_BITS
    return is_few and not case.is_complex and case.cost == 1


@ignoring_float_errors()
def _batches(case: Case, sampler: Sampler) -> list[ArrayLike]:
    op = case.op
    if case.dtype.kind == "c":
        typical = [interval for interval in op.typical for _ in range(2)]
        return [*whole_domain(sampler, typical), *complex_searches(sampler, op.name, op.arity)]
    batches = whole_domain(sampler, op.typical)
    if case.is_complex:
        return batches
    if case.cost > 1:
        specials = np.asarray(batches[0])
        batches[0] = specials[:, sampler.rng.choice(specials.shape[1], 4 * sampler.count)]
    else:
        batches += real_searches(sampler, op.name, op.arity, case.formula)
    if case.definition.searches:
        batches += case.definition.searches(sampler)
    return batches


def _representable(case: Case, batches: Sequence[ArrayLike]) -> Floats:
    points = case.format.round(np.hstack(batches))
    # The sign of a NaN is outside the contract, so copysign must not be given a negative one.
    return case.within_domain(np.where(np.isnan(points), np.nan, points))


def _around_worst(measurement: Measurement, sampler: Sampler) -> Floats:
    worst = np.argsort(-measurement.errors, kind="stable")[:_REFINED_POINTS]
    centres = measurement.points[:, sampler.rng.choice(worst, sampler.count)]
    return np.array([sampler.one_of(row, sampler.near(row), sampler.near(row)) for row in centres])
