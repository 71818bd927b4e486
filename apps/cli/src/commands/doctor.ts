import { spawnSync } from "node:child_process";
import { formatBytes, memoryLimit } from "@offramp/base";
import type { TorchStatus } from "@offramp/kernels";
import { backendSettings } from "@offramp/kernels/settings";
import type { WeightCacheStatus } from "@offramp/models";
import { modelSourceSettings } from "@offramp/models/settings";
import { type Command, defineCommand, jsonSetting, printable } from "@offramp/terminal";
import { z } from "zod";
import { COMMON_FLAGS, unusedBackendSettings } from "./unused-settings.js";

const LABEL_WIDTH = 20;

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

function findGpu({ gpus, gpuProblem }: TorchStatus): Finding {
  if (gpus.length > 0) return { available: true, detail: `${gpus.join("; ")}. Commands take one, through torch` };
  const names = ask("nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader");
  const remedy = gpuProblem ?? "A GPU needs its driver and the torch backend";
  return names
    ? { available: true, detail: `${names.split(/\r?\n/).join("; ")}, but commands do not take it. ${remedy}` }
    : { available: false, detail: gpuProblem ?? `nvidia-smi lists none. ${remedy}` };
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

function describeCache(cache: WeightCacheStatus & { clearedBytes: number | undefined }): string[] {
  const { folder, problem, bytes, limitBytes, models, clearedBytes } = cache;
  const held = `${formatBytes(bytes)}${problem ? "" : ` of at most ${formatBytes(limitBytes)}`} in ${folder}`;
  return [
    ...(problem ? [`off, because ${problem}`] : []),
    ...(clearedBytes === undefined ? [] : [`deleted ${formatBytes(clearedBytes)}`]),
    ...(bytes > 0 ? [`${held}. --clear-cache empties it`] : problem ? [] : [held]),
    ...models.map((model) => `  ${formatBytes(model.bytes)}, ${model.weightType}: ${printable(model.source)}`),
  ];
}

export const doctorCommand: Command = defineCommand({
  name: "doctor",
  summary: "List what this machine offers, and how to get what is missing",
  schema: z.strictObject({
    backend: backendSettings.backend.describe(
      "The backend whose default precision to give. Default: the one that commands take",
    ),
    threads: unusedBackendSettings.threads,
    cacheDir: modelSourceSettings.cacheDir.describe(
      "The one that models are loaded with. Default: the user's cache folder",
    ),
    clearCache: z.boolean().default(false).describe("First delete the packed weights that earlier starts have cached"),
    ...jsonSetting,
  }),
  flags: { General: { "--clear-cache": "clearCache", ...COMMON_FLAGS } },
  async run({ backend: asked, cacheDir, clearCache }, { hooks, spell, print }) {
    const { clearWeightCache, weightCacheStatus } = await import("@offramp/models");
    const clearedBytes = clearCache ? await clearWeightCache(cacheDir) : undefined;
    const cached = await weightCacheStatus(cacheDir);
    const weightCache = { ...cached, problem: cached.problem && spell(cached.problem), clearedBytes };
    const { fastestPrecision, nativeStatus, tensorflowStatus, torchStatus } = await import("@offramp/kernels");
    const [{ instructionSets, threads, ...native }, torch, tensorflow] = await Promise.all([
      nativeStatus(hooks.onNotice),
      torchStatus(hooks.onNotice),
      tensorflowStatus(),
    ]);
    const spelt = ({ available, detail }: Finding): Finding => ({ available, detail: spell(detail) });
    const reference = { available: true, detail: "plain JavaScript; slow, for small models and for checking" };
    const backends: Record<string, Finding> = {
      native: spelt(native),
      torch: spelt(torch),
      tensorflow: spelt(tensorflow),
      reference,
    };
    const backend = asked ?? (torch.gpus.length > 0 ? "torch" : "native");
    // Torch has been asked in another process, where a crash does no harm.
    const precision =
      backend === "torch" ? torch.precision : backends[backend]?.available ? await fastestPrecision(backend) : "fp32";
    const pretrainingPrecision =
      backend === "native" && precision !== "fp32" ? await fastestPrecision(backend, true) : precision;
    const [gpu, mpi] = [spelt(findGpu(torch)), findMpi()];
    const node = `${process.version} on ${process.platform} ${process.arch}`;
    const describe = ({ available, detail }: Finding): string => `${available ? "yes" : "no"}: ${detail}`;
    const rows = {
      Node: node,
      Threads: threads,
      Memory: `${(memoryLimit() / 1e9).toFixed(1)} GB`,
      "Instruction sets": instructionSets.join(", ") || "unknown without the native backend",
      "Default precision":
        pretrainingPrecision === precision ? precision : `${precision}, and ${pretrainingPrecision} to pretrain`,
      ...Object.fromEntries(Object.entries(backends).map(([name, found]) => [`Backend ${name}`, describe(found)])),
      GPU: describe(gpu),
      MPI: describe(mpi),
      "Weight cache": describeCache(weightCache).join(`\n${" ".repeat(LABEL_WIDTH)}`),
    };
    const report = {
      node,
      threads,
      memoryBytes: memoryLimit(),
      instructionSets,
      precision,
      pretrainingPrecision,
      backends,
      gpu,
      mpi,
      weightCache,
    };
    const lines = Object.entries(rows).map(([label, value]) => label.padEnd(LABEL_WIDTH) + value);
    print(report, lines.join("\n"));
  },
});
