export type { Tensor, Variable } from "@tensorflow/tfjs-core";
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
  OutputMatrix,
  Precision,
  QueryKeyNorm,
  Weight,
} from "./ops.js";
