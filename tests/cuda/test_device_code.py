"""Every op, in every dtype, compiles as device code. Pick one with `-k NAME`."""

import ctypes
import importlib.util
from pathlib import Path

import pytest

from jax_ops import dtypes
from jax_ops.kernels import KERNELS

SOURCES = Path(__file__).parents[2] / "xla_ffi"

KERNEL = """
using namespace jax_ops;
using namespace jax_ops::baseline;
template <int kCode, DType... kTypes>
void apply(char* data) {
  store(data, Op<kCode>::apply(load<LanesOf<kTypes>>(data += 16)...));
}
"""


@pytest.mark.parametrize("name", KERNELS)
def test_op_compiles(name: str) -> None:
    kernel = KERNELS[name]
    source = "".join(f'#include "{h.relative_to(SOURCES)}"\n' for h in SOURCES.glob("math/*/*.h"))
    source += KERNEL
    for dtype in kernel.results:
        types = ", ".join(f"DType({dtypes.ALL.index(d)})" for d in kernel.operand_dtypes(dtype))
        source += f"__global__ void in_{dtype}(char* p) {{ apply<{kernel.code}, {types}>(p); }}\n"

    folder = Path(importlib.util.find_spec("nvidia.cu13").submodule_search_locations[0], "lib")
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so.*"))))
    nvrtc = ctypes.CDLL(str(folder / "libnvrtc.so.13"))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"test.cu", 0, None, None)
    options = [b"-arch=compute_90", b"-std=c++20", b"-default-device", b"-I" + bytes(SOURCES)]
    status = nvrtc.nvrtcCompileProgram(program, 4, (ctypes.c_char_p * 4)(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, log.value.decode()
