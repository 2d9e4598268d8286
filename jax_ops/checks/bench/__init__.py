"""The benchmark: its cases, peers, programs, tables and plots."""
