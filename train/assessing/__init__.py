"""Scoring a model: metrics, comparisons and the papers' protocols."""
