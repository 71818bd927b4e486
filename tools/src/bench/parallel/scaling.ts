import { cpus } from "node:os";
import { formatTable } from "@offramp/terminal";
import { dryRun, type PretrainSettings } from "@offramp/trainer";
import { findPython, pythonScript } from "../../python.js";
import { Contender } from "../contender.js";
import { WARM_UP_STEPS } from "../duels.js";
import { interleave } from "../interleave.js";
import type { BenchOptions } from "../options.js";
import { formatRange, median, ratiosOf } from "../statistics.js";
import type { Turn } from "../train-turn.js";
import { TUNED_MALLOC } from "../tuned-malloc.js";

export type StartRun = (label: string, settings: PretrainSettings) => Contender;

const STEPS_IN_TURN = 2;
const LAYOUTS: Readonly<Record<string, PretrainSettings["parallel"]>> = {
  data: { data: 2 },
  "data-mpi": { data: 2, transport: "mpi" },
  "data-zero-0": { data: 2, zero: 0 },
  "data-zero-2": { data: 2, zero: 2 },
  "data-zero-3": { data: 2, zero: 3 },
  pipeline: { pipeline: 2 },
  "pipeline-mpi": { pipeline: 2, transport: "mpi" },
  tensor: { tensor: 2 },
  "tensor-mpi": { tensor: 2, transport: "mpi" },
  "tensor-sequence": { tensor: 2, sequence: true },
};

/** The same batch on one rank and on two, ours in every layout and PyTorch's with DDP. */
export async function measureScaling(start: StartRun, { rounds, threads, only }: BenchOptions): Promise<void> {
  const { model, exits, training } = (await dryRun({})).config;
  const stepTokens = (training?.batchSize as number) * (training?.seqLength as number);
  console.log(`\ntiny: ${stepTokens} tokens in a step, AdamW, ${threads} threads for each rank, ${cpus()[0]?.model}`);
  const wants = (label: string): boolean => only?.includes(label) ?? true;
  const entrants: Contender[] = [];
  const enter = (contender: Contender): Promise<Turn> => {
    entrants.push(contender);
    return contender.ask<Turn>(WARM_UP_STEPS);
  };
  try {
    const { detail } = await enter(start("one rank", {}));
    const precision = detail.endsWith("bf16") ? "bf16" : "fp32";
    if (wants("threads"))
      await enter(start("one rank, twice the threads", { threads: 2 * threads, training: { precision } }));
    for (const [label, parallel] of Object.entries(LAYOUTS))
      if (wants(label)) await enter(start(label, { parallel, training: { precision } }));
    for (const ranks of wants("pytorch") ? [1, 2] : []) {
      const spec = {
        model,
        ...training,
        exits: exits?.layers,
        lossWeights: exits?.lossWeights,
        threads,
        ranks,
        compiled: true,
        precision,
      };
      const command = [await findPython(), pythonScript("train_peer.py"), JSON.stringify(spec)];
      await enter(new Contender(ranks === 1 ? "PyTorch, one rank" : "PyTorch, DDP on Gloo", command, TUNED_MALLOC));
    }
    const turns = await interleave(entrants, rounds, (one) => one.ask<Turn>(STEPS_IN_TURN));
    const secondsOf = (at: number): number[] => turns.at(at)?.map((turn) => median(turn.seconds)) ?? [];
    const rows = entrants.map(({ label }, at) => {
      const ratios = ratiosOf(secondsOf(label.startsWith("PyTorch") ? -2 : 0), secondsOf(at));
      const ranks = turns[at]?.flatMap((turn) => turn.ranks ?? []) ?? [];
      const traffic = ranks[0]
        ? [
            (ranks[0].bytesSent / 1e6).toFixed(1),
            (1000 * median(ranks.map(({ waitSeconds }) => waitSeconds))).toFixed(0),
          ]
        : ["", ""];
      return [
        label,
        (stepTokens / median(secondsOf(at))).toFixed(0),
        median(ratios).toFixed(2),
        formatRange(ratios),
        ...traffic,
      ];
    });
    console.log(
      formatTable(["layout", "tokens/s", "times its one rank", "range", "MB sent in a step", "ms in messages"], rows),
    );
    console.log(`Ours: ${detail}. Traffic is that of the rank which has most.`);
  } finally {
    await Promise.all(entrants.map((one) => one.close()));
  }
}
