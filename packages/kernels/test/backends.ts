import { supportedInstructionSets } from "../src/native/addon.js";
import { openNativeBackend } from "../src/native/backend.js";
import type { Backend, BackendName, Precision } from "../src/ops.js";
import { openReferenceBackend } from "../src/reference/backend.js";

export interface BackendUnderTest {
  label: string;
  name: BackendName;
  /** Why it cannot run here, if it cannot. */
  skip: string | undefined;
  open(precision: Precision): Promise<Backend>;
}

export const backendsUnderTest: BackendUnderTest[] = [
  {
    label: "reference",
    name: "reference",
    skip: undefined,
    open: async (precision) => openReferenceBackend(precision),
  },
  ...(await supportedInstructionSets()).map(
    (instructionSet): BackendUnderTest => ({
      label: `native ${instructionSet}`,
      name: "native",
      skip: undefined,
      // An odd number of threads, so that work never divides evenly.
      open: (precision) => openNativeBackend({ precision, instructionSet, threads: 3 }),
    }),
  ),
];
