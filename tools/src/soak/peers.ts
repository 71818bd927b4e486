import assert from "node:assert/strict";
import { join } from "node:path";
import { openBackend } from "@offramp/kernels";
import { loadPackedModel } from "@offramp/models";
import { type PretrainSettings, pretrain } from "@offramp/trainer";
import { $ } from "zx";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython, pythonScript } from "../python.js";
import { largestDifference, logitsOf } from "./logits.js";

const TEXTS: readonly string[] = [
  "The state of the union is strong, and we must keep it so.",
  "  def f(x):\n\treturn x ** 2  # 1,024\r\n",
  "naïve 早期終了 🙂 <|endoftext|> it's",
];

const MODELS: Readonly<Record<string, PretrainSettings>> = {
  tiny: {},
  "llama, grouped and untied": {
    model: { layers: 3, kvHeads: 2, tiedEmbeddings: false, rotaryBase: 500, activation: "gelu" },
  },
  gpt2: { model: { arch: "gpt2", layers: 3, dropout: 0.1 }, exits: { head: "block" } },
};

interface PeerReading {
  readonly ids: number[][];
  /** For each text, every position's logits end to end. */
  readonly logits: number[][];
  /** TensorBoard's series, by tag. */
  readonly scalars: Record<string, number[]>;
}

/** transformers and TensorBoard read what real runs wrote, and must find what we find. */
export async function checkPeersRead(scratch: string): Promise<void> {
  const python = await findPython();
  const { train } = await writeDemoCorpus(scratch);
  const ops = await openBackend();
  for (const [name, settings] of Object.entries(MODELS)) {
    const out = join(scratch, name);
    const losses: number[] = [];
    await pretrain(
      { ...settings, data: [train], out, cacheDir: scratch, training: { steps: 40 } },
      { onStep: ({ loss }) => void losses.push(Math.fround(loss)) },
    );
    const peer = (await $({ input: JSON.stringify(TEXTS) })`${python} ${pythonScript("read_run.py")} ${out}`).stdout;
    const { ids, logits, scalars } = JSON.parse(peer) as PeerReading;

    const { model, tokenizer } = await loadPackedModel(join(out, "model"), ops, { weightType: "fp32" });
    assert.deepEqual(
      TEXTS.map((text) => tokenizer.encode(text)),
      ids,
    );
    const largest = Math.max(
      ...ids.map((tokens, index) => largestDifference(logitsOf(model, tokens), logits[index] ?? [])),
    );
    console.log(`${name}: the same token ids; logits differ from transformers' by at most ${largest.toExponential(1)}`);
    assert.ok(largest < 1e-4);
    assert.deepEqual(scalars["train/loss"], losses);
  }
}
