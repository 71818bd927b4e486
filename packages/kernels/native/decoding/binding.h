#pragma once

#include "../binding.h"

// What a single call and a chain of them read alike.
namespace offramp {

// All of a product that does not depend on its rows. Its matrix may be the band of a larger one that starts at
// `firstOutput`, which is also where it starts in a row of any addend.
ProjectArgs readProduct(Call&, const Engine&, int64_t& firstOutput);
// The same for attention, whose cache has so many `blocks`.
PagedAttentionArgs readAttentionLayer(Call&, int64_t& blocks);
// Fills `engine.segments`, and gives their rows in all.
int64_t readPlan(Call&, Engine&, int64_t blocks, int64_t window);

}  // namespace offramp
