import jax
import pytest
from hypothesis import settings

from helpers import FULL

jax.config.update("jax_num_cpu_devices", 4)  # For meshes. Other tests use only the first.

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=400 if FULL else 150
)
settings.load_profile("seeded")


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield
