import { availableThreads, InputError } from "@offramp/base";
import { type Addon, type Engine, loadAddon } from "./addon.js";

export interface EngineOptions {
  /** Default: `OFFRAMP_ISA`, or else the best that the CPU has. */
  readonly instructionSet?: string | undefined;
  readonly threads?: number | undefined;
}

export async function chooseInstructionSet(): Promise<string> {
  const supported = (await loadAddon()).instructionSets();
  const instructionSet = process.env.OFFRAMP_ISA || (supported.at(-1) as string);
  if (!supported.includes(instructionSet)) {
    throw new InputError(`OFFRAMP_ISA is "${instructionSet}", but this CPU runs only ${supported.join(", ")}.`);
  }
  return instructionSet;
}

export async function openEngine(
  options: EngineOptions,
): Promise<{ addon: Addon; engine: Engine; instructionSet: string; device: string }> {
  const addon = await loadAddon();
  const instructionSet = options.instructionSet ?? (await chooseInstructionSet());
  const threads = options.threads ?? availableThreads();
  const device = `CPU (${instructionSet}, ${threads} ${threads === 1 ? "thread" : "threads"})`;
  return { addon, engine: addon.createEngine(instructionSet, threads), instructionSet, device };
}
