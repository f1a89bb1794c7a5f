#include "common/tree.h"

#include <stdexcept>

namespace ordfast {

std::vector<Split> build_splits(const std::vector<int>& middles) {
  if (middles.empty() || middles.size() >= kMaxGrades) {
    throw std::invalid_argument("a scale has 2 to 256 grades");
  }
  struct Node {
    int first, end, parent;
  };
  const int grades = static_cast<int>(middles.size()) + 1;
  std::vector<Split> splits;
  std::vector<Node> level{{0, grades, kLeaf}};
  for (int depth = 0, node = 0; splits.size() < middles.size(); ++depth) {
    if (depth == kMaxDepth) throw std::invalid_argument("a tree can be at most 8 levels deep");
    std::vector<Node> below;
    for (const Node& at : level) {
      const int index = static_cast<int>(splits.size());
      const int number = node++;
      if (at.end - at.first == 1) {  // It keeps a number at each depth, but decides nothing.
        below.push_back(at);
        continue;
      }
      const int middle = middles.at(index);
      if (middle <= at.first || middle >= at.end) {
        throw std::invalid_argument("a split must leave grades on both of its sides");
      }
      Split split{number, depth, at.first, middle, at.end, kLeaf, kLeaf, {}};
      if (at.parent != kLeaf) {
        Split& parent = splits[at.parent];
        (at.first == parent.first ? parent.left : parent.right) = index;
        for (int step = 0; step < depth; ++step) split.lineage[step] = parent.lineage[step];
      }
      split.lineage[depth] = index;
      splits.push_back(split);
      below.push_back({at.first, middle, index});
      below.push_back({middle, at.end, index});
    }
    level = below;
  }
  return splits;
}

}  // namespace ordfast
