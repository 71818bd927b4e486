export type { Tensor, Variable } from "@tensorflow/tfjs-core";
export { type DecodingOptions, openDecoding } from "./decoding/open.js";
export {
  type Attend,
  CACHE_BLOCK_TOKENS,
  type CachedAttention,
  type DecodingOps,
  type Fusion,
  type PackedMatrix,
  type SamplingOps,
  type Segment,
  type WeightType,
} from "./decoding/ops.js";
export { fastestPrecision } from "./default-precision.js";
export { nativeStatus } from "./native/status.js";
export { type BackendOptions, backendOptions, chooseBackend, openBackend } from "./open.js";
export type {
  Activation,
  Attention,
  Backend,
  BackendName,
  Dropout,
  Heads,
  Linear,
  LossSettings,
  MuonWeight,
  Norm,
  Ops,
  OutputMatrix,
  Precision,
  QueryKeyNorm,
  VocabularyShard,
  Weight,
} from "./ops.js";
export { randomKey, randomNormal, randomUniform } from "./random.js";
export { backendSettings, weightTypeSetting } from "./settings.js";
export { buildTensorflowBinding, tensorflowStatus } from "./tensorflow/setup.js";
