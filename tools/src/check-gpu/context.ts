import type { DeviceName } from "../bench/options.js";

/** What a stage's process is told. */
export interface Context {
  readonly device: DeviceName;
  /** An interpreter that has torch. */
  readonly python: string;
  /** The folder of the results. */
  readonly out: string;
  /** A folder that the stages share, and that goes at the end. */
  readonly scratch: string;
}

/** The exit status of a stage, or of the whole check, in which nothing failed but something could not be tried. */
export const INCOMPLETE: number = 3;

/** Says what a stage cannot try here. It carries on, but will not count as passed. */
export function leaveOut(what: string): void {
  console.log(`LEFT OUT: ${what}`);
  process.exitCode ||= INCOMPLETE;
}

/** A failure is printed and fails the stage, which goes on to its next part. */
export async function attempt(name: string, part: () => Promise<void>): Promise<void> {
  try {
    await part();
  } catch (error) {
    console.error(`FAILED: ${name}:`, error);
    process.exitCode = 1;
  }
}

export const secondsSince = (start: number): number => (performance.now() - start) / 1000;
