import { spawnSync } from "node:child_process";
import { totalmem } from "node:os";
import { backendSettings, nativeStatus, openBackend, tensorflowStatus } from "@offramp/kernels/internal";
import { type Command, defineCommand, jsonSetting, printable } from "@offramp/terminal/internal";
import { z } from "zod";
import { COMMON_FLAGS, unusedCacheSetting } from "./unused-settings.js";

interface Finding {
  readonly available: boolean;
  /** What was found, or how to get it. */
  readonly detail: string;
}

/** What a program prints of itself, if it runs. */
function ask(program: string, ...args: string[]): string | undefined {
  const { status, stdout } = spawnSync(program, args, { encoding: "utf8", timeout: 10_000 });
  return status === 0 && stdout.trim() !== "" ? stdout.trim() : undefined;
}

function findGpu(): Finding {
  const names = ask("nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader");
  return names
    ? { available: true, detail: `${names.split(/\r?\n/).join("; ")}. The tensorflow backend can use one` }
    : { available: false, detail: "nvidia-smi lists none. An NVIDIA GPU needs its driver and the tensorflow backend" };
}

function findMpi(): Finding {
  const version = ask("mpirun", "--version")?.split("\n")[0];
  const detail = version ?? "mpirun is not on the PATH (`apt install openmpi-bin`). Only --transport mpi needs it";
  return { available: version !== undefined, detail };
}

export const doctorCommand: Command = defineCommand({
  name: "doctor",
  summary: "List what this machine offers, and how to get what is missing",
  schema: z.strictObject({
    backend: backendSettings.backend.describe("The backend whose precisions to time. Default: native"),
    threads: backendSettings.threads.describe("CPU threads to time them on. Default: all that this process may use"),
    ...unusedCacheSetting,
    ...jsonSetting,
  }),
  flags: { General: COMMON_FLAGS },
  async run({ json, backend, threads: timedThreads }, { stdout }) {
    const [{ instructionSets, threads, ...native }, tensorflow] = await Promise.all([
      nativeStatus(),
      tensorflowStatus(),
    ]);
    const reference = { available: true, detail: "plain JavaScript; slow, for small models and for checking" };
    const backends: Record<string, Finding> = { native, tensorflow, reference };
    const precision = backends[backend ?? "native"]?.available
      ? (await openBackend({ backend, threads: timedThreads, precision: "fastest" })).precision
      : "fp32";
    const [gpu, mpi] = [findGpu(), findMpi()];
    const node = `${process.version} on ${process.platform} ${process.arch}`;
    if (json) {
      const report = { node, threads, memoryBytes: totalmem(), instructionSets, precision, backends, gpu, mpi };
      stdout.write(`${JSON.stringify(report)}\n`);
      return 0;
    }
    const describe = ({ available, detail }: Finding): string => `${available ? "yes" : "no"}: ${detail}`;
    const rows = {
      Node: node,
      Threads: threads,
      Memory: `${(totalmem() / 1e9).toFixed(1)} GB`,
      "Instruction sets": instructionSets.join(", ") || "unknown without the native backend",
      "Faster precision": precision,
      ...Object.fromEntries(Object.entries(backends).map(([name, found]) => [`Backend ${name}`, describe(found)])),
      GPU: describe(gpu),
      MPI: describe(mpi),
    };
    for (const [label, value] of Object.entries(rows)) stdout.write(printable(`${label.padEnd(20)}${value}\n`));
    return 0;
  },
});
