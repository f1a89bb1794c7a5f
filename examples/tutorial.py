"""Steps 2 to 7 of docs/tutorial.md, from Python. Run examples/draw_leaves.py first."""

import logging

import ordfast.train

import ordfast


def main(max_changed: float = 0.02) -> None:
    grades = ["none", "mild", "moderate", "severe"]
    ordfast.train.fit("leaves", "leaf-model", grades=grades, image_size=96, epochs=5)

    judged = ordfast.evaluate("leaves", "leaf-model")
    judged.report("scores.html")
    print(judged)

    print(
        ordfast.calibrate("leaf-model", "leaves", "screener", at_least="moderate", sensitivity=0.95)
    )
    print(ordfast.evaluate("leaves", "screener"))

    with ordfast.load("screener") as grader:
        rows = grader.predict("archive")
        worklist = [row.id for row in rows if row.error or row.unfamiliar or row.flagged]
        print(f"{len(worklist):,} of {len(rows):,} images are for a person to look at")
        print([step.chosen for step in grader.explain("archive/0000.jpg").steps])

    ordfast.train.distil(
        "screener", "archive", "cascade", image_size=48, epochs=6, max_changed=0.05
    )
    print(ordfast.quantize("cascade", "archive", "fast", max_changed=max_changed))
    print(ordfast.evaluate("leaves", "fast", against="screener"))


if __name__ == "__main__":
    logging.basicConfig(format="%(levelname)s: %(message)s")  # To see the warnings.
    main()
