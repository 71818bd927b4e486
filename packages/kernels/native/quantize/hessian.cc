#include <algorithm>
#include <cmath>

#include "gptq.h"

namespace offramp {
namespace {

constexpr int64_t kSpan = kRotatedSpan;

// The same transform on both sides of a square on or above the diagonal, after its scales.
void rotateSquare(const Hessian& hessian, int64_t top, int64_t left, const float* scales) {
  const int64_t side = paddedToSpans(hessian.inputs);
  float* square = hessian.values + top * side + left;
  float turned[kSpan][kSpan] = {};
  for (int64_t row = 0; row < std::min(kSpan, hessian.inputs - top); row++) {
    for (int64_t column = 0; column < std::min(kSpan, hessian.inputs - left); column++) {
      const float value = top == left && column < row ? square[column * side + row] : square[row * side + column];
      turned[column][row] = value * scales[top + row] * scales[left + column];
    }
  }
  rotateLines(turned[0], kSpan, kSpan);
  for (int64_t row = 0; row < kSpan; row++)
    for (int64_t column = 0; column < kSpan; column++) square[row * side + column] = turned[column][row];
  rotateLines(square, side, kSpan);
}

// Finishes kSpan rows of R, from which the rows above have been taken. `band` starts on the diagonal.
void factorBand(Workspace& workspace, float* band, int64_t side, int64_t width, float leastPivot) {
  const auto eliminate = [&](int64_t row, int64_t first, int64_t end) {
    float* __restrict own = band + row * side;
    for (int64_t above = 0; above < row; above++) {
      const float* __restrict other = band + above * side, factor = other[row];
      for (int64_t at = first; at < end; at++) own[at] -= factor * other[at];
    }
    if (first == row) own[first++] = std::sqrt(std::max(leastPivot, own[row]));
    const float inverse = 1 / own[row];
    for (int64_t at = first; at < end; at++) own[at] *= inverse;
  };
  for (int64_t row = 0; row < kSpan; row++) eliminate(row, row, kSpan);
  workspace.forEach(width / kSpan - 1, [&](int64_t task, int) {
    for (int64_t row = 0; row < kSpan; row++) eliminate(row, (task + 1) * kSpan, (task + 2) * kSpan);
  });
}

}  // namespace

void addToHessian(Matmul matmul, Workspace& workspace, const Hessian& hessian, int64_t rows, const float* values) {
  const int64_t inputs = hessian.inputs, side = paddedToSpans(inputs);
  // Narrower bands would leave out more of the lower triangle, but pack the inputs more often.
  const int64_t band = paddedToSpans(std::max<int64_t>(192, inputs / 8));
  for (int64_t first = 0; first < inputs; first += band) {
    float* target = hessian.values + first * side + first;
    const Factor left = {values + first, inputs, true}, right = {values + first, inputs, false};
    matmul(workspace, {std::min(band, inputs - first), inputs - first, rows, left, right, target, side, 1, target, 1,
                       nullptr, false});
  }
}

void factorHessian(Matmul matmul, Workspace& workspace, const Hessian& hessian, const float* inputScales,
                   float damping) {
  const int64_t side = paddedToSpans(hessian.inputs), spans = side / kSpan;
  float* values = hessian.values;
  for (int64_t at = 0; at < hessian.inputs; at++) values[at * side + at] *= 1 + damping;
  workspace.forEach(spans * spans, [&](int64_t task, int) {
    if (task / spans <= task % spans) rotateSquare(hessian, task / spans * kSpan, task % spans * kSpan, inputScales);
  });
  // Padding, and inputs that never fired, would leave it singular. The rotation has evened out each span's diagonal.
  double total = 0;
  for (int64_t at = 0; at < side; at++) total += values[at * side + at];
  const float floor = std::max(1e-20, 1e-6 * total / side);
  for (int64_t at = 0; at < side; at++) values[at * side + at] = values[at * side + at] * 1.001f + floor;

  for (int64_t first = 0; first < side; first += kSpan) {
    float* band = values + first * side + first;
    const float leastPivot = 1e-3f * band[0];
    const Factor left = {values + first, side, true}, right = {values + first, side, false};
    if (first > 0)
      matmul(workspace, {kSpan, side - first, first, left, right, band, side, -1, band, 1, nullptr, false});
    factorBand(workspace, band, side, side - first, leastPivot);
  }
}

}  // namespace offramp
