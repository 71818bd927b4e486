export { InputError, isInputError, refuseIf, spellKeys } from "./input-error.js";
export { type KnownOptions, knownOptions } from "./known-options.js";
export { availableThreads, memoryLimit, threadsOfRank } from "./machine-limits.js";
