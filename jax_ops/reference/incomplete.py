"""The twins of the incomplete gamma and beta functions."""
