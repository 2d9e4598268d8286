import hashlib
import math
import os
import platform
from collections import defaultdict

import jax
import pytest
from hypothesis import settings

from support.helpers import FULL

jax.config.update("jax_num_cpu_devices", 4)  # For meshes. Other tests use only the first.

if jax.__version_info__ < (0, 12) and platform.machine() == "x86_64":
    # As docs/jax.md advises: these versions flush bfloat16 subnormals when they only copy them.
    os.environ["XLA_FLAGS"] = f"--xla_cpu_max_isa=AVX512 {os.environ.get('XLA_FLAGS', '')}"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=400 if FULL else 80
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """A quick run leaves out `slow` tests, and takes one case in N of those that are `sampled`."""
    if FULL:
        return
    cases = defaultdict(list)
    for item in items:
        cases[item.path, item.originalname].append(item)
    dropped = {item for item in items if item.get_closest_marker("slow")}
    for group in cases.values():
        if marker := group[0].get_closest_marker("sampled"):
            # Every Nth case could miss a whole value of the parameter that changes fastest.
            shuffled = sorted(group, key=lambda item: hashlib.sha256(item.name.encode()).digest())
            dropped.update(shuffled[math.ceil(len(group) / marker.args[0]) :])
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield
