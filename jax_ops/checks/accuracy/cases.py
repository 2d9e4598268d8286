"""One clause of the contract: an op's value, or one derivative, in one dtype."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jax_ops.checks.accuracy import oracle, ulp
from jax_ops.checks.accuracy.complex_definitions import (
    COMPLEX_DEFINITIONS,
    ComplexDefinition,
    exponent_size,
)
from jax_ops.checks.accuracy.definitions import DEFINITIONS, Definition, Formula
from jax_ops.checks.accuracy.formats import Floats, Format, Mask, format_of, ignoring_float_errors
from jax_ops.core.dtypes import COMPLEX, FLOATS
from jax_ops.core.registry import Bound
from jax_ops.ops.bounds import COMPLEX_BOUNDS, COMPLEX_DERIVATIVE_BOUNDS, DERIVATIVE_BOUND
from jax_ops.primitives.record import ElementwiseOp

MEASURED_DTYPES = (*FLOATS, *COMPLEX)

_ABSOLUTE_RADIUS = 0.25
"""A derivative's error is absolute this near to the function's minimum."""


@dataclass(frozen=True)
class Expectation:
    """The right results at some points."""

    exact: Sequence[ulp.Exact]
    """One entry for a real result, two for a complex one."""
    error_of: Callable[[Sequence[Floats]], Floats]
    """The error in ULP of a result given as its parts; 0 where the contract says nothing."""


@dataclass(frozen=True)
class Case:
    """The value of `op` in `dtype`, or its derivative in the operand numbered `argument`."""

    op: ElementwiseOp
    dtype: np.dtype[Any]
    argument: int | None = None

    def __str__(self) -> str:
        return f"{self.op.name}-{self.dtype.name}-{self.quantity}"

    @property
    def quantity(self) -> str:
        return "value" if self.argument is None else f"grad{self.argument}"

    @property
    def format(self) -> Format:
        return format_of(self.dtype)

    @property
    def is_complex(self) -> bool:
        """Whether an operand or the result is."""
        return self.dtype.kind == "c" or self.op.result_dtype(self.dtype).kind == "c"

    @property
    def definition(self) -> Definition:
        return DEFINITIONS[self.op.name]

    @property
    def formula(self) -> Formula:
        if self.argument is None:
            return self.definition.value
        partial = self.definition.partials[self.argument]
        assert partial is not None
        return partial

    @property
    def cost(self) -> int:
        return 1 if self.is_complex else self.definition.cost

    def within_domain(self, points: Floats) -> Floats:
        """Those of the points at which the contract states a bound."""
        if self.is_complex or self.definition.domain is None:
            return points
        with np.errstate(all="ignore"):
            return points[:, self.definition.domain(*points)]

    def _is_absolute(self, points: Floats) -> Mask | bool:
        absolute = self.definition.absolute
        return absolute is not None and absolute(self.argument, *points)

    @property
    def _stated(self) -> Bound:
        if self.op.bound is None:
            raise ValueError(f"{self.op.name}: there is no rounding to measure")
        return self.op.bound

    @property
    def bound(self) -> float:
        if self.is_complex:
            bounds = COMPLEX_BOUNDS if self.argument is None else COMPLEX_DERIVATIVE_BOUNDS
            return bounds[self.format.dtype.name]
        if self.argument is not None:
            return self._stated.float64_derivative if self.format.bits == 64 else DERIVATIVE_BOUND
        return self._stated.float64 if self.format.bits == 64 else self._stated.narrow

    def allows(self, error: float) -> bool:
        """A float64 bound of 1 is strict, so that exact cases are exact."""
        strict = self.dtype == np.float64 and self.bound == 1
        return error < self.bound if strict else error <= self.bound

    @ignoring_float_errors()
    def expect(self, points: Floats) -> Expectation:
        """What the contract demands at `points`, which has a row for each real operand or part."""
        if self.is_complex:
            is_value = self.argument is None
            return self._expect_complex(points) if is_value else self._expect_complex_slope(points)
        return self._expect_value(points) if self.argument is None else self._expect_slope(points)

    def _expect_value(self, points: Floats) -> Expectation:
        exact = oracle.exact_value(self.definition, self.format, points)
        size = np.abs(np.ldexp(exact.whole + exact.fraction, exact.exponent))
        absolute = (size < self._stated.absolute_below) | self._is_absolute(points)

        def error_of(parts: Sequence[Floats]) -> Floats:
            (got,) = parts
            if self.bound == ulp.CORRECTLY_ROUNDED:
                error = ulp.rounding_error(got, exact)
            else:
                error = ulp.ulp_error(got, exact, absolute)
            return np.where(ulp.wrong_zero(got, exact) & ~absolute, np.inf, error)

        return Expectation([exact], error_of)

    def _expect_slope(self, points: Floats) -> Expectation:
        exact = oracle.exact_partial(self.formula, self.format, points, screens=self.cost == 1)
        # A function of one operand has limits at the infinities; one of several may have none.
        defined = ~np.isnan(points[0]) if len(points) == 1 else np.isfinite(points).all(axis=0)
        defined &= ~np.isnan(exact.whole)
        if not self.definition.native and self.cost == 1:
            defined &= ~np.isnan(oracle.screen(self.definition.value, points))
        minimum_at = self.definition.minimum_at
        absolute = minimum_at is not None and np.abs(points[0] - minimum_at) <= _ABSOLUTE_RADIUS
        if self.definition.turns_when_negative and self.format.bits == 64:
            absolute = points[0] < 0
        absolute = absolute | self._is_absolute(points)
        # The sign of a pole at zero depends on the side it is approached from.
        either_sign = (points == 0).any(axis=0) & np.isinf(exact.whole)

        def error_of(parts: Sequence[Floats]) -> Floats:
            got = np.where(either_sign, np.copysign(parts[0], exact.whole), parts[0])
            return np.where(defined, ulp.ulp_error(got, exact, absolute), 0.0)

        return Expectation([exact], error_of)

    def _expect_complex(self, points: Floats) -> Expectation:
        definition = COMPLEX_DEFINITIONS[self.op.name]
        exact = oracle.exact_parts(definition, self.format, points)
        defined = True if definition.domain is None else definition.domain(*points)
        open_signs = np.asarray(np.isnan(points).any(axis=0))
        if definition.angle_part is not None:
            open_signs |= np.isinf(points[definition.angle_part])

        limit = self._stated.complex_exponent_limit
        growth = np.nan_to_num(exponent_size(*points) / limit, posinf=1).clip(1) if limit else 1

        def part_error(got: Floats, part: ulp.Exact) -> Floats:
            unsigned = open_signs & (part.is_zero() | np.isinf(part.whole))
            got = np.where(unsigned, np.copysign(got, part.whole), got)
            wrong_zero = definition.annex_g & ulp.wrong_zero(got, part)
            return np.where(wrong_zero, np.inf, ulp.ulp_error(got, part))

        def error_of(parts: Sequence[Floats]) -> Floats:
            if self._stated.complex_in_norm:
                error = ulp.norm_error(parts, exact) / growth
            else:
                error = functools.reduce(np.maximum, map(part_error, parts, exact))
            if not definition.annex_g:
                wholes = [part.whole for part in exact]
                right_kind = np.where(_same_special_kind(parts, wholes), 0.0, np.inf)
                error = np.where(np.isfinite(wholes).all(axis=0), error, right_kind)
            return np.where(defined, error, 0.0)

        return Expectation(exact, error_of)

    def _expect_complex_slope(self, points: Floats) -> Expectation:
        """In norm, wherever the operand and the derivative are finite."""
        slope = COMPLEX_DEFINITIONS[self.op.name].slope
        assert slope is not None
        exact = oracle.exact_parts(ComplexDefinition(slope), self.format, points)
        defined = np.isfinite([*points, *(part.rounded() for part in exact)]).all(axis=0)
        return Expectation(exact, lambda got: np.where(defined, ulp.norm_error(got, exact), 0.0))


def _same_special_kind(got: Sequence[Floats], exact: Sequence[Floats]) -> Mask:
    """In Annex G a number with an infinite part is an infinity, even if the other part is NaN."""
    infinite = np.isinf(exact).any(axis=0)
    return np.where(infinite, np.isinf(got).any(axis=0), np.isnan(got).any(axis=0))


def cases_of(ops: Iterable[ElementwiseOp]) -> list[Case]:
    """Every clause of the contract on the ops that round. Few bound a complex derivative."""
    cases = []
    for op in ops:
        for dtype in MEASURED_DTYPES:
            if op.bound is not None and dtype in op.dtypes:
                value = Case(op, dtype)
                cases.append(value)
                if op.differentiable and not value.is_complex:
                    partials = enumerate(value.definition.partials)
                    cases += [Case(op, dtype, argument) for argument, f in partials if f]
                elif dtype in COMPLEX and op.bound.complex_derivative:
                    cases.append(Case(op, dtype, 0))
    return cases
