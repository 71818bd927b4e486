export { block, mlpSublayer } from "./block.js";
export { modelSettingsSchema, resolveTransformerConfig, type TransformerConfig } from "./config.js";
export { PassContext, type TrainingPosition } from "./context.js";
export { KvCache } from "./kv-cache.js";
export { LayerFactory, type NormLayer, type Parameter } from "./parameter.js";
export { consume, type OpenPass, type Sublayer } from "./sublayer.js";
export { Transformer } from "./transformer.js";
