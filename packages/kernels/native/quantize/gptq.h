#pragma once

#include "../kernel_table.h"

// GPTQ, in the form that needs one Cholesky factor and no inverse (QuIP's LDLQ). With H = XᵀX = RᵀR over a matrix's
// inputs X, a row's error e costs |Re|² in its outputs. R is upper triangular, so going from the last column to the
// first, each weight can be rounded to cancel what the later ones have added to its own term of that sum.
namespace offramp {

constexpr int64_t kRotatedSpan = 64;

constexpr int64_t paddedToSpans(int64_t inputs) { return (inputs + kRotatedSpan - 1) / kRotatedSpan * kRotatedSpan; }

// [paddedToSpans(inputs)]², of which only the upper triangle counts. It starts as zeros, and ends as R.
struct Hessian {
  int64_t inputs;
  float* values;
};

// Adds XᵀX for X of [rows, inputs].
void addToHessian(Matmul, Workspace&, const Hessian&, int64_t rows, const float* values);

// Multiplies the diagonal by 1 + `damping`, scales and rotates the inputs as a packed matrix does, and factors.
void factorHessian(Matmul, Workspace&, const Hessian&, const float* inputScales, float damping);

struct GptqArgs {
  Hessian factor;
  const float* inputScales;
  int64_t rows;
  const float* weights;  // [rows, inputs]
  int64_t levelCount;
  const float* levels;  // whole numbers that rise from below 0 to above it, each within a byte
  int64_t firstCode;    // that of levels[0]
  int64_t trials;       // scales to try for each span and sign
  uint8_t* codes;       // [rows, paddedToSpans(inputs)]
  float* scales;        // [rows, spans]
};

void roundWithFeedback(Matmul, Workspace&, const GptqArgs&);

// Replaces `count` runs of kRotatedSpan lines, each of `width` numbers, with their Walsh-Hadamard transforms.
inline void rotateLines(float* lines, int64_t stride, int64_t width, int64_t count = 1) {
  for (int64_t distance = 1; distance < kRotatedSpan; distance *= 2) {
    const float scale = distance == 1 ? 0.125f : 1;
    for (int64_t first = 0; first < count * kRotatedSpan; first += 2 * distance) {
      for (int64_t line = first; line < first + distance; line++) {
        float* __restrict one = lines + line * stride, * __restrict other = one + distance * stride;
        for (int64_t at = 0; at < width; at++) {
          const float a = scale * one[at], b = scale * other[at];
          one[at] = a + b;
          other[at] = a - b;
        }
      }
    }
  }
}

}  // namespace offramp
