// The 8-bit integer product on Intel's tile unit, which reads its squares straight from int8_pack.h's rows and panels.
#include "amx.h"
#include "int8_pack.h"
#include "matmul.h"

namespace offramp {
namespace {

static_assert(kRightOffset == 0, "the tiles multiply signed bytes, and add no correction");

struct AmxInt8Tiling : Int8Packing {
  static constexpr int64_t kPanelRows = kSquarePanel, kBandRows = kPanelRows, kRightBlockWords = 64 * 1024;
  static constexpr int64_t kTaskRows = 8 * kSquarePanel, kTriangleTaskRows = 2 * kSquarePanel;

  static void multiply(const PackedBlock& block, Lookahead& lookahead) {
    const TileRegisters claim;
    for (int64_t row = 0; row < block.rows; row += kSquarePanel) {
      for (int64_t column = 0; column < block.columns; column += kSquarePanel) {
        const int64_t inPanel = column % kTileColumns;
        Floats totals[kSquarePanel][2] = {};
        sumGroups(block.left + row * block.lineWords, block.right + (column - inPanel) * block.lineWords + inPanel,
                  paddedSteps(block.steps), block.lineWords, totals, lookahead.current());
        writeTotals(totals, block.target.at(row, column), block.rows - row, block.columns - column);
      }
    }
  }

 private:
  static void sumGroups(const float* left, const float* right, int64_t steps, int64_t lineWords,
                        Floats (&totals)[kSquarePanel][2], Runs& upcoming) {
    const int64_t leftBytes = lineWords * sizeof(float), rightBytes = kTileColumns * sizeof(float);
    for (int64_t first = 0, factors = steps; first < steps; first += kGroupSteps, factors += 2) {
      clearSums();
      for (int64_t step = first; step < smaller(steps, first + kGroupSteps); step += kSquare) {
        _tile_loadd(4, left + step, leftBytes);
        _tile_loadd(6, right + step * kTileColumns, rightBytes);
        _tile_loadd(5, left + kSquare * lineWords + step, leftBytes);
        _tile_loadd(7, right + step * kTileColumns + kSquare, rightBytes);
        _tile_dpbssd(0, 4, 6);
        _tile_dpbssd(2, 5, 6);
        _tile_dpbssd(1, 4, 7);
        _tile_dpbssd(3, 5, 7);
        UNROLL for (int fetch = 0; fetch < 4; fetch++) upcoming.fetchLine();
      }
      Floats sums[kSquarePanel][2];
      storeSums(reinterpret_cast<float*>(sums), kSquarePanel);
      for (int row = 0; row < kSquarePanel; row++) {
        UNROLL for (int half = 0; half < 2; half++) {
          const Floats scales = load(right + factors * kTileColumns + half * kSquare) * left[row * lineWords + factors];
          const Floats values = __builtin_convertvector((Ints)sums[row][half], Floats);
          totals[row][half] = multiplyAdd(values, scales, totals[row][half]);
        }
      }
    }
  }
};

}  // namespace

const Matmul kAmxInt8 = matmul<AmxInt8Tiling>;

}  // namespace offramp
