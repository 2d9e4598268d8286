import os
import platform

import jax
import pytest
from hypothesis import settings

from support.helpers import FULL

jax.config.update("jax_num_cpu_devices", 4)  # For meshes. Other tests use only the first.

if jax.__version_info__ < (0, 12) and platform.machine() == "x86_64":
    # As docs/jax.md advises: these versions flush bfloat16 subnormals when they only copy them.
    os.environ["XLA_FLAGS"] = f"--xla_cpu_max_isa=AVX512 {os.environ.get('XLA_FLAGS', '')}"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=400 if FULL else 150
)
settings.load_profile("seeded")


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield
