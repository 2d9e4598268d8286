"""What the tests of several folders share. pyproject.toml puts tests/ on the path for it."""
