import { supportedInstructionSets } from "./addon.js";
import { openNativeBackend } from "./backend.js";
import { COMPILER_REMEDY } from "./compiler.js";
import { availableThreads } from "./threads.js";

export interface NativeStatus {
  readonly available: boolean;
  /** The device in use, or what is missing and how to get it. */
  readonly detail: string;
  /** Those that this CPU can run, slowest first. */
  readonly instructionSets: readonly string[];
  readonly threads: number;
}

/** Whether the native backend works here. Compiles the addon if that has not been done. */
export async function nativeStatus(): Promise<NativeStatus> {
  const threads = availableThreads();
  let instructionSets: string[];
  try {
    instructionSets = await supportedInstructionSets();
  } catch (error) {
    const detail = `cannot be built: ${(error as Error).message}. ${COMPILER_REMEDY}`;
    return { available: false, detail, instructionSets: [], threads };
  }
  const { device } = await openNativeBackend({ precision: "fp32" });
  return { available: true, detail: device, instructionSets, threads };
}
