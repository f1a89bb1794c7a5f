"""A pytest plugin for `gpu_check.py`: each test's result and tables are saved as it ends."""

import json
import os


def pytest_runtest_logreport(report):
    if report.passed and report.when != "call":
        return
    entry = {"test": report.nodeid, "outcome": report.outcome, "seconds": round(report.duration, 1)}
    if not report.passed:
        entry["why"] = report.longreprtext
    if report.user_properties:
        entry["tables"] = dict(report.user_properties)
    with open(os.environ["ORDFAST_TEST_JOURNAL"], "a") as stream:
        print(json.dumps(entry), file=stream)
