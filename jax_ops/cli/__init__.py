"""The commands of `python -m jax_ops`, one to a module."""
