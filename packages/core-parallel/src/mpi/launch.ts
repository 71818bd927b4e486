import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import { errorOf, InputError, RankError, type Thrown } from "../errors.js";
import type { Job, JobEvents } from "../job.js";
import { GET_OPEN_MPI } from "./library.js";
import { lineOf, readLines } from "./lines.js";

/** Spelt so that it is the compiled file when this one runs from source too. */
const RANK = fileURLToPath(new URL("../../dist/mpi/rank.js", import.meta.url));
/** mpirun gives other hosts only the variables that it is told to, and its own. */
const FORWARDED = /^(OFFRAMP_\w+|TF_\w+|CUDA_VISIBLE_DEVICES|NODE_OPTIONS|(DY)?LD_LIBRARY_PATH|XDG_CACHE_HOME)$/;
const KEPT_LINES = 40;
/** Then an mpirun that has not heeded SIGTERM is killed. */
const PATIENCE_MS = 5000;

function commandOf(
  module: URL,
  size: number,
  hostfile: string | undefined,
): { args: string[]; env: NodeJS.ProcessEnv } {
  const isLocal = hostfile === undefined && process.env.SLURM_JOB_ID === undefined;
  const defaults = {
    // The user is root already, as in most containers.
    OMPI_ALLOW_RUN_AS_ROOT: "1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
    // A rank has nothing to save when it is told to end.
    OMPI_MCA_odls_base_sigkill_timeout: "0",
    // On one host, looking for a network only takes time.
    ...(isLocal && { OMPI_MCA_pml: "ob1", OMPI_MCA_btl: "self,vader" }),
  };
  const args = [
    ...["-np", String(size), "--bind-to", "none"],
    ...(hostfile === undefined ? [] : ["--hostfile", hostfile]),
    ...(isLocal ? ["--oversubscribe"] : []),
    ...Object.keys(process.env).flatMap((name) => (FORWARDED.test(name) ? ["-x", name] : [])),
    ...[process.execPath, RANK, module.href, String(size)],
  ];
  // These would put text inside the ranks' messages.
  const plainOutput = {
    OMPI_MCA_orte_tag_output: "0",
    OMPI_MCA_orte_timestamp_output: "0",
    OMPI_MCA_orte_xml_output: "0",
  };
  return { args, env: { ...defaults, ...process.env, ...plainOutput } };
}

/** From what the ranks and mpirun wrote to standard error. */
function failureOf(thrown: Thrown | undefined, lines: readonly string[], hasStarted: boolean, ending: string): Error {
  const text = lines.filter((line) => !/^-*$/.test(line)).join("\n");
  // Other ranks may throw when they lose a killed one, so this comes first.
  const [, killed, host, signal] =
    /rank (\d+) with PID\s+\d+\s+on\s+node\s+(\S+)\s+exited\s+on\s+signal\s+(.*?)\.?$/m.exec(text) ?? [];
  if (killed) return new RankError(Number(killed), `was killed on ${host} by signal ${signal}.`);
  if (thrown) return errorOf(thrown);
  const [, quit] =
    /^Rank (\d+) is exiting/m.exec(text) ??
    /MPI_ABORT was invoked on rank (\d+)/.exec(text) ??
    /Process name: \[\[\d+,\d+\],(\d+)\]/.exec(text) ??
    [];
  if (quit) return new RankError(Number(quit), `ended with ${ending}.\n${text}`.trim());
  if (hasStarted) return new RankError(undefined, `stopped: mpirun ended with ${ending}.\n${text}`.trim());
  return new InputError(
    `mpirun could not start the job. Check any --hostfile, and that every host has these files.\n${text}`,
  );
}

export function launchMpi(module: URL, size: number, hostfile: string | undefined, events: JobEvents): Job {
  const { args, env } = commandOf(module, size, hostfile);
  // In a process group of its own, so that Ctrl-C reaches only the caller, who may want to save first.
  const child = spawn("mpirun", args, { env, detached: true });
  const end = (): void => void child.kill("SIGTERM");
  const lines: string[] = [];
  let thrown: Thrown | undefined;
  let [hasStarted, isStopped] = [false, false];

  const note = (line: string): void => void (lines.push(line) > KEPT_LINES && lines.shift());
  const onMessage = (message: unknown): void => {
    hasStarted = true;
    events.message(message);
  };
  // Mostly its rank was killed while writing it, and mpirun is about to say so. If not, nothing else would end the wait.
  const onDamaged = (): void => {
    note("A message from a rank was damaged.");
    setTimeout(end, PATIENCE_MS).unref();
  };
  readLines(child.stdout, onMessage, note, onDamaged);
  const onThrown = (message: unknown): void => {
    thrown ??= message as Thrown;
  };
  readLines(child.stderr, onThrown, note);
  // Writing to a job that has just ended fails, and its end is reported below.
  child.stdin.on("error", () => {});
  process.on("exit", end);
  const ended = new Promise<Error>((resolve) => {
    child.on("error", (cause) => resolve(new InputError(`mpirun cannot be run. ${GET_OPEN_MPI}.`, { cause })));
    child.on("close", (status, signal) => resolve(failureOf(thrown, lines, hasStarted, signal ?? `status ${status}`)));
  }).then((error) => {
    process.off("exit", end);
    if (!isStopped) events.failed(error);
  });

  const keepAlive = (keep: boolean): void => {
    for (const handle of [child, ...([child.stdin, child.stdout, child.stderr] as Socket[])])
      handle[keep ? "ref" : "unref"]();
  };
  return {
    post: (message) => void child.stdin.write(lineOf(message)),
    keepAlive,
    stop: async () => {
      // At a second signal mpirun would leave without its ranks.
      if (!isStopped) end();
      isStopped = true;
      keepAlive(true);
      const timer = setTimeout(() => child.kill("SIGKILL"), PATIENCE_MS);
      await ended;
      clearTimeout(timer);
    },
  };
}
