"""The log-probabilities of counts, and their parts."""

__all__: list[str] = []
