"""`polygamma` and `zeta`."""

__all__: list[str] = []
