import codecs
import random
from collections import Counter
from pathlib import Path

import pandas
import pytest
from support.labels import pairs, read, touch

from ordfast import InputError
from ordfast.evaluation.protocols import PROTOCOLS
from ordfast.labels import read_labels
from ordfast.labels.leaks import leaks
from ordfast.labels.splits import folds, with_validation


@pytest.mark.parametrize(
    "grades",
    ["1 2 10", "1930s 1940s", "0-2 4-6 15-20 60+", "grade_3 grade_12", "-2 0 0.5", "0_none 1_mild"],
)
def test_class_folders_are_ordered_by_their_numbers(grades):
    touch(*(f"data/{grade}/a.png" for grade in grades.split()))
    assert list(read_labels("data").grades) == grades.split()


@pytest.mark.parametrize("grades", ["none,mild,moderate,severe", "6 months,1 year"])
def test_words_are_never_sorted_as_text(grades):
    touch(*(f"data/{grade}/a.png" for grade in grades.split(",")))
    with pytest.raises(InputError, match="--grades"):
        read_labels("data")
    assert read_labels("data", grades=grades.split(",")).grades == tuple(grades.split(","))


def test_split_folders_are_used_and_grades_are_matched_by_name():
    touch(
        "d/Train/0/a.png", "d/Train/1/b.png", "d/Train/2/c.png", "d/valid/2/d.png", "d/test/1/e.png"
    )
    dataset = read_labels("d")
    assert [dataset.positions(dataset.split(s)) for s in ("train", "val", "test")] == [
        [0, 1, 2],
        [2],
        [1],
    ]


def test_split_folders_count_for_a_table_too():
    touch("images/train/a.png", "images/test/b.png")
    assert [e.split for e in read("image,label\na,0\nb,1").examples] == ["test", "train"]


CLEAN = "image,label\nx/a.png,0\nx/café b.png,2\n7.jpeg,10\n"
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons-and-decimal-commas": "sep=;\n" + CLEAN.replace(",", ";").replace(";2", ";2,0"),
    "mark-and-crlf": codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
    "old-mac": CLEAN.replace("\n", "\r"),
    "title-and-blank-rows": "Knee study,\n,\n" + CLEAN.replace("\n", "\n\n"),
    "case-and-spaces": CLEAN.replace("image,label", " File Name,GRADE").replace(",", " , "),
    "floats-and-quotes": CLEAN.replace(",2", ',"2.0"').replace(",0", ",0.0"),
    "exponents": CLEAN.replace(",10", ",1.000e+01"),
    "no-break-spaces": CLEAN.replace(" ", "\xa0"),
    "bare-names": CLEAN.replace("x/", "").replace(".png", "").replace(".jpeg", ""),
    "backslashes": CLEAN.replace("x/", ".\\x\\"),
    "accents-apart": CLEAN.replace("é", "e\u0301"),
    "other-columns-and-order": ",label,note,image\n0,10,,7.jpeg\n1,2,,x/café b.png\n2,0,,x/a.png",
    "no-header": CLEAN.partition("\n")[2],
    "a-repeated-row": CLEAN + "x/a.png,0\n",
}


@pytest.fixture
def images():
    touch("images/x/a.png", "images/x/café b.png", "images/7.jpeg")


@pytest.mark.parametrize("form", SAVED)
def test_a_table_saved_in_another_way_is_the_same_data_set(images, form):
    assert pairs(read(CLEAN)) == [("7.jpeg", "10"), ("a.png", "0"), ("café b.png", "2")]
    assert read(SAVED[form]) == read(CLEAN)


def test_parquet_and_named_columns(images):
    want = read(CLEAN).examples
    pandas.read_csv("labels.csv").astype({"label": float}).to_parquet("labels.parquet")
    assert read_labels("images", "labels.parquet").examples == want
    named = read(CLEAN.replace("image,label", "scan,KL"), columns={"image": "scan", "label": "kl"})
    assert named.examples == want


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("utf-16"), "isn't UTF-8"),
        (CLEAN.encode("cp1252"), "isn't UTF-8"),
        ("image,grade,level\nx/a.png,0,1", "could be grade or level"),
        (CLEAN + "x/a.png,0,5", "line 5 has more cells"),
        ("image,label,split\nx/a.png,0,holdout", "'holdout' isn't train, val or test"),
        ("image,label\ntwin,0", "could mean"),
    ],
)
def test_what_is_ambiguous_is_named(images, text, message):
    touch("images/twin.png", "images/x/twin.jpg")
    with pytest.raises(InputError, match=message):
        read(text)


def test_rows_that_are_left_out_are_counted_and_named(images):
    touch("images/torn.png")
    dataset = read(CLEAN + "gone.png,1\nblank.png,\ntorn,1\ntorn.png,2\n")
    assert dataset.examples == read(CLEAN).examples
    named = [problem.partition(" (1): ")[2] for problem in dataset.problems]
    assert named == ["gone.png", "blank.png", "images/torn.png"]


def test_a_subject_or_a_copy_in_two_splits_is_named():
    touch("d/train/0/77_left.png", "d/train/1/a.png", "d/test/0/77_right.png", "d/test/1/b.png")
    Path("d/test/1/copy.png").write_text("d/train/1/a.png")
    [warning] = leaks(read_labels("d"))
    assert warning.endswith("(2): 77, d/test/1/copy.png = d/train/1/a.png")


def eyes(patients):
    rng = random.Random(0)
    names = [f"{n}_{side}" for n in range(patients) for side in ("left", "right")]
    touch(*(f"train/{name}.jpeg" for name in names))
    rows = (f"{name},{rng.choices(range(5), [70, 7, 15, 4, 4])[0]}\n" for name in names)
    Path("trainLabels.csv").write_text("image,level\n" + "".join(rows))
    return read_labels(".")


def shares(examples):
    counts = Counter(example.grade for example in examples)
    return [counts[grade] / len(examples) for grade in "01234"]


def test_splits_are_seeded_stratified_and_grouped():
    dataset = eyes(500)
    first, again, other = (with_validation(dataset, 0.2, seed) for seed in (1, 1, 2))
    assert first == again != other
    for seed in range(10):  # A subject's commoner grade comes along by chance.
        held_out = with_validation(dataset, 0.2, seed).split("val")
        assert shares(held_out)[3:] == pytest.approx(shares(dataset.examples)[3:], abs=0.011)
    assert len(first.split("val")) == pytest.approx(200, abs=6)
    assert leaks(first) == []
    with pytest.raises(InputError, match="600 folds need 600 subjects"):
        folds(dataset, 600, 0)


def test_retinopathy_tests_each_patient_once():
    parts = PROTOCOLS["retinopathy"].splits(eyes(200), 0).values()
    assert [len(part.split("test")) for part in parts] == [40] * 10
    assert len({example.path for part in parts for example in part.split("test")}) == 400
    assert not any(map(leaks, parts))


def test_aptos():
    touch("train_images/00a1.png", "train_images/1e10.png", "test_images/ff.png")
    Path("train.csv").write_text("id_code,diagnosis\n00a1,0\n1e10,4\n")
    assert pairs(read_labels(".")) == [("00a1.png", "0"), ("1e10.png", "4")]


def test_adience_keeps_its_folds_and_drops_odd_ages():
    ages = [(0, 2), (4, 6), (8, 12), (15, 20), (25, 32), (38, 43), (48, 53), (60, 100)]
    for fold in range(5):
        rows = [
            f"{fold}@N00\t{n}_o.jpg\t7\t{age}\tf\n"
            for n, age in enumerate([*ages, None, 35, (25, 23)])
        ]
        header = "user_id\toriginal_image\tface_id\tage\tgender\n"
        Path(f"fold_{fold}_data.txt").write_text(header + "".join(rows + rows[:1]))
        touch(*(f"aligned/{fold}@N00/landmark_aligned_face.7.{n}_o.jpg" for n in range(11)))
    dataset = read_labels(".")
    assert dataset.grades == tuple(f"{low}-{high}" for low, high in ages)
    assert dataset.problems[0].startswith("left out, since they have no grade (15)")
    for fold, part in enumerate(PROTOCOLS["adience"].splits(dataset, 0).values()):
        assert [example.subject for example in part.split("test")] == [f"{fold}@N00"] * 8

    Path("lists").mkdir()
    for user, split in enumerate(["train", "val", "test"]):
        Path(f"lists/age_{split}.txt").write_text(
            f"{user}@N00/landmark_aligned_face.7.0_o.jpg {user + 4}\n"
        )
    listed = [(e.split, e.grade) for e in read_labels(".", "lists").examples]
    assert listed == [("train", "25-32"), ("val", "38-43"), ("test", "48-53")]


def test_aesthetics_takes_the_median_or_the_lowest_vote():
    touch("photos/11.jpg", "photos/12.jpg")
    rows = "11\turban\t2,2,3,3,1,5\n12\tnature\t4,3,4,4,5\n13\tpeople\t3,3,3,3,3\n"
    Path("beauty.tsv").write_text("#flickr_photo_id\tcategory\tbeauty_scores\n" + rows)
    assert [(e.grade, e.category) for e in read_labels(".").examples] == [
        ("3", "urban"),
        ("4", "nature"),
    ]
    assert pairs(read_labels(".", votes="lowest")) == [("11.jpg", "1"), ("12.jpg", "3")]


def test_hci_splits_each_decade_210_5_50():
    decades = [f"data/imgs/decade_database/19{n}0s" for n in range(3, 8)]
    touch(f"{decades[0]}/._0.jpg", *(f"{decade}/{n}.jpg" for decade in decades for n in range(265)))
    parts = list(PROTOCOLS["hci"].splits(read_labels("."), 0).values())
    assert len({tuple(part.split("test")) for part in parts}) == 10
    for split, count in {"train": 210, "val": 5, "test": 50}.items():
        assert list(Counter(e.grade for e in parts[3].split(split)).values()) == [count] * 5
