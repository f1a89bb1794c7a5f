import re
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect
from support.browser import assert_usable
from support.calibrated import foreign_pictures

import ordfast

# The texts in a table that hold a number or a word which is broken across lines.
BROKEN = """() => [...document.querySelectorAll(".list td, .list th")].flatMap((cell) => {
    const text = cell.firstChild, range = new Range();
    return [...(text?.data ?? "").matchAll(/[^ -]+/g)].filter((word) => {
        range.setStart(text, word.index);
        range.setEnd(text, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map((word) => word[0]);
})"""


def opened(page, *arguments, **options):
    found = ordfast.evaluate(*arguments, report="page.html", **options)
    page.goto(Path("page.html").absolute().as_uri())
    return found


def test_a_comparison_names_its_models_and_the_better_one(page, labelled, calibrated, corn_model):
    scores = opened(page, labelled, corn_model, against=calibrated).scores
    assert page.locator("thead th").all_text_contents()[1::2] == [
        "corn",
        "calibrated",
        "Paired 95% interval",
    ]
    assert (
        scores["against"]["intervals"]["accuracy"][1] < 0 < scores["against"]["intervals"]["mae"][0]
    )
    for figure in ("Accuracy", "Mean absolute error, in grades"):
        row = page.locator("tr.clear", has=page.get_by_text(figure, exact=True))
        expect(row.locator("td").last).to_have_text("calibrated")
    expect(
        page.get_by_text("Screening isn't compared, since corn has no threshold")
    ).to_be_visible()
    for width, media in ((390, "screen"), (688, "print")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate(BROKEN) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(page.locator("thead")).to_have_css("display", "table-header-group")
    page.emulate_media(media="screen")
    assert_usable(page)


def test_a_model_is_never_clearly_better_than_itself(page, labelled, calibrated):
    opened(page, labelled, calibrated, against=shutil.copytree(calibrated, "copy"))
    assert page.locator("tr.clear").count() == 0 < page.locator("tbody tr").count()


def test_subjects_are_called_subjects(page, labelled, calibrated):
    opened(page, labelled, calibrated, by_subject="worst", sensitivity=0.9)
    assert all(dot.endswith(" subjects") for dot in page.locator("circle").all_text_contents())
    for words in ("Counts of subjects", "refitted to these subjects", "These are single images"):
        expect(page.get_by_text(words).first).to_be_visible()


def test_only_unlikely_labels_are_suspected_and_a_foreign_image_is_marked(
    page, calibrated, labelled
):
    rows = ordfast.predict(sorted(labelled.glob("*.png"))[300:340], calibrated)
    Image.fromarray(foreign_pictures()[0]).save("flower.png")
    far = 4 * (ordfast.predict("flower.png", calibrated)[0].grade_index < 2)
    near = [
        row for row in rows if row.grade_index < 4 and row.probabilities[row.grade_index + 1] > 0.2
    ]
    lines = [f"{row.id},{row.grade_index + 1}" for row in near[:8]]
    Path("labels.csv").write_text("\n".join(["image,label", *lines, f"flower.png,{far}"]))
    opened(page, "labels.csv", calibrated)
    suspects, worst = (
        page.locator("section", has_text=t) for t in ("likely to be wrong", "Worst mis")
    )
    assert suspects.locator(".card").count() == 0 < len(lines) == worst.locator(".card").count() - 1
    expect(worst.locator(".card", has_text="flower").locator(".lead")).to_have_text(
        re.compile("Unfamiliar")
    )
