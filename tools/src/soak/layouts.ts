import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tensorflowStatus } from "@offramp/kernels";
import { formatTable } from "@offramp/terminal";
import { $, type ProcessPromise, ps, sleep } from "zx";
import { differenceOf, shortRuns, stepsOf } from "./short-run.js";

const CUBE = "--data-parallel 2 --tensor-parallel 2 --pipeline-parallel 2";
const LAYOUTS = [
  ...[0, 1, 2, 3].map((zero) => `--data-parallel 2 --zero ${zero}`),
  "--tensor-parallel 2",
  "--tensor-parallel 2 --sequence-parallel",
  ...[2, 3, 4].map((stages) => `--pipeline-parallel ${stages}`),
  CUBE,
];
const TOLERANCES = { adamw: 1e-4, muon: 1e-3 };
const VENUES = {
  threads: ["--backend native", "--transport threads"],
  mpi: ["--backend native", "--transport mpi"],
  tensorflow: ["--backend tensorflow", "--transport mpi"],
};

/** Ten steps in every layout must match one process, on each transport and backend. */
export async function checkLayouts(scratch: string): Promise<void> {
  assert.ok((await tensorflowStatus()).available, "this check needs the tensorflow backend");
  const command = await shortRuns(scratch);
  let runs = 0;
  const run = async (flags: string): Promise<string> => {
    await $({ quiet: true })`${command(`run-${++runs}`, flags)}`;
    return join(scratch, `run-${runs}`);
  };
  for (const [optimizer, tolerance] of Object.entries(TOLERANCES)) {
    const columns: number[][] = [];
    for (const [backend, transport] of Object.values(VENUES)) {
      const alone = await run(`--optimizer ${optimizer} ${backend}`);
      assert.ok(
        stepsOf(alone).every(({ gradNorm }) => gradNorm > 0.5),
        "clipping is active",
      );
      const column: number[] = [];
      for (const layout of LAYOUTS)
        column.push(differenceOf(alone, await run(`--optimizer ${optimizer} ${backend} ${transport} ${layout}`)));
      columns.push(column);
    }
    const rows = LAYOUTS.map((layout, at) => [layout, ...columns.map((column) => column[at]?.toExponential(1) ?? "")]);
    console.log(formatTable([`largest difference with ${optimizer}`, ...Object.keys(VENUES)], rows));
    assert.ok(Math.max(...columns.flat()) < tolerance);
  }
}

async function untilStep(folder: string, step: number): Promise<void> {
  while (!existsSync(join(folder, "metrics.jsonl")) || stepsOf(folder).length < step) await sleep(20);
}

async function processesOf({ pid }: ProcessPromise): Promise<number[]> {
  return (await ps.tree({ pid: pid as number, recursive: true })).map((one) => Number(one.pid));
}

const procFile = (pid: number, name: string): string =>
  existsSync(`/proc/${pid}`) ? readFileSync(`/proc/${pid}/${name}`, "utf8") : "";
const isRunning = (pid: number): boolean => /\) [^Z] /.test(procFile(pid, "stat"));

/** A run of eight ranks must end soon after one is killed, or go on if it may restart, and move between layouts. */
export async function checkFailures(scratch: string): Promise<void> {
  const command = await shortRuns(scratch);
  const long = "--steps 60 --optimizer adamw --save-every 10";
  const start = (name: string, flags: string): ProcessPromise =>
    $({ quiet: true, nothrow: true })`exec ${command(name, `${long} ${flags}`)}`;
  await start("unbroken", "");
  for (const restarts of [0, 1]) {
    const running = start(`killed-${restarts}`, `${CUBE} --transport mpi --max-restarts ${restarts}`).run();
    await untilStep(join(scratch, `killed-${restarts}`), 15);
    const processes = await processesOf(running);
    process.kill(
      processes.find((pid) => procFile(pid, "environ").includes("OMPI_COMM_WORLD_RANK=5\0")) as number,
      "SIGKILL",
    );
    const killedAt = performance.now();
    while (processes.some(isRunning) && performance.now() - killedAt < 10_000) await sleep(10);
    assert.deepEqual(processes.filter(isRunning), []);
    if (restarts === 0) await running;
    const seconds = (performance.now() - killedAt) / 1000;
    const { exitCode, stderr } = await running;
    console.log(
      `With ${restarts} restarts, all ${processes.length} processes had ended after ${seconds.toFixed(2)} s: ${/Rank 5 .*/.exec(stderr)}`,
    );
    assert.match(stderr, /Rank 5 was killed/);
    assert.ok(seconds < 10);
    assert.equal(exitCode, restarts === 0 ? 1 : 0);
  }
  await start("killed-0", "");
  const stopped = start("stopped", "").run();
  await untilStep(join(scratch, "stopped"), 15);
  await stopped.kill("SIGINT");
  await stopped;
  assert.ok(stepsOf(join(scratch, "stopped")).length < 60);
  await start("stopped", CUBE);
  const endings = {
    "killed-1": "Restarted",
    "killed-0": "From 2 x 2 x 2 to one process",
    stopped: "From one process to 2 x 2 x 2",
  };
  for (const [name, what] of Object.entries(endings)) {
    const difference = differenceOf(join(scratch, "unbroken"), join(scratch, name));
    console.log(`${what}: within ${difference.toExponential(1)} of an unbroken run over 60 steps`);
    assert.ok(difference < TOLERANCES.adamw);
  }
}
