"""Giving a model 8-bit arithmetic, within a limit on the grades that change."""
