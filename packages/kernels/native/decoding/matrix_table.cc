// Packed matrices, for one instruction set. The build names the table through OFFRAMP_DECODING_MATRIX_TABLE.
#include "packing.h"
#include "project.h"

namespace offramp {

const MatrixKernels OFFRAMP_DECODING_MATRIX_TABLE = {packedWords, packRows, packRounded,
                                                     roundRows,   lookUp,   project<false>};

#if defined(__AVX512F__)
const MatrixKernels kAmxMatrices = {packedWords, packRows, packRounded, roundRows, lookUp, project<true>};
#elif defined(OFFRAMP_ADDS_IN_SHORTS)
const MatrixKernels kZen2Matrices = {packedWords, packRows, packRounded, roundRows, lookUp, project<false, true>};
#endif

}  // namespace offramp
