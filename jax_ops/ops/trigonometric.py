"""The trigonometric family."""

__all__: list[str] = []
