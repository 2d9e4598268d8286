"""The JAX primitives of our ops: one module for each kind of call, with its derivatives."""
