// PNG's filters. Libraries that undo them either inflate slowly, or need the whole file in memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ordfast::images {

// `lines` are `rows` of a filter's number and `length` bytes, in pixels of `pixel` bytes, at most 8.
// `above` is the row before the first. Throws std::invalid_argument for a filter that PNG lacks.
void unfilter(const uint8_t* lines, size_t rows, size_t length, size_t pixel, const uint8_t* above, uint8_t* out);

}  // namespace ordfast::images
