export { resolveTransformerConfig, type TransformerConfig } from "./config.js";
export { PassContext } from "./context.js";
export type { Parameter } from "./parameter.js";
export { Transformer } from "./transformer.js";
