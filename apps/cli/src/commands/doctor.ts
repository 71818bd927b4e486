import { spawnSync } from "node:child_process";
import { memoryLimit } from "@offramp/base";
import { backendSettings } from "@offramp/kernels/settings";
import { type Command, defineCommand, jsonSetting } from "@offramp/terminal";
import { z } from "zod";
import { COMMON_FLAGS, unusedBackendSettings, unusedCacheSetting } from "./unused-settings.js";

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
  const install = process.platform === "darwin" ? "brew install open-mpi" : "apt install openmpi-bin";
  const detail =
    process.platform === "win32"
      ? "Open MPI does not run on Windows, so ranks are threads. For several machines, use WSL"
      : `mpirun is not on the PATH (\`${install}\`). Only --transport mpi needs it`;
  return { available: version !== undefined, detail: version ?? detail };
}

export const doctorCommand: Command = defineCommand({
  name: "doctor",
  summary: "List what this machine offers, and how to get what is missing",
  schema: z.strictObject({
    backend: backendSettings.backend.describe("The backend whose default precision to give. Default: native"),
    threads: unusedBackendSettings.threads,
    ...unusedCacheSetting,
    ...jsonSetting,
  }),
  flags: { General: COMMON_FLAGS },
  async run({ backend = "native" }, { hooks, spell, print }) {
    const { fastestPrecision, nativeStatus, tensorflowStatus } = await import("@offramp/kernels");
    const [{ instructionSets, threads, ...native }, tensorflow] = await Promise.all([
      nativeStatus(hooks.onNotice),
      tensorflowStatus(),
    ]);
    const spelt = (found: Finding): Finding => ({ ...found, detail: spell(found.detail) });
    const reference = { available: true, detail: "plain JavaScript; slow, for small models and for checking" };
    const backends: Record<string, Finding> = {
      native: spelt(native),
      tensorflow: spelt(tensorflow),
      reference,
    };
    const precision = backends[backend]?.available ? await fastestPrecision(backend) : "fp32";
    const [gpu, mpi] = [findGpu(), findMpi()];
    const node = `${process.version} on ${process.platform} ${process.arch}`;
    const describe = ({ available, detail }: Finding): string => `${available ? "yes" : "no"}: ${detail}`;
    const rows = {
      Node: node,
      Threads: threads,
      Memory: `${(memoryLimit() / 1e9).toFixed(1)} GB`,
      "Instruction sets": instructionSets.join(", ") || "unknown without the native backend",
      "Default precision": precision,
      ...Object.fromEntries(Object.entries(backends).map(([name, found]) => [`Backend ${name}`, describe(found)])),
      GPU: describe(gpu),
      MPI: describe(mpi),
    };
    const report = { node, threads, memoryBytes: memoryLimit(), instructionSets, precision, backends, gpu, mpi };
    const lines = Object.entries(rows).map(([label, value]) => label.padEnd(20) + value);
    print(report, lines.join("\n"));
  },
});
