"""The C++ layers include only what lies below them."""

import re
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[2] / "xla_ffi"

# Each list runs from the top layer down. Neither backend may include the other.
SHARED = ["math", "lanes", "core"]
KINDS = [
    "cpu/exact_product",
    "cpu/product",
    "cpu/rows",
    "cpu/scan",
    "cpu/reduce",
    "cpu/elementwise",
]
CPU = ["cpu/compiled", *KINDS, "cpu/memory", "cpu/runtime"]
STACKS = [
    ["ffi", *CPU, "calls", *SHARED],
    ["ffi", "cuda", "cuda/runtime", "calls", *SHARED],
    ["ffi", "cuda", "cuda/runtime", "cuda/device", *SHARED],
]
LAYERS = {layer for stack in STACKS for layer in stack}

# CMake writes the first two, and the last are XLA's.
FOREIGN = {
    "families/": {"calls", "cpu/elementwise", "cpu/runtime"},
    "isas.h": {"cpu/runtime"},
    "xla/": {"ffi"},
}


def layer_of(path):
    """The innermost layer that holds the file, or None."""
    return max((layer for layer in LAYERS if path.startswith(f"{layer}/")), key=len, default=None)


def may_include(source, header):
    upper, lower = layer_of(source), layer_of(header)
    for prefix, layers in FOREIGN.items():
        if header.startswith(prefix):
            return upper in layers
    return any(upper in stack and lower in stack[stack.index(upper) :] for stack in STACKS)


def test_includes_go_down():
    includes = [
        (path.relative_to(SOURCES).as_posix(), header)
        for path in [*SOURCES.rglob("*.h"), *SOURCES.rglob("*.cc")]
        for header in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
    ]
    assert {layer_of(source) for source, _ in includes} == LAYERS
    assert [include for include in includes if not may_include(*include)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("core/dtype.h", "calls/array.h"),
        ("cuda/reduce.cc", "cpu/reduce/reduce.h"),
        ("cpu/reduce/reduce.cc", "cuda/reduce.h"),
        ("cpu/runtime/dispatch.cc", "cpu/memory/gather.h"),
        ("cuda/device/pack.h", "calls/array.h"),
        ("cuda/device/pack.h", "cuda/runtime/plan.h"),
        ("cpu/scan/scan.cc", "xla/ffi/api/ffi.h"),
        ("cpu/unlisted/new.cc", "core/dtype.h"),
    ],
)
def test_an_include_that_goes_up_or_across_is_found(source, header):
    assert not may_include(source, header)
