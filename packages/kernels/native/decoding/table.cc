// The decoding kernels, for one instruction set. The build names the table through OFFRAMP_DECODING_TABLE.
#include "packing.h"
#include "paged_attention.h"
#include "project.h"
#include "sampling.h"

namespace offramp {

const DecodingKernels OFFRAMP_DECODING_TABLE = {packedWords, packRows, lookUp, project, attend, logSumExp, draw};

}  // namespace offramp
