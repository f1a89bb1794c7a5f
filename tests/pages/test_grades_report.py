import contextlib
import os
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect
from support import models
from support.archives import zipped
from support.browser import assert_usable, saved_by
from support.calibrated import foreign_pictures, run
from support.commands import ordfast, rows_of
from support.pictures import png, write_folder

from ordfast import InputError
from ordfast.archive import tables
from ordfast.labels import read_labels
from ordfast.model.folder import ModelFolder
from ordfast.report import grades
from ordfast.rows.columns import Schema
from ordfast.rows.row import Row

MARKUP = "=\"><img src=x onerror=document.title='run'>,.png"
CARDS = "#m0 .card"


def opened(page, *files):
    said = run("report", *files, "-o", "out.html").stderr
    page.goto(Path("out.html").absolute().as_uri())
    return said


def names(page, cards=CARDS):
    return page.locator(f"{cards}:visible .name").all_text_contents()


@pytest.fixture(scope="module")
def job(tmp_path_factory, calibrated):
    """The output of 120 pictures, three foreign ones, and 30 files that can't be read."""
    root = tmp_path_factory.mktemp("job")
    with contextlib.chdir(root):
        photos = write_folder(Path("photos"), 120)
        for number, image in enumerate(foreign_pictures()):
            Image.fromarray(image).save(photos / f"odd{number}.png")
        for number in range(30):
            (photos / f"<script>{number}.png").touch()
        ordfast("grade", photos, "--model", calibrated, "-o", "out.csv", status=3)
    return root / "out.csv"


def test_every_image_to_review_is_there_and_can_be_filtered(page, job):
    assert "no picture" not in opened(page, job)
    rows = list(tables.read(job))
    wanted = {
        "failed": [r for r in rows if r["error"]],
        "unfamiliar": [r for r in rows if r["unfamiliar"]],
        "referred": [r for r in rows if r["flagged"]],
        "uncertain": [r for r in rows if not r["error"] and r["confidence"] < 0.6],
    }
    assert sorted(names(page)) == sorted({r["id"] for own in wanted.values() for r in own})
    assert min(len(wanted["failed"]), len(wanted["referred"])) > 25
    page.get_by_role("link", name="Not graded: 30").click()
    expect(page.get_by_role("heading", name="Not graded: 30")).to_be_in_viewport()
    for reason, own in wanted.items():
        page.locator(".reason").select_option(reason)
        assert sorted(names(page)) == sorted(r["id"] for r in own)
    page.locator(".grade").select_option("2")
    assert set(names(page)) == {r["id"] for r in wanted["uncertain"] if r["grade"] == "2"}
    page.reload()
    assert_usable(page)


def test_a_card_leads_with_the_referral_and_names_its_figures(page, job, calibrated):
    opened(page, job)
    threshold = ModelFolder(calibrated).spec.calibration.operating_point.threshold
    row = next(r for r in tables.read(job) if r["flagged"] and not r["unfamiliar"])
    card = page.locator(CARDS, has_text=row["id"])
    assert card.locator("p").all_text_contents()[:3] == [
        "Referred",
        f"Probability of at least grade 2: {row['at_least']:.1%} "
        f"(the threshold is {threshold:.1%})",
        f"Grade {row['grade']}, with a confidence of {row['confidence']:.1%}",
    ]
    odd = page.locator(CARDS, has_text="odd0.png").locator(".lead")
    expect(odd).to_have_text("Unfamiliar, so referred")


def test_a_picture_opens_in_a_dialog_that_steps(page, job):
    opened(page, job)
    examples, dialog = names(page, "#m0-examples .card"), page.get_by_role("dialog")
    page.locator("#m0-examples .picture").first.press("Space")
    expect(dialog.locator("img")).to_have_js_property("naturalWidth", 512)
    for key, place in (("ArrowRight", 1), ("ArrowRight", 2), ("ArrowLeft", 1)):
        page.keyboard.press(key)
        expect(dialog.locator(".name")).to_have_text(examples[place])
    expect(dialog).to_contain_text("with a confidence of")
    page.keyboard.press("Escape")
    expect(page.locator("#m0-examples .picture").nth(1)).to_be_focused()
    page.get_by_role("button", name="Review").click()
    assert_usable(page)


def test_reviews_survive_a_reload_and_are_read_as_labels(page):
    scale = ["-", "=1+1", 'a "b", c', "++", "<i>"]
    model, photos = models.write_small_model(Path("model"), grades=scale), Path("photos")
    (write_folder(photos, 30) / MARKUP).write_bytes(png(40))
    run("grade", photos, "--model", model, "-o", "out.csv", "--at-least=-")
    opened(page, "out.csv")
    given = {row["id"]: row["grade_index"] for row in tables.read(Path("out.csv"))}
    order, want = names(page), {}
    assert f"photos/{MARKUP}" in order
    page.get_by_role("button", name="Review").press("Enter")
    for place, name in enumerate(order):
        if place == 12:
            page.reload()
            page.get_by_role("button", name="Review").press("Enter")
        if place > 12 and MARKUP not in name:
            page.keyboard.press("ArrowRight")
            continue
        page.keyboard.press("Home")
        for _ in range(grade := (given[name] + place % 3) % 5):
            page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        want[os.path.abspath(name)] = scale[grade]
    page.keyboard.press("Escape")
    page.locator(f"{CARDS} .picture").nth(1).click()
    expect(page.get_by_role("dialog")).to_contain_text("Corrected to grade")
    page.get_by_role("button", name="Undo").click()
    del want[os.path.abspath(order[1])]
    page.get_by_role("button", name="Close").click()
    expect(page.locator(".progress")).to_have_text(f"{len(want)} of 31 reviewed.")
    expect(page.locator(f"{CARDS} .reviewed").first).to_contain_text("Confirmed as grade")
    saved = saved_by(page, "Save the labels")
    read = read_labels(saved, model=ModelFolder(model).spec, subjects="none")
    assert {str(example.path): example.grade for example in read.examples} == want
    cells = [cell for row in rows_of(saved.read_text("utf-8-sig")) for cell in row.values()]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert page.title() == "out.csv"


@pytest.mark.parametrize("resaved", [False, True])
def test_only_the_picture_that_was_graded_is_shown(page, model, monkeypatch, resaved):
    for month, seed in (("jan", 1), ("feb", 2)):
        Path(month).mkdir()
        write_folder(Path(month, "loose"), 2)
        Path(month, "scans.zip").write_bytes(zipped({"a.png": png(seed)}))
    monkeypatch.chdir("jan")
    run("grade", "scans.zip", "loose", "--model", model, "-o", "../results/a.csv", "--at-least=0")
    monkeypatch.chdir("../feb")
    if resaved:
        header, *lines = Path("../results/a.csv").read_text().splitlines()
        Path("../results/a.csv").write_text("\n".join([header, *reversed(lines)]))
    opened(page, "../results/a.csv")
    expect(page.locator(f"{CARDS} img")).to_have_count(3)
    shutil.copy("scans.zip", "../jan")
    Path("../jan/loose/00.png").write_bytes(png(9))
    assert "the file has changed, or was copied, since it was graded (2)" in opened(
        page, "../results/a.csv"
    )
    assert (
        names(page, f"{CARDS}:has(img)") == names(page, f"{CARDS}[data-image]") == ["loose/01.png"]
    )
    expect(page.locator(CARDS, has_text="has changed since it was graded")).to_have_count(2)
    shutil.rmtree("../jan"), shutil.rmtree("loose")
    assert "it isn't where it was graded (2)" in opened(page, "../results/a.csv")


def test_shards_make_one_page_and_other_models_dont(page, model, corn_model):
    write_folder(Path("photos"), 12)
    for shard in range(2):
        flags = [f"--shard={shard}/2", "-o", f"{shard}.parquet", "--at-least=0"]
        run("grade", "photos", "--model", model, *flags)
    opened(page, "0.parquet", "1.parquet", "./1.parquet")
    expect(page.locator(f"{CARDS} img")).to_have_count(12)
    run("grade", "photos", "--model", corn_model, "-o", "2.parquet", "--at-least=0")
    with pytest.raises(InputError, match="of one model and threshold"):
        grades.grades_page([Path("0.parquet"), Path("2.parquet")])


def test_it_reads_without_scripts_and_prints_whole_cards(browser, job, in_a_new_folder):
    page = browser.new_page(java_script_enabled=False)
    opened(page, job)
    assert len(names(page)) > 60 and not page.get_by_role("button", name="Review").is_visible()
    page.emulate_media(media="print")
    expect(page.locator(".card").first).to_have_css("break-inside", "avoid")
    assert page.locator(".bars rect").first.evaluate("bar => bar.getBBox().width") > 0
    page.close()


def test_past_the_pictures_come_names_and_then_other_parts(page, monkeypatch):
    def row(n):
        sure = 0.3 + n / 100_000 if n % 3 else 0.9
        return Row(f"{n}.png", "a", 0, sure, (sure, 1 - sure), 0, grades=("a", "b")).to_dict()

    with Path("a.csv").open("wb") as stream:
        tables.write(stream, ".csv", Schema(tuple("ab")).columns, map(row, range(9000)))
    uncertain = [f"{n}.png" for n in range(9000) if n % 3]
    opened(page, "a.csv")
    listed = [name for text in page.locator("pre").all_text_contents() for name in text.split()]
    assert names(page) == uncertain[:500] and listed == uncertain[500:]
    opened(page, "a.csv", "--part=12")
    assert names(page) == uncertain[5500:]
    with pytest.raises(InputError, match="from 1 to 12"):
        grades.grades_page([Path("a.csv")], part=13)
    monkeypatch.setattr(grades, "_BYTES_OF_NAMES", 30_000)
    assert re.search("3,500 more don.*t fit", grades.grades_page([Path("a.csv")])[0])


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("id,label\n1,2\n")
    with pytest.raises(InputError, match="isn't a row of `ordfast grade`"):
        grades.grades_page([tmp_path / "a.csv"])


def test_a_review_stays_with_its_own_picture(page, model):
    for month, seed in (("jan", 1), ("feb", 2)):
        Path(month).mkdir()
        Path(month, "scans.zip").write_bytes(zipped({"a.png": png(seed)}))
        with contextlib.chdir(month):
            run("grade", "scans.zip", "--model", model, "-o", "g.csv", "--at-least=0")
    opened(page, "jan/g.csv", "feb/g.csv")
    page.get_by_role("button", name="Review").click()
    for count in (1, 2):
        page.keyboard.press("Enter")
        expect(page.locator(".progress")).to_have_text(f"{count} of 2 reviewed.")
    Path("feb/scans.zip").write_bytes(zipped({"a.png": b"no picture"}))
    opened(page, "jan/g.csv", "feb/g.csv")
    expect(page.locator(".progress")).to_contain_text("Left out, since the file has changed: 1.")
    saved = rows_of(saved_by(page, "Save the labels").read_text("utf-8-sig"))
    assert [row["image"] for row in saved] == [os.path.abspath("jan/scans.zip/a.png")]
