import { availableThreads } from "@offramp/base";
import { loadAddon } from "./addon.js";
import { compilerRemedy } from "./compiler.js";
import { openEngine } from "./engine.js";

export interface NativeStatus {
  readonly available: boolean;
  /** The device in use, or what is missing and how to get it. */
  readonly detail: string;
  /** Those that this CPU can run, slowest first. */
  readonly instructionSets: readonly string[];
  readonly threads: number;
}

/** Whether the native backend works here. Compiles the addon if that has not been done, and tells `onNotice` first. */
export async function nativeStatus(onNotice?: (message: string) => void): Promise<NativeStatus> {
  const threads = availableThreads();
  let instructionSets: string[];
  try {
    instructionSets = (await loadAddon(onNotice)).instructionSets();
  } catch (error) {
    const detail = `cannot be built: ${(error as Error).message}. ${compilerRemedy()}`;
    return { available: false, detail, instructionSets: [], threads };
  }
  const { device } = await openEngine({});
  return { available: true, detail: device, instructionSets, threads };
}
