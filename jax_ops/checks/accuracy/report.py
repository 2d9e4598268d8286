"""Run the checks, and show their outcome as a table, as JSON and as plots."""

import itertools
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jax.errors import JaxRuntimeError
from tqdm import tqdm

from jax_ops.checks.accuracy import arrays, storage
from jax_ops.checks.accuracy.cases import Case
from jax_ops.checks.accuracy.check import Checker, Finding, Measurement, hex_list, is_enumerated
from jax_ops.checks.accuracy.formats import to_hex
from jax_ops.checks.accuracy.sweep import BINADES, Sweep, sweep
from jax_ops.checks.entries.array import ArrayEntry
from jax_ops.core.dtypes import DType

_ROW = "{:<13}{:<14}{:<6}{:>8}{:>7}{:>9}{:>11}{:>10}  {}"
_COLUMNS = ("op", "dtype", "", "inputs", "bound", "jax_ops", "stock JAX", "typical", "our worst at")
_SWEEP_ROW = "{:<13}{:>14}{:>14}{:>14}{:>8}"


@dataclass
class Report:
    """The outcome of a run. `measurements` and `sweeps` are ready for JSON."""

    measurements: list[dict[str, Any]] = field(default_factory=list)
    sweeps: list[dict[str, Any]] = field(default_factory=list)
    breaches: list[str] = field(default_factory=list)


def _show(line: str) -> None:
    tqdm.write(line)
    sys.stdout.flush()


def _error_text(error: float) -> str:
    return f"{error:.3f}" if error < 1000 else f"{error:.2g}"


def _error_json(error: float) -> float | str:
    """JSON has no infinity; float() reads this spelling back."""
    return error if math.isfinite(error) else "inf"


def _finding_json(finding: Finding) -> dict[str, Any]:
    return {
        "error": _error_json(finding.error),
        "input": [to_hex(x) for x in finding.input],
        "got": [to_hex(x) for x in finding.got],
        "want": [to_hex(x) for x in finding.want],
    }


def _measurement_json(measurement: Measurement) -> dict[str, Any]:
    typical = _error_json(measurement.worst_typical_error)
    return {**_finding_json(*measurement.worst(1)), "typical_error": typical}


def _add_measurement(report: Report, ours: Measurement, stock: Measurement | None) -> None:
    case, (worst,) = ours.case, ours.worst(1)
    count = len(ours.errors)
    _show(
        _ROW.format(
            case.op.name,
            case.dtype.name,
            case.quantity,
            "all" if is_enumerated(case) else f"{count:,}",
            f"{case.bound:g}",
            _error_text(worst.error),
            "refused" if stock is None else _error_text(stock.worst_error),
            "" if stock is None else _error_text(stock.worst_typical_error),
            hex_list(worst.input) + ("" if ours.holds else "  BREACH"),
        )
    )
    report.measurements.append(
        {
            "op": case.op.name,
            "dtype": case.dtype.name,
            "quantity": case.quantity,
            "inputs": count,
            "every_input": is_enumerated(case),
            "bound": case.bound,
            "holds": ours.holds,
            "jax_ops": _measurement_json(ours),
            "stock": None if stock is None else _measurement_json(stock),
        }
    )
    if not ours.holds:
        report.breaches.append(ours.describe_breach())


def _measure(case: Case, samples: int) -> list[Measurement]:
    """Ours, and then stock JAX's unless it refuses the case."""
    try:
        return Checker(case, case.op.function, case.op.reference).search(samples)
    except (TypeError, ValueError, NotImplementedError, JaxRuntimeError):
        # If the fault is ours after all, this raises it again.
        return Checker(case, case.op.function).search(samples)


def run_searches(cases: Sequence[Case], samples: int, plot_directory: Path | None) -> Report:
    """Search each case for its worst error. The cases of one op must be adjacent."""
    report = Report()
    _show(_ROW.format(*_COLUMNS))
    with tqdm(total=len(cases), unit="case", leave=False, disable=None) as progress:
        for name, group in itertools.groupby(cases, lambda case: case.op.name):
            progress.set_description(name)
            of_op = []
            for case in group:
                ours, *stock = measurements = _measure(case, samples)
                _add_measurement(report, ours, stock[0] if stock else None)
                if plot_directory is not None:
                    of_op.append(measurements)
                progress.update()
            if plot_directory is not None:
                from jax_ops.checks.accuracy import plots  # Only plotting needs matplotlib.

                plots.plot_op([*map(plots.Panel.of, of_op)], plot_directory / f"{name}.png")
    _show("Errors are in ULP; inf is a wrong NaN, infinity or zero.")
    _show("'typical' is stock JAX's worst on normal numbers in the op's usual range.")
    for op in dict.fromkeys(case.op for case in cases if case.is_complex):
        if op.bound and (limit := op.bound.complex_exponent_limit):
            _show(f"The error of complex {op}(z, w) is divided by max(1, |w log z| / {limit:g}).")
    return report


def run_trials(report: Report, cases: Sequence[tuple[ArrayEntry, DType]], samples: int) -> None:
    """Adds the ops that are not elementwise."""
    if not cases:
        return
    _show(_ROW.format(*_COLUMNS[:-2], "", "").rstrip())
    for entry, dtype in tqdm(cases, unit="case", leave=False, disable=None):
        ours, stock, count = arrays.worst_errors(entry, dtype, samples)
        op, bound = entry.op, arrays.bound_of(entry, dtype)
        figures = (f"{count:,}", f"{bound:g}", _error_text(ours), _error_text(stock))
        verdict = "" if ours <= bound else "BREACH"
        _show(_ROW.format(op.name, dtype.name, entry.quantity, *figures, "", verdict).rstrip())
        report.measurements.append(
            {
                "op": op.name,
                "dtype": dtype.name,
                "quantity": entry.quantity,
                "inputs": count,
                "every_input": False,
                "bound": bound,
                "holds": ours <= bound,
                "jax_ops": {"error": _error_json(ours)},
                "stock": {"error": _error_json(stock)},
            }
        )
        if ours > bound:
            subject = op.name if entry.quantity == "value" else f"The {entry.quantity} of {op.name}"
            report.breaches.append(f"{subject} in {dtype} is off by {_error_text(ours)} ULP.")
    _show(
        "Errors are in ULP from the exact value or, for an op with a fixed order, from its result."
    )


def _add_sweep(report: Report, result: Sweep, resumed: bool) -> None:
    counts = (result.inputs, result.referred, result.miss_count)
    row = _SWEEP_ROW.format(
        result.name, *(f"{count:,}" for count in counts), _error_text(result.worst_error)
    )
    _show(row + ("  (resumed)" if resumed else ""))
    report.sweeps.append(
        {
            "op": result.name,
            "inputs": result.inputs,
            "referred": result.referred,
            "worst_error": _error_json(result.worst_error),
            "miss_count": result.miss_count,
            "misses": [_finding_json(miss) for miss in result.misses],
        }
    )
    if result.miss_count:
        heading = f"{result.name} breaks its bound on {result.miss_count:,} float32 inputs:"
        report.breaches.append("\n  ".join([heading, *map(str, result.misses)]))


def run_sweeps(cases: Sequence[Case], resume: Path | None, hard_cases: Path | None) -> Report:
    """Sweep each case, but for those whose result on this build is saved under `resume`."""
    report = Report()
    fingerprint = storage.build_fingerprint() if resume is not None else ""
    _show(_SWEEP_ROW.format("op", "inputs", "to the oracle", "over bound", "worst"))
    for number, case in enumerate(cases, 1):
        name = case.op.name
        result = storage.load_sweep(resume, name, fingerprint) if resume is not None else None
        resumed = result is not None
        if result is None:
            label = f"{name} ({number} of {len(cases)})"
            binades = tqdm(BINADES, label, unit="binade", leave=False, disable=None)
            result = sweep(name, case.op.function, binades)
            if resume is not None:
                storage.save_sweep(resume, result, fingerprint)
        if hard_cases is not None:
            storage.record_hard_cases(hard_cases, result)
        _add_sweep(report, result, resumed)
    return report
