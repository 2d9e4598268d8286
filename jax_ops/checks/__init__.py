"""What the commands and the tests share: each op's oracle and cases, digests and benchmarks."""
