"""`python -m jax_ops info`."""

import re

import pytest

from host import run_python
from jax_ops import _native
from jax_ops.__main__ import main


def test_it_names_the_backend_and_compiles_a_kernel():
    process = run_python("-m", "jax_ops", "info", "--compile", "sm_90")
    assert process.returncode == 0, process.stderr
    assert f"cpu, with {_native.active_isa()} kernels" in process.stdout
    assert "not in use: JAX_PLATFORMS is cpu" in process.stdout
    assert re.search(r"exp for sm_90: a cubin of \d{4,} bytes", process.stdout)


def test_an_unsupported_architecture_is_an_error(capsys):
    assert main(["info", "--compile", "sm_20"]) == 1
    assert "sm_20 is too old: the minimum is sm_70" in capsys.readouterr().err


def test_a_malformed_architecture_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["info", "--compile", "hopper"])
    assert "not an architecture such as sm_90" in capsys.readouterr().err
