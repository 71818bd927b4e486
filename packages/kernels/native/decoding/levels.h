#pragma once

#include "matrix_table.h"

namespace offramp {
namespace {

constexpr int8_t kBellLevels[] = {-32, -23, -18, -14, -10, -7, -4, -1, 2, 5, 8, 11, 14, 18, 23, 29};
constexpr int8_t kIq4Levels[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

// What a code of a grid stands for.
constexpr int levelOf(const Format& format, int code) {
  if (format.spacing != Format::kEven) return (format.spacing == Format::kBell ? kBellLevels : kIq4Levels)[code];
  return format.kind == Format::kOffsets ? code : code - (1 << (format.bits - 1));
}

// How many bits the levels take, which for uneven ones is more than the codes do.
constexpr int levelBits(const Format& format) {
  return format.spacing == Format::kEven ? format.bits : format.spacing == Format::kBell ? 6 : 8;
}

}  // namespace
}  // namespace offramp
