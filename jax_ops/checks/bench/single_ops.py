"""Times single ops, and prints their table as it goes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

import jax_ops
from jax_ops.checks.bench import peers
from jax_ops.checks.bench.cases import Case
from jax_ops.checks.bench.contest import Contest, Result, measure
from jax_ops.checks.bench.report import Table
from jax_ops.timing import Race, race


def run(cases: Sequence[Case], machine: str, plot: Path | None) -> dict[str, Any]:
    """Gives a report that is ready for JSON. The cases must all be timed in one manner."""
    manner = cases[0]
    versions = peers.versions() if manner.with_peers else {}
    table = Table(list(versions), hard_inputs=manner.inputs != "typical")
    title = "; ".join([machine, *map(" ".join, versions.items())])
    print(title, table.heading(), sep="\n")
    progress = tqdm(cases, unit="case", leave=False, disable=None)
    with jax.enable_x64(), np.errstate(all="ignore"):
        contests = (contest for case in progress for contest in case.contests())
        results = list(_measure_all(contests, table))
    print("", *table.summary(results), sep="\n")
    eager = _time_an_eager_call()
    if plot and (sized := [result for result in results if not result.label]):
        from jax_ops.checks.bench.plots import plot_sizes  # Only plotting needs matplotlib.

        plot_sizes(sized, title, plot)
    return {
        "machine": machine,
        "peers": versions,
        "gradients": manner.grad,
        "view": manner.view,
        "results": [
            {**asdict(result), "speedup_over_fastest": result.speedup_over_fastest}
            for result in results
        ],
        "eager": asdict(eager),
    }


def _time_an_eager_call() -> Race:
    tiny = jnp.ones(4, jnp.float32)
    eager = race(lambda: jax_ops.sin(tiny), lambda: jnp.sin(tiny))
    print(
        f"An eager sin of 4 elements takes {eager.our_seconds * 1e6:.1f} us, "
        f"{1 / eager.speedup:.2f}x the time of jnp.sin."
    )
    return eager


def _measure_all(contests: Iterable[Contest], table: Table) -> Iterator[Result]:
    for contest in contests:
        try:
            contest.xla()
        except (NotImplementedError, TypeError, jax.errors.JaxRuntimeError):
            tqdm.write(table.refusal(contest.subject))
            continue
        result = measure(contest)
        tqdm.write(table.row(result))
        yield result
