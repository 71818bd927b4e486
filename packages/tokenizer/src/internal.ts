// For Offramp's other packages, which pin this one's version. It may change in any release.

export { InputError } from "./errors.js";
export * from "./index.js";
export { deserializeTokenizer } from "./tokenizer.js";
export { TOKENIZER_KINDS } from "./training/train.js";
