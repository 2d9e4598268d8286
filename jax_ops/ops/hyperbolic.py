"""The hyperbolic family."""

__all__: list[str] = []
