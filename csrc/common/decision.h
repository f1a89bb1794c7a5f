// The masked decision (Ord2Seq, Eq. 6 to 8). The twin of ordfast/nn/decision.py.
#pragma once

#include <math.h>

#include "common/tree.h"

namespace ordfast {

struct Decision {
  float margin;  // log(P_left / P_right), or NaN if a logit wasn't finite.
  bool goes_left;
};

ORDFAST_SHARED double log_sigmoid(double z) { return fmin(z, 0.0) - log1p(exp(-fabs(z))); }

// The log of the mean sigmoid of logits[first, end).
ORDFAST_SHARED double log_mean_sigmoid(const float* logits, int first, int end) {
  double largest = logits[first];
  for (int i = first; i < end; ++i) largest = fmax(largest, double{logits[i]});
  const double scale = fmin(largest, 0.0);
  double sum = 0;
  for (int i = first; i < end; ++i) {
    const double z = logits[i];
    sum += exp(fmin(z, 0.0) - scale) / (1 + exp(-fabs(z)));
  }
  return scale + log(sum / (end - first));
}

// P_left >= P_right. A sigmoid is a whole part, 0 or 1, and a small rest. The whole parts are
// compared exactly. If they tie, the rests decide, scaled by the largest so that they can't all
// underflow, and so that equal logits give whole numbers and an exact tie.
ORDFAST_SHARED bool goes_left(const float* logits, const Split& split) {
  double nearest = INFINITY;
  for (int i = split.first; i < split.end; ++i) nearest = fmin(nearest, fabs(double{logits[i]}));
  const double tail = exp(-nearest);
  int whole = 0;
  double rest = 0;
  for (int i = split.first; i < split.end; ++i) {
    const int weight = i < split.middle ? split.end - split.middle : split.first - split.middle;
    const double relative = exp(nearest - fabs(double{logits[i]}));
    whole += logits[i] > 0 ? weight : 0;
    rest += (logits[i] > 0 ? -weight : weight) * (relative * (1 + tail) / (1 + relative * tail));
  }
  return (whole == 0 ? rest : whole + rest * tail / (1 + tail)) >= 0;
}

ORDFAST_SHARED Decision decide(const float* logits, const Split& split) {
  for (int i = split.first; i < split.end; ++i) {
    if (!isfinite(logits[i])) return {NAN, true};
  }
  const double margin = log_mean_sigmoid(logits, split.first, split.middle) -
                        log_mean_sigmoid(logits, split.middle, split.end);
  return {static_cast<float>(margin), goes_left(logits, split)};
}

}  // namespace ordfast
