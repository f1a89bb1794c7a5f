"""The scale that labels make: its order, what is left off it, its bins and its names."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest
from support.labels import read, touch

from ordfast import InputError
from ordfast.labels.splits import with_validation


def labelled(labels, **options):
    touch(*(f"images/e{n:03}.png" for n in range(len(labels))))
    rows = (f"e{n:03};{label}\n" for n, label in enumerate(labels))
    return read("image;label\n" + "".join(rows), **options)


def grades(dataset):
    return [example.grade for example in dataset.examples]


def model_of(dataset):
    training = json.loads(json.dumps({"labels": dataset.record()}))
    return SimpleNamespace(grades=dataset.grades, training=training, calibration=None)


@pytest.mark.parametrize(
    "names",
    [
        "ev_-2|ev_-1|ev_0|ev_1",
        "level -2|level 0|level 1",
        "EV-2|EV-1|EV0|EV+1",
        "(-3)|(-1)|(2)",
        "\N{MINUS SIGN}2 D|\N{MINUS SIGN}1 D|0 D",
        "minus_2|minus_1|0|plus_3",
        "-10 to -5|-4 to 0|1 to 5",
        "grade-1|grade-2|grade-10",
        "grade - 1|grade - 2",
        ".5 mm|1 mm|2 mm",
        "1/5|2/5|5/5",
        "-1|0|1",
    ],
)
def test_signs_and_fractions_keep_their_order(names):
    assert labelled(names.split("|")[::-1]).grades == tuple(names.split("|"))


@pytest.mark.parametrize(
    "names",
    [
        "EV-2|EV-1|EV0",
        "m2|m1|0",
        "grade -1|grade -2",
        "500 g|1,000 g",
        "3/4 in|1 in",
        "2 days|1 week",
    ],
)
def test_an_order_in_doubt_is_asked_for(names):
    with pytest.raises(InputError, match="with --grades"):
        labelled(names.split("|"))
    assert labelled(names.split("|"), grades=names.split("|")).grades == tuple(names.split("|"))


@pytest.mark.parametrize("code", [-1, "-1.0", -999, 99])
@pytest.mark.parametrize("listed", [None, [0, 1, 2]])
def test_a_code_for_no_grade_is_left_out_and_named(code, listed):
    dataset = labelled([0, 1, 2, code], grades=listed)
    assert dataset.grades == tuple(grades(dataset)) == ("0", "1", "2")
    assert dataset.problems[0].endswith("list it in --grades (1): images/e003.png")


def test_minus_one_is_a_grade_where_it_is_listed():
    assert grades(labelled([-1, 0, 1, 2], grades=[-1, 0, 1, 2])) == ["-1", "0", "1", "2"]


@pytest.mark.parametrize("ignore", ["5,Ungradable", [5.0, "ungradable"]])
def test_ignored_labels_are_counted(ignore):
    labels = [0, 5, 1, "ungradable", 5]
    with pytest.raises(InputError, match=r"line 3\): leave them out with --ignore"):
        labelled(labels, grades=[0, 1])
    dataset = labelled(labels, ignore=ignore)
    assert (dataset.grades, dataset.problems) == (("0", "1"), [])
    assert "Ignoring the label 5, which 2 images have" in dataset.notes
    assert labelled(labels, model=model_of(dataset)).examples == dataset.examples


@pytest.mark.parametrize("cell", ["#DIV/0!", "#VALUE!", "#¡REF!", "2?", "tbd", "inf"])
def test_a_bad_cell_is_named_by_its_line(cell):
    with pytest.raises(InputError, match=r"labels\.csv, line 4: .* --ignore"):
        labelled([1, 2, cell, 3, 1])


@pytest.mark.parametrize(
    "listed", [["2=none", "1=some", "0=some"], {2: "none", 1: "some", 0: "some"}], ids=type
)
def test_numbered_grades_get_names_which_the_model_remembers(listed):
    dataset = labelled(["0.0", 1, 2], grades=listed)
    assert (dataset.grades, grades(dataset)) == (("none", "some"), ["some", "some", "none"])
    assert grades(labelled([2, 0, "None"], model=model_of(dataset))) == ["none", "some", "none"]


def test_names_that_cant_be_right_are_refused():
    with pytest.raises(InputError, match="a name of its own"):
        labelled([0, 1, 2], grades=["0=a", "1=b", "2=a"])
    model = model_of(labelled([0, 1, 2], grades=["0=1", "1=2", "2=3"]))
    with pytest.raises(InputError, match="must follow the model's scale"):
        labelled([0, 1], grades=["0=2", "1=1"], model=model)
    with pytest.raises(InputError, match="could be the model's grades"):
        labelled([1, 2, 3], model=model)
    assert grades(labelled([1, 2, 3], grades=[1, 2, 3], model=model)) == ["1", "2", "3"]


def test_an_equals_sign_may_be_part_of_a_name():
    assert labelled([">=60", "<60"], grades=["<60", ">=60"]).grades == ("<60", ">=60")


SCORES = [f"{1 + n / 15:.2f}" for n in range(60)]


def test_scores_are_not_grades_until_they_are_binned():
    with pytest.raises(InputError, match=r"60 values.*--bins"):
        labelled(SCORES)
    assert "pass --bins" in labelled(range(40)).problems[0]
    dataset = labelled([score.replace(".", ",") for score in SCORES], bins=4)
    assert dataset.grades == ("under 2", "2 to 3", "3 to 4", "4 and up")
    assert Counter(grades(dataset)) == dict.fromkeys(dataset.grades, 15)


@pytest.mark.parametrize("bins", ["2,3.5", [2, 3.5], "1,2,3.5,5"])
@pytest.mark.parametrize("names", [None, ["bad", "fair", "good"]])
def test_an_edge_starts_a_grade(bins, names):
    dataset = labelled([1, 1.99, 2, 3.49, 3.5, 5], bins=bins, grades=names)
    assert dataset.positions(dataset.examples) == [0, 0, 1, 1, 2, 2]
    assert list(dataset.grades) == (names or ["under 2", "2 to 3.5", "3.5 and up"])


@pytest.mark.parametrize("bins", [None, "4"])
def test_other_scores_are_cut_at_the_models_edges(bins):
    model = model_of(labelled(SCORES, bins=4))
    other = labelled([3.1, 3.2, 3.3, 4.5], bins=bins, model=model)
    assert grades(other) == ["3 to 4"] * 3 + ["4 and up"]


@pytest.mark.parametrize("bins", [1, 300, "3,2", "2,2", "a", "nan,", "", 5])
def test_bins_that_cant_be_are_refused(bins):
    with pytest.raises(InputError, match="--bins"):
        labelled([1, 1, 1, 1, 2, 3], bins=bins)


def test_a_grade_that_may_be_a_code_is_pointed_out():
    dataset = labelled([0, 1, 2, 9])
    assert dataset.grades == tuple("0129")
    assert dataset.notes[-1].endswith("pass --ignore 9")
    assert "--ignore" not in labelled([0, 1, 2, 4]).notes[-1]


def test_whole_scores_that_are_all_different_point_to_bins():
    with pytest.raises(InputError, match="--bins"):
        with_validation(labelled(range(20, 60)), 0.15, 0)
