import jax
import pytest
from hypothesis import settings

from helpers import FULL

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=400 if FULL else 150
)
settings.load_profile("seeded")


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield
