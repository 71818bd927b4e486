import { createRequire } from "node:module";

/** Loaded at its first use, which most command lines never reach, as it takes longer than all of this package. */
export const yaml = (): typeof import("yaml") => createRequire(import.meta.url)("yaml");
