import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { openDataset } from "@offramp/data";
import type { EarlyExitModel, Head } from "@offramp/early-exit";
import { type Ops, openBackend } from "@offramp/kernels";
import { exportModel, foldersOf, loadModel, locateModel, openTokenizer } from "@offramp/models";
import { evaluate, pretrain } from "@offramp/trainer";
import { PassContext, TrainingPass } from "@offramp/transformer";
import { $ } from "zx";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython, pythonScript } from "../python.js";
import { largestDifference } from "./logits.js";

const BERT = "google-bert/bert-base-uncased";
const STEPS = 600;

interface Reading {
  readonly ids: number[];
  readonly segments: number[];
}

function maskedLogitsOf(ops: Ops, model: EarlyExitModel, { ids, segments }: Reading): Float32Array {
  const context = new PassContext(ops, model.config, {
    sequenceLength: ids.length,
    secondPositions: Int32Array.from(segments),
    visible: Int32Array.from(ids.flatMap(() => [0, ids.length])),
  });
  const head = model.heads.at(-1) as Head;
  const state = model.backbone.apply(context, Int32Array.from(ids));
  return ops.read(head.logits(new TrainingPass(context), state));
}

/** Ours from `folder`, and transformers' from our export of it. */
async function compareBert(label: string, folder: string, scratch: string, longest: number): Promise<void> {
  const [address = ""] = (await readFile((await writeDemoCorpus(scratch)).validation, "utf8")).split("\n");
  const texts = [
    ["Paris is the [MASK] of France."],
    ["The naïve café [MASK] 早期終了 🙂.", "It was un[MASK]able, they said."],
    [(JSON.parse(address).text as string).slice(0, longest).replaceAll(" the ", " [MASK] ")],
  ];
  const exported = join(scratch, "exported", label);
  await exportModel(folder, exported, {});
  const ops = await openBackend({ precision: "fp32" });
  const { model, tokenizer } = await loadModel(folder, ops);
  for (const [whose, theirs] of Object.entries({ "the same folder": folder, "our export": exported })) {
    const peer = await $({
      input: JSON.stringify(texts),
    })`${await findPython()} ${pythonScript("read_bert.py")} ${theirs} ${scratch}`.quiet();
    for (const [index, reading] of (JSON.parse(peer.stdout) as Reading[]).entries()) {
      assert.deepEqual(tokenizer.encode((texts[index] as string[]).join("[SEP]")), reading.ids);
      const logits = new Float32Array(Uint8Array.from(await readFile(join(scratch, `${index}.f32`))).buffer);
      const apart = largestDifference(maskedLogitsOf(ops, model, reading), logits);
      console.log(
        `${label}, ${reading.ids.length} tokens: logits are within ${apart.toExponential(1)} of transformers' from ${whose}`,
      );
      assert.ok(apart < 1e-3);
    }
  }
  model.dispose();
}

export async function checkBert(scratch: string): Promise<void> {
  await compareBert("bert-base-uncased", foldersOf(await locateModel(BERT)).base, scratch, 2000);
}

/** The loss of each token's share of the training text, with one added to every count, on the positions that `eval` scored. */
async function unigramLoss(model: string, train: string, predictions: string, cacheDir: string): Promise<number> {
  const tokenizer = await openTokenizer(model);
  const { stream } = await openDataset({ paths: [train], tokenizer, cacheDir });
  const counts = new Float64Array(tokenizer.vocabSize).fill(1);
  for (const id of stream.read(0, stream.length)) counts[id] = (counts[id] as number) + 1;
  stream.close();
  const targets = (await readFile(predictions, "utf8"))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).target as number);
  // The text never has the token that closes a blank, so the guess is told its true share.
  const close = tokenizer.specialId("[eop]");
  const closing = targets.filter((id) => id === close).length / targets.length;
  const chanceOf = (id: number): number =>
    id === close ? closing : ((1 - closing) * (counts[id] as number)) / (stream.length + counts.length);
  return targets.reduce((sum, id) => sum - Math.log(chanceOf(id)), 0) / targets.length;
}

/** Each objective's validation loss falls, to below that of a guess that ignores the context. */
export async function checkObjectives(scratch: string): Promise<void> {
  const { train, validation } = await writeDemoCorpus(scratch);
  for (const arch of ["gpt2", "glm", "bert"] as const) {
    const losses: number[] = [];
    const { model = "" } = await pretrain(
      {
        ...{ data: [train], valData: [validation], out: join(scratch, arch), cacheDir: scratch },
        model: { arch, layers: 3, hidden: 128, vocabSize: 2048 },
        training: { steps: STEPS, seqLength: 64, batchSize: 32 },
        logging: { valEvery: STEPS / 4 },
      },
      { onValidation: ({ exits }) => void losses.push(exits.at(-1)?.loss as number) },
    );
    const predictions = join(scratch, `${arch}.jsonl`);
    const { exits } = await evaluate(model, { data: [validation], cacheDir: scratch, seqLength: 64, predictions });
    const guess = await unigramLoss(model, train, predictions, scratch);
    const listed = (numbers: readonly number[]): string => numbers.map((loss) => loss.toFixed(2)).join(", ");
    console.log(
      `${arch}: validation loss ${listed(losses)}; by layer ${listed(exits.map(({ loss }) => loss))}; a unigram guess ${listed([guess])}`,
    );
    assert.ok(losses.every((loss, at) => loss < (losses[at - 1] ?? Number.POSITIVE_INFINITY)));
    assert.ok(exits.every(({ loss }) => loss < guess));
    if (arch === "bert") await compareBert("ours", model, scratch, 150);
  }
}
