import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/** For the last output to arrive. A process that has left the group could hold the pipes open for ever. */
const DRAINING_MS = 1000;

/**
 * Runs a command until it ends or `signal` aborts, and then kills all that it has started, which would otherwise keep
 * the GPU's memory. It gives the exit status, or the name of the signal that ended it.
 */
export async function runLimited(
  [program = "", ...args]: readonly string[],
  { env, signal, onOutput }: { env: NodeJS.ProcessEnv; signal: AbortSignal; onOutput(text: string): void },
): Promise<number | string> {
  const child = spawn(program, args, { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const closed = new Promise((resolve) => child.on("close", resolve));
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", onOutput);
  const killGroup = (): void => {
    try {
      process.kill(-(child.pid as number), "SIGKILL");
    } catch {
      // None of them is left.
    }
  };
  signal.addEventListener("abort", killGroup);
  const [status, endedBy] = await once(child, "exit").finally(() => signal.removeEventListener("abort", killGroup));
  killGroup();
  await Promise.race([closed, sleep(DRAINING_MS, undefined, { ref: false })]);
  for (const stream of [child.stdout, child.stderr]) stream.destroy();
  return status ?? endedBy;
}
