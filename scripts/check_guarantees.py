"""How often a calibration keeps its word, on real images. docs/accuracy.md has its results.

    python scripts/check_guarantees.py MODEL DATA AT_LEAST [LABEL_FILE ...]

The images that didn't train MODEL stand for the population. Each draw takes some of its subjects
at random, with replacement, calibrates on them, and is then measured on the whole population.
"""

import sys
from dataclasses import replace

import numpy as np

from ordfast.calibration.fitting import Observations, fit_calibration
from ordfast.calibration.guarantees import share_interval
from ordfast.calibration.observing import observe
from ordfast.calibration.scaling import Scaling, ScalingFit
from ordfast.calibration.targets import Targets
from ordfast.calibration.thresholds import Referrals
from ordfast.evaluation.screening import threshold_at
from ordfast.grader import Grader
from ordfast.labels import read_labels
from ordfast.labels.leaks import fingerprint
from ordfast.labels.recorded import read_splits
from ordfast.meter import Meter
from ordfast.model.folder import ModelFolder
from ordfast.model.rules import grade_by, range_around

DRAWS = 200


def main(model, data, at_least, *labels):
    folder, generator = ModelFolder(model), np.random.default_rng(0)
    dataset, known = read_labels(data, labels, model=folder.spec), read_splits(folder.path)
    held_out = [e for e in dataset.examples if known.get(fingerprint(e)) != "train"]
    with Grader(model, precision="fp32") as grader:
        whole, _ = observe(grader, replace(dataset, examples=held_out), Meter(shown=False))
    spec, truth, everyone = folder.spec, whole.truth, np.arange(len(whole.truth))
    grades, owners = np.arange(len(spec.grades)), np.unique(whole.subjects, return_inverse=True)[1]
    images_of = [np.flatnonzero(owners == subject) for subject in range(owners.max() + 1)]
    print(f"{len(truth)} images of {len(images_of)} subjects, by grade {np.bincount(truth)}")

    def drawn(groups, count, chances=None):
        picked = [groups[n] for n in generator.choice(len(groups), count, p=chances)]
        at, names = np.concatenate(picked), [str(n) for n, own in enumerate(picked) for _ in own]
        return Observations(truth[at], whole.walk[at], whole.margins[at], 0.0 * at[:, None], names)

    def probabilities(fitted):
        scaling = Scaling(fitted.temperature, fitted.calibration.offsets)
        return scaling.probabilities(whole.margins, spec)

    for pooling in (None, "worst") if len(images_of) < 0.9 * len(truth) else (None,):
        cases = Referrals(spec.grades, truth, whole.subjects, at_least, pooling)
        for count in (70, 230, 690):
            found, by_grade = [], []
            for _ in range(DRAWS):
                seen = drawn(images_of, count)
                targets = Targets(at_least=at_least, sensitivity=0.9, by_subject=pooling)
                fitted = fit_calibration(spec, seen, targets)
                shares, stored = probabilities(fitted), fitted.calibration
                own = Referrals(spec.grades, seen.truth, seen.subjects, at_least, pooling)
                scaling = Scaling(fitted.temperature, stored.offsets)
                chances = own.chances(scaling.probabilities(seen.margins, spec))
                plain = cases.figures(shares, threshold_at(chances, own.positive, 0.9))
                ours = cases.figures(shares, stored.operating_point.threshold)
                grade = grade_by(stored.rule, shares, whole.walk, grades, stored.cuts)
                low, high = range_around(grade, shares, stored.tail)
                inside, right = (low <= truth) & (truth <= high), whole.walk == truth
                ends = share_interval(seen.walk == seen.truth, np.array(seen.subjects, int))
                found.append(
                    {
                        "positive subjects": stored.operating_point.subjects,
                        "promise kept": ours["sensitivity"] >= stored.operating_point.promised,
                        "90% met": ours["sensitivity"] >= 0.9,
                        "specificity": ours["specificity"],
                        "quantile's 90% met": plain["sensitivity"] >= 0.9,
                        "quantile's specificity": plain["specificity"],
                        "coverage": inside.mean(),
                        "least coverage kept": inside.mean() >= fitted.least_coverage,
                        "range": np.mean(high - low + 1),
                        "interval holds": ends[0] <= right.mean() <= ends[1],
                    }
                )
                counts = [len(set(np.array(seen.subjects)[seen.truth == g])) for g in grades]
                covered = np.bincount(truth, inside) / np.bincount(truth)
                by_grade.append(np.ma.masked_where(np.less(counts, 10), covered))
            means = (f"{name} {np.mean([one[name] for one in found]):.3f}" for name in found[0])
            print(f"{count} subjects, by {pooling or 'image'}:", ", ".join(means))
            print("  coverage by grade", np.ma.stack(by_grade).mean(0).round(3), flush=True)

    weights = np.where(truth == 0, 9.0, 1.0) / (8 * np.sum(truth == 0) + len(truth))
    site, gaps, losses = np.bincount(truth, weights), [], []
    for _ in range(DRAWS):
        fitted = fit_calibration(spec, drawn(everyone[:, None], 500, weights), Targets())
        gaps.append(np.abs(weights @ probabilities(fitted) - site).max())
        seen = drawn(everyone[:, None], 100)
        alone = ScalingFit(spec, seen.margins, seen.truth, 1e9).scaling()
        ours = probabilities(fit_calibration(spec, seen, Targets()))
        both = ours, alone.probabilities(whole.margins, spec)
        losses.append([-np.log(shares[everyone, truth]).mean() for shares in both])
    print(f"With grade 0 nine times as common, {site.round(3)}, on 500 images:", end=" ")
    print(f"largest gap {np.mean(gaps):.3f}, within 0.03 in {np.mean(np.less(gaps, 0.03)):.1%}")
    print("Log loss after 100 images, and with a temperature alone:", np.mean(losses, 0).round(4))


if __name__ == "__main__":
    main(*sys.argv[1:])
