import { formatTable } from "@offramp/terminal";
import type { PretrainSettings } from "@offramp/trainer";
import type { BenchOptions } from "../options.js";
import type { Turn } from "../train-turn.js";
import type { StartRun } from "./scaling.js";

const RANKS = 2;
const MODEL = { layers: 64, hidden: 256, heads: 4, vocabSize: 512 };

/** The formula of docs/parallel.md. `state` is the optimizer's bytes for a parameter. */
function bytesForEach(zero: number, state: number): number {
  const shared = (bytes: number, fromStage: number): number => (zero >= fromStage ? bytes / RANKS : bytes);
  return shared(state, 1) + shared(4, 2) + shared(4, 3);
}

/** The bytes that each further parameter adds to a rank's peak RSS: a deep model's peak, less that of two layers of it. */
export async function measureMemory(start: StartRun, { only }: BenchOptions): Promise<void> {
  const afterTwoSteps = async (settings: PretrainSettings): Promise<Turn> => {
    const run = start("a memory run", settings);
    return run.ask<Turn>(2).finally(() => run.close());
  };
  const rows: string[][] = [];
  let parameters = 0;
  for (const kind of ["adamw", "muon"] as const) {
    for (const precision of (["fp32", "bf16", "fp16"] as const).filter((name) => only?.includes(name) ?? true)) {
      const settings = (layers: number, zero: number): PretrainSettings => ({
        ...{ model: { ...MODEL, layers }, exits: { layers: [] }, optimizer: { kind } },
        ...{
          training: { precision, batchSize: RANKS, seqLength: 8 },
          parallel: { data: RANKS, zero, transport: "mpi" },
        },
      });
      for (const zero of [0, 1, 2, 3]) {
        const [small, deep] = [
          await afterTwoSteps(settings(2, zero)),
          await afterTwoSteps(settings(MODEL.layers, zero)),
        ];
        const formula = bytesForEach(zero, kind === "adamw" ? 8 : 4);
        const kept = (deep.ranks?.stateBytes as number) / deep.parameters;
        const resident = (deep.peakMemoryBytes - small.peakMemoryBytes) / (deep.parameters - small.parameters);
        const bytes = [formula, kept, resident].map((number) => number.toFixed(2));
        rows.push([
          kind,
          precision,
          String(zero),
          ...bytes,
          (resident / formula).toFixed(2),
          (deep.peakMemoryBytes / 1e6).toFixed(0),
        ]);
        parameters = deep.parameters;
      }
    }
  }
  console.log(
    `\ndeep: ${parameters.toLocaleString("en-US")} parameters on ${RANKS} MPI data ranks; a rank's bytes for each`,
  );
  console.log(
    formatTable(["optimizer", "precision", "ZeRO", "formula", "allocated", "by RSS", "over formula", "peak MB"], rows),
  );
}
