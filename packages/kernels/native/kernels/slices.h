#pragma once

#include "pack.h"

namespace offramp {
namespace {

// An operand's lines in slices of whole panels, the same number for every thread. A thread that runs out of work waits
// for the others to finish their slices, so a tapered share ends in a half and two quarters. With fewer panels than
// threads, some slices are empty.
class Slices {
 public:
  Slices(int64_t lines, int64_t panelLines, int64_t maxLines, int threads, bool tapered = false)
      : panelLines_(panelLines), panels_(divideUp(lines, panelLines)), threads_(threads) {
    wholes_ = divideUp(divideUp(lines, maxLines), threads);
    inShare_ = tapered && threads > 1 && panels_ >= 4 * wholes_ * threads ? wholes_ + 2 : wholes_;
  }

  int64_t count() const { return inShare_ * threads_; }
  int64_t firstLine(int64_t slice) const {
    const int64_t quarters = slice / inShare_ * 4 * wholes_ + quartersBefore(slice % inShare_);
    return panels_ * quarters / (4 * wholes_ * threads_) * panelLines_;
  }
  Operand of(const Operand& operand, int64_t slice) const {
    return operand.block(firstLine(slice), firstLine(slice + 1) - firstLine(slice), 0, operand.depth);
  }

  int64_t thread(int64_t slice) const { return slice / inShare_; }
  int64_t firstOfShare(int64_t slice) const { return thread(slice) * inShare_; }
  bool endsShare(int64_t slice) const { return (slice + 1) % inShare_ == 0; }
  // As large a part of `runs` as the slice is of its share.
  Runs partOf(const Runs& runs, int64_t slice) const {
    return runs.part(quartersBefore(slice % inShare_), quartersBefore(slice % inShare_ + 1), 4 * wholes_);
  }

 private:
  int64_t quartersBefore(int64_t index) const {
    return index < wholes_ || inShare_ == wholes_ ? 4 * index : 4 * wholes_ - (inShare_ - index);
  }

  int64_t panelLines_, panels_, threads_, wholes_, inShare_;
};

}  // namespace
}  // namespace offramp
