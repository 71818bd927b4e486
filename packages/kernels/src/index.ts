export type { Tensor, Variable } from "@tensorflow/tfjs-core";
export { InputError } from "./errors.js";
export { nativeStatus } from "./native/status.js";
export { type BackendOptions, openBackend } from "./open.js";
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
  Precision,
  QueryKeyNorm,
  Weight,
} from "./ops.js";
export { randomKey, randomNormal, randomUniform } from "./random.js";
export { backendSettings } from "./settings.js";
export { buildTensorflowBinding, tensorflowStatus } from "./tensorflow/setup.js";
