import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { foldersOf, locateModel, openFrozen } from "@offramp/models";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython } from "../python.js";
import type { Contender } from "./contender.js";
import { type Duel, duelOf, ENDLESS, offrampRun, printDuels, pytorchRuns } from "./duels.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";
import { writePeerText } from "./peer-text.js";
import type { Turn } from "./train-turn.js";

const MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const LORA = { rank: 16, alpha: 32 } as const;
const LONGEST = 256;

/** One step, which is shown at once, since it may take a minute. */
async function step(contender: Contender, stepTokens: number, note: string = ""): Promise<Turn> {
  const turn = await contender.ask<Turn>(1);
  const [seconds = 0] = turn.seconds;
  const speed = `${seconds.toFixed(2)} s, ${(stepTokens / seconds).toFixed(1)} tokens/s`;
  console.log(
    `  ${contender.label}${note}: ${speed}, loss ${turn.loss?.toFixed(4)}, ${(turn.peakMemoryBytes / 1e6).toFixed(0)} MB`,
  );
  return turn;
}

/** Plain text has a loss on every token and no shared prefix, so both sides do the same arithmetic. */
async function compareAdapting(model: string, scratch: string, options: BenchOptions): Promise<void> {
  const { rounds, threads, only = ["tuned malloc"], tokens = LONGEST, precisions = [] } = options;
  const [python, text, located] = [await findPython(), await writeDemoCorpus(scratch), await locateModel(model)];
  const base = await openFrozen(located);
  await base.close();
  const [batchSize, seqLength] = [Math.ceil(tokens / LONGEST), Math.min(tokens, LONGEST)];
  const { samples } = await writePeerText(text, {
    ...{ tokenizer: base.tokenizer, cacheDir: scratch, seed: 0 },
    ...{ sequenceLength: seqLength, sequences: (rounds + 1) * batchSize },
  });
  console.log(
    `\n${model}, rank ${LORA.rank}: ${batchSize} x ${seqLength} tokens, ${threads} threads, ${cpus()[0]?.model}`,
  );
  const runs = await mkdtemp(join(scratch, "runs-"));
  const entrants = (precisions.length > 0 ? precisions : [undefined]).map((precision, at) =>
    offrampRun(`Offramp ${precision ?? "default"}`, "finetune", {
      ...{ model, data: [text.train], valData: [text.validation], out: join(runs, String(at)), threads },
      ...{ backend: "native", lora: LORA, dropout: 0, saving: { every: ENDLESS } },
      training: { batchSize, microBatchSize: batchSize, seqLength, precision, steps: ENDLESS },
    }),
  );
  const take = (one: Contender, note?: string): Promise<Turn> => step(one, batchSize * seqLength, note);
  try {
    // The first steps are on the same tokens and the unchanged model, so their losses show that the work is the same.
    const firsts: Turn[] = [];
    for (const one of entrants) firsts.push(await take(one, ", warming up"));
    const spec = { folder: foldersOf(located).base, ...LORA, samples, batchSize, seqLength, threads };
    const duels: Duel[][] = entrants.map(() => []);
    for (const peer of pytorchRuns(python, spec, firsts[0] as Turn, only, "lora_peer.py")) {
      try {
        const { parameters } = await take(peer, ", warming up");
        if (parameters !== firsts[0]?.parameters) throw new Error(`${peer.label} has built another adapter`);
        const [theirs = [], ...ours] = await interleave([peer, ...entrants], rounds, (one) => take(one));
        for (const [at, own] of ours.entries()) duels[at]?.push(duelOf(peer.label, own, theirs));
      } finally {
        await peer.close();
      }
    }
    for (const peers of duels) printDuels(batchSize * seqLength, peers);
  } finally {
    for (const one of entrants) await one.close();
  }
}

/** `finetune --lora` in each precision, step by step in turns with PEFT in each of PyTorch's modes. */
export async function benchLora(options: BenchOptions): Promise<void> {
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  try {
    for (const model of options.models.length > 0 ? options.models : [MODEL])
      await compareAdapting(model, scratch, options);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
