"""Runs under any Python that has an ordfast, of any version, and grades when it is told to.

It uses public names alone. Requests and replies are pickles, on its standard input and output.
"""

import pickle
import sys

import ordfast


def main() -> None:
    def reply(value: object) -> None:
        pickle.dump(value, sys.stdout.buffer)
        sys.stdout.flush()

    with ordfast.load(**pickle.load(sys.stdin.buffer)) as grader:
        reply((grader.backend, grader.precision, grader.description))
        while sys.stdin.buffer.peek():
            task, images, options = pickle.load(sys.stdin.buffer)
            if task == "preprocess":
                for image in images:
                    grader.preprocess(image)
                reply(None)
                continue
            rows = grader.predict(images, on_error="raise", **options)
            if task == "answers":
                reply(([row.grade_index for row in rows], [row.confidence for row in rows]))
            else:
                reply(len(rows))


if __name__ == "__main__":
    main()
