import { ALL_CASES } from "../../base/test/all-cases.js";
import { WEIGHT_TYPES } from "../src/decoding.js";
import { openNativeBackend } from "../src/native/backend.js";
import { backendsUnderTest, instructionSets } from "./backends.js";

/** These decode as the set below them does, but for `amx`, whose build runs wherever `avx512-vnni` does. */
const COVERED = ["avx512-bf16", "amx"];
export const decodingSets = instructionSets
  .filter((name) => !COVERED.includes(name))
  .flatMap((name) => (name === "avx512-vnni" ? [name, "amx-decoding"] : [name]));

/** int5 and int6 differ from int4 only in their panels, which grids.test.ts covers. */
const types = WEIGHT_TYPES.filter((type) => ALL_CASES || !["int5", "int6"].includes(type));

/** Every way to decode: each build of the kernels and weight type, and the backends that are composed from tensors. */
export const decodersUnderTest = [
  ...decodingSets.flatMap((instructionSet) =>
    types.map((type) => ({
      label: `native ${instructionSet} ${type}`,
      type,
      skip: undefined,
      // Decoding must ignore the precision.
      open: (threads = 3) => openNativeBackend({ precision: "bf16", instructionSet, threads }),
    })),
  ),
  ...backendsUnderTest
    .filter(({ name }) => name !== "native")
    .flatMap(({ label, skip, open }) =>
      ["fp32", "bf16"].map((type) => ({ label: `${label} ${type}`, type, skip, open: () => open("bf16") })),
    ),
];
