"""Comparing rows."""

import numpy as np


def assert_same_grades(got, want, tolerance=1e-5):
    assert len(got) == len(want) > 0
    assert [row.grade for row in got] == [row.grade for row in want]
    shares = [[row.probabilities for row in rows] for rows in (got, want)]
    np.testing.assert_allclose(*shares, atol=tolerance, equal_nan=False)


def ids(rows):
    return [row.id for row in rows]


def codes(rows):
    return {row.id: row.error_code for row in rows}
