// Runs each stage in a process of its own, so that a crash or a hang costs only that stage.
import { spawnSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { formatTable } from "@offramp/terminal";
import { ROOT } from "../workspace.js";
import { type Context, INCOMPLETE, secondsSince } from "./context.js";
import { runLimited } from "./limited.js";
import { STAGES } from "./stages.js";

const MAIN = fileURLToPath(new URL("../../dist/check-gpu/main.js", import.meta.url));
/** It leaves time, within ten minutes, to unpack and to tidy up. */
const TOTAL_SECONDS = 560;
const RESULTS_VERSION = 1;

interface Result {
  readonly stage: string;
  status: "passed" | "incomplete" | "failed" | "timed out" | "interrupted" | "running" | "not run";
  seconds: number;
  output: string;
}

/** The one that is named or else the first usual one, if it has torch. Nothing is installed, as there may be no network. */
function pythonWithTorch(named: string | undefined): string | undefined {
  const folders = [process.env.VIRTUAL_ENV, process.env.CONDA_PREFIX, join(ROOT, ".venv")];
  const usual = [...folders.flatMap((folder) => (folder ? join(folder, "bin", "python") : [])), "python3", "python"];
  const hasTorch = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))";
  return (named ? [named] : usual).find((one) => spawnSync(one, ["-c", hasTorch], { timeout: 10_000 }).status === 0);
}

/** Every cache goes in the scratch folder, so the user's own set-up of torch is neither used nor changed. */
function environmentIn(scratch: string): NodeJS.ProcessEnv {
  const caches = ["XDG_CACHE_HOME", "HF_HOME", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"];
  const folders = Object.fromEntries(caches.map((name) => [name, join(scratch, name.toLowerCase())]));
  return { ...process.env, ...folders, TMPDIR: scratch, HF_HUB_OFFLINE: "1", NO_COLOR: "1" };
}

export function exitStatusOf(results: readonly Pick<Result, "status">[]): number {
  const others = results.filter(({ status }) => status !== "passed");
  return others.some(({ status }) => status !== "incomplete") ? 1 : others.length > 0 ? INCOMPLETE : 0;
}

/** Runs the build, and then the stages that `only` names or that suit the device. It gives the exit status. */
export async function runStages(
  { device, out, python: named }: Pick<Context, "device" | "out"> & { readonly python: string | undefined },
  only: readonly string[] | undefined,
): Promise<number> {
  const began = performance.now();
  const python = pythonWithTorch(named);
  if (!python) {
    const problem = named ? `${named} is not a Python that has torch` : "No Python with torch was found";
    console.error(`${problem}. Run "pip install torch", or give --python an interpreter that has it.`);
    return 1;
  }
  const stages = STAGES.filter(
    ({ name, devices }) => name === "build" || (only?.includes(name) ?? devices?.includes(device) ?? true),
  );
  const results = stages.map(({ name }): Result => ({ stage: name, status: "not run", seconds: 0, output: "" }));
  mkdirSync(out, { recursive: true });
  const say = (text: string): void => {
    appendFileSync(join(out, "check-gpu.log"), text);
    process.stdout.write(text);
  };
  const save = (): void =>
    writeFileSync(
      join(out, "results.json"),
      `${JSON.stringify({ version: RESULTS_VERSION, device, results }, null, 2)}\n`,
    );

  const scratch = mkdtempSync(join(tmpdir(), "offramp-gpu-"));
  const context: Context = { device, python, out, scratch };
  let [stop, isInterrupted] = [new AbortController(), false];
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => {
      isInterrupted = true;
      stop.abort();
    });
  }
  try {
    for (const [at, { name, seconds }] of stages.entries()) {
      const limit = Math.floor(Math.min(seconds, TOTAL_SECONDS - secondsSince(began)));
      if (limit <= 0 || isInterrupted) break;
      const [result, start] = [results[at] as Result, performance.now()];
      say(`\n== ${name}, for at most ${limit} s\n`);
      result.status = "running";
      save();
      stop = new AbortController();
      const timer = setTimeout(() => stop.abort(), 1000 * limit);
      const onOutput = (text: string): void => {
        result.output += text;
        say(text);
      };
      const command = [process.execPath, MAIN, name, JSON.stringify(context)];
      const ending = await runLimited(command, { env: environmentIn(scratch), signal: stop.signal, onOutput });
      clearTimeout(timer);
      if (ending === 0 || ending === INCOMPLETE) result.status = ending === 0 ? "passed" : "incomplete";
      else result.status = isInterrupted ? "interrupted" : stop.signal.aborted ? "timed out" : "failed";
      if (result.status === "failed" && ending !== 1) onOutput(`FAILED: its process ended with ${ending}.\n`);
      result.seconds = Number(secondsSince(start).toFixed(1));
      save();
      // Nothing can run without the addon and the device.
      if (name === "build" && result.status !== "passed") break;
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
  const rows = results.map(({ stage, status, seconds }) => [stage, status, seconds.toFixed(0)]);
  say(`\n${formatTable(["stage", "status", "seconds"], rows)}\n`);
  for (const { output } of results) for (const [line] of output.matchAll(/^LEFT OUT: .*\n/gm)) say(line);
  say(`It took ${secondsSince(began).toFixed(0)} s on ${device}. The results are in ${out}.\n`);
  return exitStatusOf(results);
}
