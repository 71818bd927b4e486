import { ComposedDecoding } from "../src/decoding/composed.js";
import { openNativeDecoding } from "../src/decoding/native.js";
import { WEIGHT_TYPES } from "../src/decoding/ops.js";
import { supportedInstructionSets } from "../src/native/addon.js";
import { backendsUnderTest } from "./backends.js";

/** The sets above this one add nothing for decoding. */
const LAST = "avx512-vnni";
const sets = await supportedInstructionSets();

/** Every way to decode: each instruction set and weight type, and the backends that are composed from tensors. */
export const decodersUnderTest = [
  ...sets.slice(0, sets.includes(LAST) ? sets.indexOf(LAST) + 1 : undefined).flatMap((instructionSet) =>
    WEIGHT_TYPES.map((type) => ({
      label: `native ${instructionSet} ${type}`,
      type,
      skip: undefined,
      open: (threads = 3) => openNativeDecoding(type, { instructionSet, threads }),
    })),
  ),
  ...backendsUnderTest
    .filter(({ name }) => name !== "native")
    .flatMap(({ label, skip, open }) =>
      // The second has the padded tiles that a GPU gets.
      [
        ["fp32", 1],
        ["bf16", 16],
      ].map(([type, tileRows]) => ({
        label: `${label} ${type}`,
        type,
        skip,
        open: async () => new ComposedDecoding(await open("fp32"), type, tileRows),
      })),
    ),
];
