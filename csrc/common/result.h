// What a decode gives for one image. ordfast/engine/heads/records.py reads the same layout.
#pragma once

#include <stddef.h>

#include "common/decision.h"

namespace ordfast {

struct Scale {
  int grades;  // n
  int depth;   // d
  float temperature;
};

// Offsets in a record of floats. Whole numbers are stored as floats too, so that a batch's
// results are one array and one copy. What a schedule doesn't compute is NaN.
struct Record {
  int grade;               // -1 if a logit wasn't finite.
  int confidence;          // That grade's probability.
  int probabilities;       // (n)
  int margins;             // (n - 1) by split
  int path;                // (d) the split of each step, or -1 once one grade is left
  int step_logits;         // (d, n)
  int size;

  ORDFAST_SHARED explicit Record(const Scale& scale)
      : grade(0),
        confidence(1),
        probabilities(2),
        margins(probabilities + scale.grades),
        path(margins + scale.grades - 1),
        step_logits(path + scale.depth),
        size(step_logits + scale.depth * scale.grades) {}
};

ORDFAST_SHARED float sigmoid(float z) { return 1 / (1 + expf(-z)); }

ORDFAST_SHARED float branch_probability(const Scale& scale, float margin, bool left) {
  return sigmoid((left ? margin : -margin) / scale.temperature);
}

// Fills one image's record. `row_of(split)` is the row of `logits` (rows, n) and `decisions` that
// holds a split; with `greedy` it is asked only for splits on the path.
template <class RowOf>
ORDFAST_SHARED void write_record(const Scale& scale, const Split* splits, bool greedy,
                                 const float* logits, const Decision* decisions, RowOf row_of,
                                 float* record) {
  const Record at(scale);
  const int n = scale.grades;
  for (int i = 0; i < at.size; ++i) record[i] = NAN;

  bool finite = true;
  int grade = 0;
  float confidence = 1;
  for (int step = 0, index = 0; step < scale.depth; ++step) {
    record[at.path + step] = static_cast<float>(index);
    if (index == kLeaf) continue;
    const Split& split = splits[index];
    const size_t row = row_of(index);
    const Decision decision = decisions[row];
    for (int i = 0; i < n; ++i) record[at.step_logits + step * n + i] = logits[row * n + i];
    record[at.margins + index] = decision.margin;
    finite = finite && !isnan(decision.margin);
    confidence *= branch_probability(scale, decision.margin, decision.goes_left);
    grade = decision.goes_left ? split.first : split.middle;
    index = split.child(decision.goes_left);
  }

  if (!greedy) {
    // Parents come first, and each node's probability waits at its lowest grade.
    float* probabilities = record + at.probabilities;
    probabilities[0] = 1;
    for (int index = 0; index < n - 1; ++index) {
      const Split& split = splits[index];
      const float margin = decisions[row_of(index)].margin;
      const float reached = probabilities[split.first];
      probabilities[split.first] = reached * branch_probability(scale, margin, true);
      probabilities[split.middle] = reached * branch_probability(scale, margin, false);
      record[at.margins + index] = margin;
      finite = finite && !isnan(margin);
    }
  }
  record[at.grade] = finite ? static_cast<float>(grade) : -1;
  record[at.confidence] = finite ? confidence : NAN;
}

}  // namespace ordfast
