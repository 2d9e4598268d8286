"""Fills in the generated tables of the manual, from the records and from measurements."""

import argparse
import itertools
import json
import math
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jax_ops
from jax_ops.core import dtypes
from jax_ops.core.dtypes import DType
from jax_ops.ops import OPS
from jax_ops.primitives.record import ElementwiseOp

DOCS = Path(__file__).parent

DTYPE_GROUPS: dict[str, Sequence[DType]] = {
    "bool": [dtypes.BOOL],
    "integers to 32 bits": [dtype for dtype in dtypes.INTEGERS if dtype.itemsize < 8],
    "64-bit integers": [dtype for dtype in dtypes.INTEGERS if dtype.itemsize == 8],
    "narrow floats": dtypes.NARROW,
    "float32, float64": [dtypes.FLOAT32, dtypes.FLOAT64],
    "complex": dtypes.COMPLEX,
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def ops_table() -> str:
    def cell(op: ElementwiseOp, group: Sequence[DType]) -> str:
        outcomes = set()
        for dtype in group:
            with jax.enable_x64():
                promoted, _ = op.promote([dtype] * op.arity)
            accepted = "✓" if promoted == dtype else promoted.name
            outcomes.add(accepted if op.accepts(promoted) else "-")
        return ", ".join(sorted(outcomes))

    def names(op: ElementwiseOp) -> str:
        public = getattr(jax_ops, op.name, None)
        aliases = [k for k, value in vars(jax_ops).items() if value is public and k != op.name]
        return " = ".join(f"`{name}`" for name in (op.name, *(sorted(aliases) if public else [])))

    # The ops of a family that have the same dtypes share a row.
    rows = defaultdict(list)
    for op in sorted(OPS.values(), key=lambda op: (op.family, op.name)):
        rows[op.family, *(cell(op, group) for group in DTYPE_GROUPS.values())].append(names(op))
    return table(
        ["family", "ops and their aliases", *DTYPE_GROUPS],
        ([family, ", ".join(ops), *cells] for (family, *cells), ops in rows.items()),
    )


def accuracy_table(report: dict[str, Any]) -> str:
    narrow = {dtype.name for dtype in dtypes.NARROW}
    columns = ["narrow", "float32", "float64", "derivatives", "complex64", "complex128"]
    worst: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
    for case in report["measurements"]:
        if case["op"] not in OPS:  # A sum or a product is held to its bits.
            continue
        if case["dtype"].startswith("complex") and case["quantity"] != "value":
            continue  # Those have bounds of their own, in special.md.
        dtype = "narrow" if case["dtype"] in narrow else case["dtype"]
        stock = float(case["stock"]["typical_error"]) if case["stock"] else 0.0
        column = dtype if case["quantity"] == "value" else "derivatives"
        worst[case["op"]][column].append((float(case["jax_ops"]["error"]), stock))

    def cell(errors: list[tuple[float, float]]) -> str:
        if not errors:
            return ""
        ours, stock = np.max(errors, axis=0)
        return f"{ours:.2f} ({stock:.2f})" if stock < 100 else f"{ours:.2f} ({stock:.0e})"

    rows = [[f"`{op}`", *(cell(found[c]) for c in columns)] for op, found in sorted(worst.items())]
    return table(["op", *columns], rows)


def summary_table(reports: Sequence[dict[str, Any]]) -> str:
    groups = defaultdict(list)
    for report in reports:
        names = ", ".join(dict.fromkeys(result["dtype"] for result in report["results"]))
        manner = []
        if report["gradients"]:
            manner.append("value and gradient")
        if report["view"]:
            manner.append(f"on {report['view']} views")
        if report["peers"]:
            manner.append("against the fastest peer")
        if names != "float32, float64":
            manner.append(names)
        for result in report["results"]:
            ratio = result["speedup_over_fastest" if report["peers"] else "speedup"]
            case = ", ".join(filter(None, [f"`{result['op']}`", result["dtype"], result["label"]]))
            groups["; ".join([result["group"], *manner])].append((ratio, case))

    def row(label: str, cases: list[tuple[float, str]]) -> list[str]:
        mean = statistics.geometric_mean(ratio for ratio, _ in cases)
        return [label, str(len(cases)), f"{mean:.2f}", "{:.2f} ({})".format(*min(cases))]

    return table(
        ["work", "cases", "geometric mean", "worst"], itertools.starmap(row, groups.items())
    )


def speed_table(reports: Sequence[dict[str, Any]]) -> str:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for report, result in ((r, result) for r in reports for result in r["results"]):
        if result["group"] != "functions" or report["view"] or report["peers"]:
            continue
        column = result["dtype"] + (" grad" if report["gradients"] else "")
        cells[result["op"]][column] = f"{result['speedup']:.2f}"
    columns = list(dict.fromkeys(itertools.chain.from_iterable(cells.values())))
    rows = [[f"`{op}`", *(row.get(c, "") for c in columns)] for op, row in sorted(cells.items())]
    return table(["op", *columns], rows)


def others_table(reports: Sequence[dict[str, Any]]) -> str:
    """Each op of these groups, three to a row."""
    ratios = defaultdict(list)
    for group in ("special functions", "row functions", "strict primitives"):
        for result in (result for report in reports for result in report["results"]):
            if result["group"] == group:
                ratios[result["op"]].append(result["speedup"])
    cells = [
        f"`{op}` {statistics.geometric_mean(found):.2f} ({min(found):.2f})"
        for op, found in ratios.items()
    ]
    height = math.ceil(len(cells) / 3)
    columns = [cells[start : start + height] for start in range(0, len(cells), height)]
    return table([""] * 3, itertools.zip_longest(*columns, fillvalue=""))


def programs_table(report: dict[str, Any]) -> str:
    fields = ["xla_ms", "speedup", "strict_speedup", "memory", "compile_time"]
    return table(
        ["program", "XLA's ms", "default", "strict", "memory", "compile time"],
        (
            [f"`{x['program']}`", *(f"{x[field]:.2f}" for field in fields)]
            for x in report["programs"]
        ),
    )


def filled(page: str, section: str, text: str) -> str:
    pattern = re.compile(rf"(?<=<!-- {section} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    return pattern.sub(lambda _: text + "\n", (DOCS / page).read_text(encoding="utf-8"), count=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accuracy", type=Path, metavar="FILE", help="from `accuracy --json`")
    parser.add_argument("--bench", type=Path, nargs="+", metavar="FILE", help="from `bench --json`")
    parser.add_argument("--fuse", type=Path, metavar="FILE", help="from `bench --fuse --json`")
    parser.add_argument("--check", action="store_true", help="compare instead of writing")
    args = parser.parse_args()
    sections = [("ops.md", "ops", ops_table())]
    if args.accuracy:
        report = json.loads(args.accuracy.read_text())
        sections.append(("accuracy.md", "accuracy", accuracy_table(report)))
    if args.bench:
        reports = [json.loads(path.read_text()) for path in args.bench]
        sections.append(("performance.md", "summary", summary_table(reports)))
        sections.append(("performance.md", "speed", speed_table(reports)))
        sections.append(("performance.md", "others", others_table(reports)))
    if args.fuse:
        sections.append(
            ("performance.md", "programs", programs_table(json.loads(args.fuse.read_text())))
        )
    for page, section, text in sections:
        path, current = DOCS / page, filled(page, section, text)
        if not args.check:
            path.write_text(current, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != current:
            sys.exit(f"the table {section!r} of {path} differs from what its generator gives")


if __name__ == "__main__":
    main()
