"""Compiles array programs for the CPU, through LLVM. It knows nothing of jaxprs.

`values` and `builder` describe a program. `stages` decides which arrays are stored, `nests` which
of those share a loop over tiles, and `storage` where they lie. `driver` writes the LLVM IR, with
the help of the other modules, and `machine` turns that into code that XLA can call.
"""
