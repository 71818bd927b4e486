import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import { InputError, packageFile, Watchdog } from "@offramp/base";
import { errorOf, HungRankError, RankError, type Thrown } from "../job/errors.js";
import { silenceOf, TIMEOUT_SECONDS } from "../job/hangs.js";
import type { Job, JobEvents, Venue } from "../job/job.js";
import type { Beat } from "./heartbeat.js";
import { GET_OPEN_MPI } from "./library.js";
import { lineOf, readLines } from "./lines.js";

const RANK = "../../dist/mpi/rank.js";
const LAUNCHER = "../../dist/mpi/exec-mpirun.js";
/** mpirun gives other hosts only the variables that it is told to, and its own. */
const FORWARDED =
  /^((OFFRAMP|TF|NCCL|RCCL|PYTORCH)_\w+|(CUDA|HIP|ROCR)_VISIBLE_DEVICES|NODE_OPTIONS|(DY)?LD_LIBRARY_PATH|XDG_CACHE_HOME)$/;
const KEPT_LINES = 40;
/** Then an mpirun that has not ended is killed. */
const PATIENCE_MS = 5000;
const REPEAT_MS = 100;
/** On a cluster, a process can take this many timeouts to start. */
const TIMEOUTS_TO_START = 10;

function commandOf(module: URL, venue: Venue): { args: string[]; env: NodeJS.ProcessEnv } {
  const { size, hostfile, timeoutSeconds = TIMEOUT_SECONDS } = venue;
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
    ...[
      process.execPath,
      fileURLToPath(packageFile(import.meta.url, RANK)),
      module.href,
      String(size),
      String(timeoutSeconds),
    ],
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
  if (text.includes("mpirun cannot be run")) return new InputError(`mpirun cannot be run. ${GET_OPEN_MPI}.`);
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
    `mpirun could not start the job. Check any \`parallel.hostfile\`, and that every host has these files.\n${text}`,
  );
}

export function launchMpi(module: URL, venue: Venue, events: JobEvents): Job {
  const { size, timeoutSeconds = TIMEOUT_SECONDS } = venue;
  const { args, env } = commandOf(module, venue);
  if (process.platform === "win32") throw new InputError(`mpirun cannot be run. ${GET_OPEN_MPI}.`);
  // In a process group of its own, so that Ctrl-C reaches only the caller, who may want to save first.
  const child = spawn(process.execPath, [fileURLToPath(packageFile(import.meta.url, LAUNCHER)), ...args], {
    env,
    detached: true,
  });
  // mpirun passes these on. The second ends a rank, and then mpirun kills the rest.
  const signalRanks = (): void => void (child.kill("SIGCONT") && child.kill("SIGUSR2"));
  const lines: string[] = [];
  let thrown: Thrown | undefined;
  let hung: Error | undefined;
  let [hasStarted, isStopped] = [false, false];
  let ending: NodeJS.Timeout[] | undefined;
  const end = (): void => {
    if (ending) return;
    signalRanks();
    // Again, for ranks that had not yet started.
    ending = [
      setInterval(signalRanks, REPEAT_MS).unref(),
      setTimeout(() => child.kill("SIGKILL"), PATIENCE_MS).unref(),
    ];
  };

  const beats: (Beat | undefined)[] = Array(size).fill(undefined);
  const onSilence = (rank: number): void => {
    if (ending) return;
    const areAllSilent = size > 1 && watchdogs.every(({ silentSeconds }) => silentSeconds >= timeoutSeconds / 2);
    hung = areAllSilent
      ? new HungRankError(undefined, silenceOf(timeoutSeconds))
      : new HungRankError(rank, silenceOf(timeoutSeconds, beats[rank]));
    end();
  };
  const watchdogs: Watchdog[] = [];
  const onBeat = (beat: Beat): void => {
    // Not before a first rank has started, since mpirun may be waiting for hosts.
    for (const rank of beats.keys())
      watchdogs[rank] ??= new Watchdog(timeoutSeconds, () => onSilence(rank), TIMEOUTS_TO_START * timeoutSeconds);
    beats[beat.rank] = beat;
    watchdogs[beat.rank]?.feed();
  };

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
  const onReport = (message: unknown): void => {
    const report = message as Beat | Thrown | { signal: string };
    if ("isWaiting" in report) onBeat(report);
    else if ("signal" in report) events.signalled?.();
    else thrown ??= report;
  };
  readLines(child.stderr, onReport, note);
  // Writing to a job that has just ended fails, and its end is reported below.
  child.stdin.on("error", () => {});
  process.on("exit", signalRanks);
  const ended = new Promise<Error>((resolve) => {
    child.on("error", resolve);
    child.on("close", (status, signal) => resolve(failureOf(thrown, lines, hasStarted, signal ?? `status ${status}`)));
  }).then((error) => {
    process.off("exit", signalRanks);
    for (const watchdog of watchdogs) watchdog.stop();
    for (const timer of ending ?? []) clearTimeout(timer);
    ending = [];
    if (!isStopped) events.failed(hung ?? error);
  });

  const keepAlive = (keep: boolean): void => {
    for (const handle of [child, ...([child.stdin, child.stdout, child.stderr] as Socket[])])
      handle[keep ? "ref" : "unref"]();
  };
  return {
    post: (message) => void child.stdin.write(lineOf(message)),
    keepAlive,
    busyRanks: () => beats.flatMap((beat, rank) => (beat?.isWaiting ? [] : [rank])),
    stop: async () => {
      isStopped = true;
      end();
      keepAlive(true);
      await ended;
    },
  };
}
