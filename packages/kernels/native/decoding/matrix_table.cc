// The kernels of packed matrices, for one instruction set. The build names the table through OFFRAMP_DECODING_MATRICES.
#include "packing.h"
#include "project.h"

namespace offramp {

const MatrixKernels OFFRAMP_DECODING_MATRICES = {packedWords, packRows, lookUp, project};

}  // namespace offramp
