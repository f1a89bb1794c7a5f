// The dichotomic tree as a table of its deciding nodes. The twin of ordfast/model/tree.py.
#pragma once

#include <vector>

#include "common/portability.h"

namespace ordfast {

constexpr int kMaxGrades = 256;
constexpr int kMaxDepth = 8;
constexpr int kLeaf = -1;

// A node that decides between the grades [first, middle) and [middle, end).
struct Split {
  int node;  // Its row in the node embedding.
  int depth;
  int first, middle, end;
  int left, right;         // The children's splits, or kLeaf.
  int lineage[kMaxDepth];  // The splits from the root down to this one, at lineage[depth].

  ORDFAST_SHARED int child(bool goes_left) const { return goes_left ? left : right; }
};

// `middles` holds each split's `middle`, breadth-first. Throws std::invalid_argument if it is no tree.
std::vector<Split> build_splits(const std::vector<int>& middles);

}  // namespace ordfast
