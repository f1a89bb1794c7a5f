import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ordfast import InputError
from ordfast.model.tree import Tree


def test_five_grades_are_numbered_breadth_first():
    tree = Tree.balanced(5)
    assert tree.nested == [[[0, 1], 2], [3, 4]]
    groups = [list(range(node.first, node.end)) for node in tree.nodes]
    assert groups == [[0, 1, 2, 3, 4], [0, 1, 2], [3, 4], [0, 1], [2], [3], [4]]
    assert tree.splits == (0, 1, 2, 3)


@given(st.integers(2, 256))
def test_any_scale_has_a_path_of_logarithmic_length(grades):
    tree = Tree.balanced(grades)
    assert tree.depth == math.ceil(math.log2(grades))
    assert len(tree.splits) == grades - 1
    for grade in range(grades):
        assert [tree.nodes[node].depth for node in tree.path(grade)] == list(range(tree.depth))


@pytest.mark.parametrize(
    "nested",
    [0, [], [0], [1, 0], [0, 2], [0, 1, 2], [0, [0, 1]], [0, True], [0, 1.0], "01", {0: 1}],
)
def test_what_is_no_tree_is_refused(nested):
    with pytest.raises(InputError, match="tree"):
        Tree(nested)


def test_limits():
    nested = 9
    for grade in reversed(range(9)):
        nested = [grade, nested]
    with pytest.raises(InputError, match="8 levels"):
        Tree(nested)
    for grades in (1, 257):
        with pytest.raises(InputError, match="2 to 256"):
            Tree.balanced(grades)
    with pytest.raises(InputError, match="the scale has 3"):
        Tree.of(3, [0, 1])
