"""Tables of every shape give each image its own grade, or an error that names the cause."""

import json
import random
from pathlib import Path

import msgspec
import openpyxl
import pandas
import pytest
from support.labels import pairs, read, table, touch

from ordfast import InputError
from ordfast.labels import matching, read_labels
from ordfast.model.folder import ModelFolder

NUMBERS = random.Random(0).sample(range(1, 31), 30)
WANT = {f"{n}.jpg": str(n % 3) for n in NUMBERS}


@pytest.fixture
def numbered():
    touch(*(f"images/{name}" for name in WANT))


def text_of(header, line):
    """`line` may use the row, the file's number `n`, its grade `g`, and a wrong grade `w`."""
    rows = (
        line.format(row=row, n=n, g=n % 3, w=(n + 1) % 3, hot=",".join("00100"[2 - n % 3 :][:3]))
        for row, n in enumerate(NUMBERS, 1)
    )
    return "\n".join([header, *rows]) + "\n"


SHAPES = {
    "row-id-beside-a-name": ("id,img_name,label", "{row},{n}.jpg,{g}"),
    "row-id-beside-an-odd-name": ("id,scan,label", "{row},{n}.jpg,{g}"),
    "row-id-beside-a-number": ("id,image_id,label", "{row},{n},{g}"),
    "unnamed-index": (",id,label", "{row},{n},{g}"),
    "name": ("name,label", "{n}.jpg,{g}"),
    "numeric-patient": ("patient,id,label", "{row},{n},{g}"),
    "unknown-names": ("Aufnahme,Befund", "{n},{g}"),
    "unknown-names-under-a-title": ("Knee study,2024 export\n\nscan,KL", "{n}.jpg,{g}"),
    "a-word-for-grades": ("image,age,dr_level", "{n}.jpg,{row}7,{g}"),
    "a-constant-label": ("image,label,grade", "{n}.jpg,knee,{g}"),
    "no-header": ("", "{n}.jpg,{g}"),
    "no-header-and-bare-numbers": ("", "{n},{g}"),
    "no-header-and-grade-first": ("", "{g};{n}.jpg"),
    "no-header-and-a-row-id": ("", "{row}\t{n}.jpg\t{g}"),
    "no-header-and-a-missing-first-image": ("999,1", "{n},{g}"),
    "spaces": ("", "{n}.jpg  {g}"),
    "spaces-and-a-header": ("image label", "{n}.jpg {g}"),
    "one-hot": ("filename, 0, 1, 2", "{n}.jpg,{hot}"),
    "one-hot-with-an-empty-note": ("scan,0,1,2,note", "{n},{hot},"),
    "a-column-for-each-rater": ("image,rater1,rater2,rater3", "{n}.jpg,{w},{g},{g}"),
    "windows": ("path,label", "C:\\Users\\me\\scans\\{n}.jpg,{g}"),
    "another-machine": ("path,label", "/content/drive/My Drive/images/{n}.jpg,{g}"),
    "another-folder": ("path,label", "../input/knees/{n}.jpg,{g}"),
    "a-bucket": ("", "gs://bucket/scans/{n}.jpg,{g}"),
    "a-signed-url": ("url,label", "https://example.org/a%20b/{n}.jpg?sig=x/y,{g}"),
    "label-studio": ("id,image,choice,lead_time", "{row},/data/upload/3/0a1b2c3d-{n}.jpg,{g},1.5"),
    "label-studio-local": ("id,image,choice", "{row},/data/local-files/?d=x%2F{n}.jpg,{g}"),
    "a-note-of-two-lines": ("image,label,note", '{n}.jpg,{g},"seen, twice\nblurred, dark, small"'),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_image_gets_the_grade_in_its_own_row(numbered, shape):
    assert dict(pairs(read(text_of(*SHAPES[shape])))) == WANT


def test_the_choice_is_told(numbered):
    assert read(text_of(*SHAPES["row-id-beside-a-name"])).notes[0] == (
        "Labels from labels.csv: images in img_name, grades in label"
    )


@pytest.mark.parametrize(
    ("header", "line", "message", "columns"),
    [
        ("id,scan,label", "{row},{n},{g}", "id or scan: choose with --image-", {"image": "scan"}),
        ("image,a,b", "{n}.jpg,{g},{w}", "a or b: choose with --label-", {"label": "a"}),
        ("", "{n}.jpg,{w},{g}", "column 2 or column 3", {"label": "3"}),
        ("image,0,1,2,x", "{n}.jpg,{hot},1", "choose with --label-", {"label": "0,1,2"}),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(numbered, header, line, message, columns):
    with pytest.raises(InputError, match=message):
        read(text_of(header, line))
    assert dict(pairs(read(text_of(header, line), columns=columns))) == WANT


@pytest.mark.parametrize("column", ["img_name", "scan"])
def test_row_numbers_dont_stand_in_for_names_that_match_nothing(numbered, column):
    with pytest.raises(InputError, match="--image-column"):
        read(text_of(f"id,{column},label", "{row},x{n}.jpg,{g}"))


def test_a_rival_column_of_grades_is_named(numbered):
    dataset = read(text_of("image,label,level_name,severity", "{n}.jpg,{g},L{g},{row}"))
    assert dict(pairs(dataset)) == WANT
    [warning] = dataset.problems
    assert warning.endswith("pass --label-column (1): severity")


@pytest.mark.parametrize("cell", ["{n}", "{n}.0"])
def test_ids_that_a_spreadsheet_took_for_numbers(cell):
    touch(*(f"images/{n:02}.jpg" for n in NUMBERS))
    dataset = read(text_of("id,label", cell + ",{g}"))
    assert dict(pairs(dataset)) == {f"{n:02}.jpg": str(n % 3) for n in NUMBERS}


def test_label_studios_own_export(numbered):
    def answer(grade, **more):
        return {"result": [{"from_name": "kl", "value": {"choices": [str(grade)]}}]} | more

    tasks = [
        {
            "id": row,
            "data": {"image": f"/data/upload/1/0a1b2c3d-{n}.jpg"},
            "annotations": [answer(n % 3), answer(5, was_cancelled=True)],
        }
        for row, n in enumerate(NUMBERS, 1)
    ]
    Path("export.json").write_text(json.dumps(tasks))
    assert dict(pairs(read_labels("images", "export.json"))) == WANT


def test_two_marks_in_a_one_hot_row_are_an_error(numbered):
    with pytest.raises(InputError, match="line 32 marks both 0 and 2"):
        read(text_of(*SHAPES["one-hot"]) + "1.jpg,1,0,1")


EYES = {
    "one-eye-a-row": ("image_id,left_eye_level,right_eye_level", "{n}_left,{g},\n{n}_right,,{w}"),
    "both-in-each-row": ("image,grade_OS,grade_OD", "{n}_left,{g},{w}\n{n}_right,{g},{w}"),
    "two-images-a-row": (
        "ID,Right-Fundus,Left-Fundus,Left-Grade,Right-Grade",
        "{row},{n}_right.jpg,{n}_left.jpg,{g},{w}",
    ),
    "a-patient-a-row": ("patient,age,left,right", "{n},5{row},{g},{w}"),
}


@pytest.mark.parametrize("shape", EYES)
def test_a_column_for_each_eye(shape):
    sides = {"left": 0, "right": 1}
    want = {f"{n}_{side}.jpg": str((n + sides[side]) % 3) for n in NUMBERS for side in sides}
    touch(*(f"images/{name}" for name in want))
    dataset = read(text_of(*EYES[shape]))
    assert dict(pairs(dataset)) == want
    assert len({example.group for example in dataset.examples}) == 30


@pytest.mark.parametrize(
    ("votes", "want"), [(None, "101"), ("lowest", "000"), ("highest", "222")], ids=str
)
def test_a_row_for_each_rater(votes, want):
    touch("images/a.png", "images/b.png", "images/c.png")
    given = {"a": [0, 1, 2], "b": [0, 2, 0], "c": [0, 2]}
    words = ["none", "mild", "severe"]
    rows = (
        f"{name},{who},{words[vote]}\n" for name in given for who, vote in enumerate(given[name])
    )
    dataset = read("image,annotator,label\n" + "".join(rows), grades=words, votes=votes)
    assert dataset.positions(dataset.examples) == list(map(int, want))


def test_a_second_opinion_counts_if_votes_are_asked_for(numbered):
    text = text_of("image,label", "{n}.jpg,{g}") + "3.jpg,2\n"
    assert "3.jpg" not in dict(pairs(read(text)))
    assert dict(pairs(read(text, votes="median"))) == WANT | {"3.jpg": "1"}


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("later", ["", '7"', '"7 cm', "x" * 140_000], ids=len)
def test_a_stray_quote_is_an_error_with_its_line(numbered, separator, later):
    lines = text_of("image,label,note", "{n}.jpg,{g},").replace(",", separator).splitlines()
    lines[10] += '"5 cm'
    lines[11] += later
    with pytest.raises(InputError, match="line 11 opens a quotation mark"):
        read("\n".join(lines))


def test_workbooks(numbered):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for title, numbers in {"Train": NUMBERS[:20], "Val": NUMBERS[20:]}.items():
        page = book.create_sheet(title)
        for row in [["Knee study"], [], ["image", "label"], *([n, n % 3 * 1.0] for n in numbers)]:
            page.append(row)
    book.save("labels.xlsx")
    dataset = read_labels("images", "labels.xlsx")
    assert (dict(pairs(dataset)), len(dataset.split("val"))) == (WANT, 10)
    book["Val"]["B5"] = "#DIV/0!"
    book.save("labels.xlsx")
    with pytest.raises(InputError, match="sheet Val, row 5: #DIV/0! is a spreadsheet's error"):
        read_labels("images", "labels.xlsx")
    Path("labels.xlsx").write_text("image,label")
    with pytest.raises(InputError, match="can't be read"):
        read_labels("images", "labels.xlsx")


def test_json(numbered):
    records = [{"file_name": name, "label": int(grade)} for name, grade in WANT.items()]
    forms = {"a.json": json.dumps(records), "b.json": json.dumps(WANT)}
    forms["c.jsonl"] = "\r\n\r\n".join(map(json.dumps, records))
    for name, text in forms.items():
        Path(name).write_text(text)
        assert dict(pairs(read_labels("images", name))) == WANT


def test_parquets_nan_is_no_grade_and_no_subject(numbered):
    nan = float("nan")
    columns = {"id": [1.0, 2.0, 3.0], "label": [1.0, 2.0, nan], "patient": [nan, nan, 7.0]}
    pandas.DataFrame(columns).to_parquet("labels.parquet")
    dataset = read_labels("images", "labels.parquet")
    assert (dataset.grades, len({e.group for e in dataset.examples})) == (("1", "2"), 2)
    assert dataset.problems == ["left out, since they have no grade (1): 3"]


def in_batches():
    rows = [(f"{n % 4:03}/{n}.jpg", n % 3) for n in NUMBERS]
    touch(*(f"data/{name}" for name, _ in rows))
    return rows


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl", "labels.parquet"])
def test_a_table_of_grades_wins_over_batch_folders(name):
    frame = pandas.DataFrame(in_batches(), columns=["file_name", "label"])
    {
        ".csv": frame.to_csv,
        ".jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
        ".parquet": frame.to_parquet,
    }[Path(name).suffix](f"data/{name}")
    assert dict(pairs(read_labels("data"))) == WANT


def test_a_table_under_any_name_that_cuts_across_the_folders_is_asked_about():
    table("data/study.csv", [("name", "level"), *in_batches()])
    with pytest.raises(InputError, match=r"--labels data/study\.csv, or --label-column folders"):
        read_labels("data")
    table("data/study.csv", [("id", "grade", "grade_index"), *((*r, 0) for r in in_batches())])
    assert read_labels("data").grades == tuple("0123")


def test_a_table_that_may_hold_the_grades_is_asked_about():
    table("data/metadata.csv", [("file_name", "x"), *in_batches()])
    with pytest.raises(InputError, match=r"--label-column 'x'.* --label-column folders"):
        read_labels("data")
    assert dict(pairs(read_labels("data", columns={"label": "x"}))) == WANT
    assert read_labels("data", columns={"label": "folders"}).grades == tuple("0123")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("metadata.csv", "file_name,patient\n0/a.png,7\n1/b.png,8"),
        ("labels.txt", "none\nmild"),
        ("labels.json", '{"0": "none", "1": "mild"}'),
        ("metadata.json", "[1, 2]"),
        ("notes.csv", "image,label\na,1\nb,0"),
    ],
)
def test_class_folders_stand_beside_other_files_which_are_named(name, text):
    touch("data/0/a.png", "data/1/b.png")
    Path("data", name).write_text(text)
    dataset = read_labels("data")
    assert pairs(dataset) == [("a.png", "0"), ("b.png", "1")]
    assert dataset.problems[0].endswith(f"--labels (1): data/{name}")


@pytest.mark.parametrize("start", ["", "/home/me/", "D:\\"])
def test_a_missing_image_doesnt_take_its_namesakes_file(start):
    touch("images/p1/a.png", "images/p1/b.png", "images/p2/c.png", "images/train/d.png")
    rows = {"p1/a.png": 0, "p2/c.png": 1, "p3/a.png": 2, "p2/b.png": 2, "val/d.png": 2}
    dataset = read("image,label\n" + "".join(f"{start}{n},{g}\n" for n, g in rows.items()))
    assert pairs(dataset) == [("a.png", "0"), ("c.png", "1")]
    assert dataset.problems[0].startswith("left out, since the image is missing (3)")


def test_a_rows_subject_tells_namesakes_apart():
    touch("images/p1/knee.png", "images/p2/knee.png")
    examples = read("patient,image,label\np2,knee.png,1\np1,knee.png,0").examples
    assert [(e.path.parent.name, e.grade) for e in examples] == [("p1", "0"), ("p2", "1")]


def test_matching_repeated_names_takes_work_in_proportion_to_the_rows(monkeypatch):
    hashed = []
    monkeypatch.setattr(matching.Path, "__hash__", lambda path: hashed.append(0) or hash(str(path)))
    work = []
    for count in (100, 400):
        touch(*(f"images/top/p{n}/view.png" for n in range(count)))
        hashed.clear()
        dataset = read("image,label\n" + "".join(f"p{n}/view,{n % 3}\n" for n in range(count)))
        assert all(int(e.path.parent.name[1:]) % 3 == int(e.grade) for e in dataset.examples)
        work.append(len(hashed) / len(dataset.examples))
    assert work[1] < 1.2 * work[0]


CVAT = '<?xml version="1.0"?>\n<annotations>\n<image name="1.png"><tag label="2"/></image>\n'


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("annotations.xml", CVAT, "utf-8"),
        ("annotations.txt", CVAT, "utf-16"),
        ("export", CVAT.partition("\n")[2], "utf-8-sig"),
        ("labels.csv", "\n<!DOCTYPE html>\n<html><body>Sign in, please", "utf-8"),
        ("labels.xlsx", "<table><tr><td>1.png</td><td>2</td></tr></table>", "utf-8"),
    ],
)
def test_markup_is_refused_with_the_exports_that_are_read(numbered, name, text, encoding):
    Path(name).write_text(text, encoding)
    with pytest.raises(InputError, match=r"doesn't read XML or HTML.*ImageNet.*Label Studio"):
        read_labels("images", name)


def test_a_header_in_angle_brackets_is_no_markup():
    touch("images/a.png", "images/b.png")
    assert pairs(read("<image>,<label>\na.png,0\nb.png,1\n")) == [("a.png", "0"), ("b.png", "1")]


@pytest.mark.parametrize("grades", [None, ["0", "1"]])
@pytest.mark.parametrize(
    ("beside", "named"),
    [
        (["dataset.csv", "folds.csv"], r"dataset\.csv, .*folds\.csv"),
        (["dataset.txt"], r"dataset\.txt"),
        (["annotations.xml"], r"annotations\.xml.*doesn't read XML.*ImageNet"),
        ([], ""),
    ],
)
def test_one_folder_of_images_names_the_flags_and_the_files_beside_it(beside, named, grades):
    touch("set/leaf/1.png", "set/leaf/2.png", *(f"set/{name}" for name in beside))
    with pytest.raises(InputError, match=f"folder leaf.*--labels FILE.*--label-column.*{named}"):
        read_labels("set", grades=grades)


def test_the_only_table_beside_one_folder_of_images_is_read():
    touch(*(f"set/leaf/{n}.jpg" for n in range(1, 13)))
    rows = ([n, n % 2, n % 3] for n in range(1, 13))
    table("set/dataset.csv", [["id", "rust", "severity"], *rows])
    assert read_labels("set").grades == ("0", "1", "2")


@pytest.mark.parametrize("column", ["quality", "3"])
def test_a_model_remembers_its_column_of_labels(model, column):
    touch("images/a.png", "images/b.png")
    both = "image,level,quality\na.png,0,1\nb.png,1,0\n"
    record = read(both, columns={"label": column}).record()
    spec = msgspec.structs.replace(ModelFolder(model).spec, training={"labels": record})
    quality, level = [("a.png", "1"), ("b.png", "0")], [("a.png", "0"), ("b.png", "1")]
    assert pairs(read(both, model=spec)) == quality
    assert pairs(read(both, model=spec, columns={"label": "level"})) == level
    assert pairs(read("image,level\na.png,0\nb.png,1\n", model=spec)) == level
