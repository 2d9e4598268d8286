"""The benchmark's table and summary."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from jax_ops.checks.bench.contest import Result, Subject


@dataclass(frozen=True)
class Table:
    peers: Sequence[str] = ()
    hard_inputs: bool = False

    def heading(self) -> str:
        cells = ["elements", "ns each", "XLA's", *(f"{peer}'s" for peer in self.peers), "speed-up"]
        if self.peers:
            cells.append("vs fastest")
        cells.append("of copy")
        if self.hard_inputs:
            cells.append("slowdown")
        return _line("op", "dtype", cells)

    def row(self, result: Result) -> str:
        def peer_cell(peer: str) -> str:
            absence = "disagrees" if peer in result.disagreeing_peers else "-"
            return f"{result.peer_ns[peer]:.3f}" if peer in result.peer_ns else absence

        cells = [f"{result.size:,}", f"{result.jax_ops_ns:.3f}", f"{result.xla_ns:.3f}"]
        cells += [*map(peer_cell, self.peers), f"{result.speedup:.2f}x"]
        if self.peers:
            cells.append(f"{result.speedup_over_fastest:.2f}x")
        cells.append(f"{result.share_of_copy_bandwidth:.0%}")
        if self.hard_inputs:
            cells.append(f"{result.slowdown:.2f}x")
        note = result.inputs if self.hard_inputs else result.label
        return f"{_line(result.op, result.dtype, cells)}  {note}".rstrip()

    def refusal(self, subject: Subject) -> str:
        return _line(subject.op, subject.dtype, ["jax.numpy refuses this"])

    def summary(self, results: Sequence[Result]) -> Iterator[str]:
        groups = defaultdict(list)
        for result in results:
            size = 0 if result.label else result.size  # Rows with shapes of their own go together.
            groups[size, result.group, result.inputs].append(result)
        for (size, group, inputs), members in sorted(groups.items()):
            cases = f"{len(members)} cases" + (f" of {size:,} elements" if size else "")
            if self.hard_inputs:
                cases += f", all {inputs}"
            yield f"{group.capitalize()}, {cases}: {_figures(members, 'XLA', lambda r: r.speedup)}"
            if self.peers:
                rivals = f"the fastest of {', '.join(['XLA', *self.peers])}"
                yield "  " + _figures(members, rivals, lambda r: r.speedup_over_fastest)
            if self.hard_inputs:
                rival = "our time on typical inputs"
                yield "  " + _figures(members, rival, lambda r: r.slowdown or 1, max)


def _line(op: str, dtype: str, cells: Sequence[str]) -> str:
    return f"{op:<14} {dtype:<14}" + "".join(f"{cell:>11}" for cell in cells)


def _figures(
    results: Sequence[Result],
    rival: str,
    ratio: Callable[[Result], float],
    worst_of: Callable[..., Result] = min,
) -> str:
    mean, worst = statistics.geometric_mean(map(ratio, results)), worst_of(results, key=ratio)
    where = ", ".join(filter(None, [worst.op, worst.dtype, worst.label]))
    return f"{mean:.2f}x {rival} in geometric mean; worst {ratio(worst):.2f}x ({where})."
