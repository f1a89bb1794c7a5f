"""Fitting what a model says of its own grades: probabilities, ranges and thresholds."""
