"""Benchmarks. Each figure is a ratio to a rival in the same run: see docs/speed.md."""
