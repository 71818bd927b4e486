// For Offramp's other packages, which pin this one's version. It may change in any release.

export { attentionSublayer, block, mlpSublayer } from "./block.js";
export { modelSettingsSchema, type RotaryScaling } from "./config.js";
export type { RowLayout, Spread, TrainingPosition } from "./context.js";
export * from "./index.js";
export { LayerFactory, type TensorShare } from "./layer-factory.js";
export { KvCache } from "./packed/kv-cache.js";
export { Packer, type WeightSource } from "./packed/packer.js";
export type { DecodingPass } from "./packed/pass.js";
export { Scratch } from "./packed/scratch.js";
export { type PackedSublayer, packSublayers } from "./packed/sublayer.js";
export { PackedTransformer } from "./packed/transformer.js";
export { type LinearLayer, type NormLayer, parametersOf } from "./parameter.js";
export type { OpenPass, Sublayer } from "./sublayer.js";
export { consume } from "./tensors.js";
export type { Handover, MaskHead, OrderHead } from "./transformer.js";
