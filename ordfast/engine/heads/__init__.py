"""Heads turn memory into a prediction."""
