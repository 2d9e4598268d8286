"""The twins of the log-probabilities of counts, and their parts."""
