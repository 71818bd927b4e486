import assert from "node:assert/strict";
import { link, mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { loadGenerator } from "@offramp/text-generation";
import { evaluate, type TuningSettings, tuneExits } from "@offramp/trainer";
import { writeDemoCorpus } from "../demo-corpus.js";
import { REAL_MODELS } from "../workspace.js";

/** A third of GPT-2's depth. */
const LAYER = 4;
const STEPS = 300;
const SEQUENCES = 300;

type Exits = NonNullable<TuningSettings["exits"]>;
const alone = (exits: Exits): Exits => ({ layers: [LAYER], drafter: { enabled: false }, ...exits });

/** The mlp head is last because it alone reads other states. */
const HEADS: Readonly<Record<string, Exits>> = {
  norm: alone({ head: "norm" }),
  "embedding, untied": alone({ head: "embedding", tied: false }),
  lens: alone({ head: "lens" }),
  adapter: alone({ head: "adapter" }),
  block: alone({ head: "block" }),
  "drafter with attention": { layers: [], drafter: { layer: LAYER, attention: true } },
  mlp: alone({ head: "mlp" }),
};

/** Every kind of head must agree more with GPT-2, on the demo's validation text, after distilling on its training text. */
export async function checkHeads(scratch: string): Promise<void> {
  const { train, validation } = await writeDemoCorpus(scratch);
  const common = { model: REAL_MODELS[0] as string, data: [train], cacheDir: scratch, valTokens: 256 };
  const calibration = { tokens: 1, measureSeconds: 0 };
  let withStates: string | undefined;

  async function agreementAfter(steps: number, out: string, exits: Exits): Promise<number> {
    await mkdir(out);
    // Runs that read the same states of the same text can share their file.
    for (const name of withStates ? await readdir(withStates) : [])
      if (name.startsWith("states-")) await link(join(withStates as string, name), join(out, name));
    const states = steps > 0 ? { sequences: SEQUENCES, keep: true } : {};
    await tuneExits({ ...common, out, exits, states, calibration, training: { steps } }, { loadGenerator });
    if (steps > 0) withStates = out;
    const scores = await evaluate(out, { data: [validation], cacheDir: scratch, seqLength: 256, weightType: "int8" });
    return scores.exits[0]?.agreement as number;
  }

  for (const [name, exits] of Object.entries(HEADS)) {
    const untuned = await agreementAfter(0, join(scratch, `${name} untuned`), { ...exits, init: "copy" });
    const tuned = await agreementAfter(STEPS, join(scratch, name), exits);
    console.log(`${name}: ${(100 * untuned).toFixed(1)}% untuned, ${(100 * tuned).toFixed(1)}% tuned`);
    assert.ok(tuned > untuned);
  }
}
