"""The script that times a GPU runs to its end."""

import pytest

from host import HERE, run_python


@pytest.mark.slow
def test_it_prints_a_ratio_for_each_target():
    process = run_python(HERE / "speed.py", "--small")
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("x   target") == 12
