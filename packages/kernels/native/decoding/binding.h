#pragma once

#include "../binding.h"

// What a single call and a chain of them read alike.
namespace offramp {

// All of a product that does not depend on its rows. `column` is where its results start in a row of the output.
ProjectArgs readProduct(Call&, const Engine&, int64_t& column);
// The same for attention, whose cache has so many `blocks`.
PagedAttentionArgs readAttentionLayer(Call&, int64_t& blocks);
// Fills `engine.segments`, and gives their rows in all.
int64_t readPlan(Call&, Engine&, int64_t blocks, int64_t window);

}  // namespace offramp
