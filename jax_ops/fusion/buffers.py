"""Which of a region's inputs its results may overwrite."""

from collections import Counter
from collections.abc import Sequence

from jax_ops.fusion.graph import Node, Read, Step
from jax_ops.fusion.regions import Uses


def aliases(
    steps: Sequence[Step], inputs: Sequence[Read], outputs: Sequence[Node], uses: Uses
) -> dict[int, int]:
    """Those that `inplace=` gave up, and then temporaries that nothing else reads.

    Each goes to the output that its chain of in-place ops ends in, or else to any of its dtype.
    """
    holder = {read.node: read.node for read in inputs}  # Whose buffer each value lies in.
    given_up = []
    for step in steps:
        index = step.eqn.params.get("inplace")
        if index is not None and step.reads[index].node in holder:
            holder[step.results[0]] = holder[step.reads[index].node]
            given_up.append(holder[step.results[0]])
    inside = set(steps)
    dying = [
        node
        for node, _ in inputs
        if node.step
        and _has_own_buffer(node.step)
        and node not in uses.returned
        and inside.issuperset(uses.consumers[node.step])
    ]

    # An array that is also read through a view must stay whole.
    read_counts = Counter(node for node, _ in inputs)
    position = {node: i for i, (node, layout) in enumerate(inputs) if not layout}
    free = dict(enumerate(outputs))
    found = {}
    for node in dict.fromkeys([*given_up, *dying]):
        fitting = [i for i, output in free.items() if output.aval.dtype == node.aval.dtype]
        if fitting and node in position and read_counts[node] == 1:
            found[position[node]] = max(fitting, key=lambda i: holder.get(free[i]) is node)
            del free[found[position[node]]]
    return found


def _has_own_buffer(step: Step) -> bool:
    """A reshape, a product or a loop may give a view of another buffer, which XLA would copy."""
    return bool(step.fragment) or step.required
