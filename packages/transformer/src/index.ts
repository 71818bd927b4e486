export { block, mlpSublayer } from "./block.js";
export { modelSettingsSchema, type RotaryScaling, resolveTransformerConfig, type TransformerConfig } from "./config.js";
export { PassContext, type TrainingPosition } from "./context.js";
export { KvCache } from "./kv-cache.js";
export { LayerFactory, type LinearLayer, type NormLayer, type Parameter } from "./parameter.js";
export { RotaryAngles } from "./rotary.js";
export { consume, type OpenPass, type Sublayer } from "./sublayer.js";
export { Transformer } from "./transformer.js";
