"""Runs a Python module while its calls of our CPU handlers are recorded, or computed elsewhere.

python tests/native/tap.py libtap.so --record FILE pytest tests/core/test_views.py
python tests/native/tap.py libtap.so --engine "qemu-aarch64 ./serve" jax_ops digest
"""

import argparse
import ctypes
import os
import runpy
import shlex
import subprocess
import sys

import jax

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("library")
where = parser.add_mutually_exclusive_group(required=True)
where.add_argument("--record", metavar="FILE", help="append the calls and their results to this")
where.add_argument("--engine", metavar="COMMAND", help="have this `serve` program compute them")
parser.add_argument("module", nargs=argparse.PARSER)
args = parser.parse_args()

tap = ctypes.CDLL(args.library)
tap.wrap.argtypes = [ctypes.c_char_p, ctypes.c_void_p]
tap.wrap.restype = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
if args.record:
    tap.open_streams(os.open(args.record, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644), -1)
else:
    engine = subprocess.Popen(
        shlex.split(args.engine), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    tap.open_streams(engine.stdin.fileno(), engine.stdout.fileno())

pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
register = jax.ffi.register_ffi_target
tapped = []


def register_tapped(name, handler, platform="cpu", **options):
    if platform == "cpu":
        tapped.append(name)
        handler = jax.ffi.pycapsule(tap.wrap(name.encode(), pointer_in(handler, None)))
    register(name, handler, platform=platform, **options)


jax.ffi.register_ffi_target = register_tapped
__import__("jax_ops")
jax.ffi.register_ffi_target = register
assert tapped, "jax_ops registered its handlers in some other way"

sys.argv = args.module
runpy.run_module(args.module[0], run_name="__main__", alter_sys=True)
