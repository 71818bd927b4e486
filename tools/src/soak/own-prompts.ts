import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { openBackend, randomKey, randomUniform } from "@offramp/kernels";
import { loadPackedModel, locateModel } from "@offramp/models";
import { type Generation, loadGenerator, UNFILTERED } from "@offramp/text-generation";
import { tuneExits } from "@offramp/trainer";
import { argv } from "zx";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const PROMPTS = 400;
const EPOCHS = 5;
/** Of each run. */
const SEQUENCES = Number(argv.sequences ?? 192);
const UNSEEN = Math.min(24, Math.ceil(SEQUENCES / 2));
const REPLY_TOKENS = 96;
const { threads } = argv;

const PARTS = {
  name: ["Amira", "Bo", "Carlos", "Dana", "Erik", "Fatima", "Grace", "Hiro", "Ivan", "Jo", "Kofi", "Lena"],
  item: ["tent", "kettle", "desk lamp", "rucksack", "blender", "pair of boots", "monitor", "rug", "drill", "pram"],
  fault: [
    "arrived broken",
    "never came",
    "is the wrong colour",
    "stopped working",
    "was charged twice",
    "has a part missing",
  ],
  wish: ["a refund", "a replacement", "to speak to a manager", "to cancel it", "an explanation"],
} as const;

/** One shop's tickets, which have a task in common. No two have the same order. */
function ticket(index: number): string {
  const pick = (part: keyof typeof PARTS): string =>
    PARTS[part][Math.floor(PARTS[part].length * randomUniform(randomKey(0, part), index, 0))] as string;
  return (
    `Write a short, polite reply from our shop to this customer.\n\nThe ${pick("item")} in order ${4000 + 7 * index} ` +
    `${pick("fault")}. I would like ${pick("wish")}. ${pick("name")}`
  );
}

/** The drafter's agreement on the model's replies to unseen tickets, and the tokens for a pass in writing them. */
async function measure(run: string): Promise<{ agreement: number; perPass: number }> {
  const generator = await loadGenerator(run, { threads });
  const replies: { prompt: number[]; reply: Generation }[] = [];
  for (let seed = 0; seed < UNSEEN; seed++) {
    const prompt = await generator.encode([{ role: "user", content: ticket(PROMPTS + seed) }]);
    const options = { ...UNFILTERED, temperature: 0.7, seed, maxTokens: REPLY_TOKENS, cacheSalt: String(seed) };
    replies.push({ prompt, reply: await generator.generate(prompt, options) });
  }
  await generator.dispose();
  const { model } = await loadPackedModel(await locateModel(run), await openBackend({ threads }), {});
  let [agreeing, tokens, passes] = [0, 0, 0];
  for (const { prompt, reply } of replies) {
    const inputs = Int32Array.from([...prompt, ...reply.tokens.map(({ id }) => id)]);
    const [drafter, full] = model.score({ inputs, targets: inputs.map(() => -1), sequenceLength: inputs.length });
    for (let row = prompt.length; row < inputs.length; row++)
      agreeing += Number(drafter?.topTokens[row] === full?.topTokens[row]);
    tokens += reply.tokens.length;
    passes += reply.stats.passes - (reply.endToken ? 1 : 0);
  }
  model.dispose();
  return { agreement: agreeing / tokens, perPass: tokens / passes };
}

/** On one user's requests, a drafter tuned on their prompts must beat one tuned on as much text without them. */
export async function checkOwnPrompts(scratch: string): Promise<void> {
  const path = join(scratch, "tickets.csv");
  await writeFile(path, `prompt\n${Array.from({ length: PROMPTS }, (_, index) => `"${ticket(index)}"\n`).join("")}`);
  const common = {
    ...{ model: MODEL, threads, exits: { layers: [] }, valTokens: 256, calibration: { tokens: 1, measureSeconds: 0 } },
    ...{ states: { sequences: SEQUENCES }, training: { epochs: EPOCHS }, logging: { valEvery: 1e6 } },
  };
  const agreements: number[] = [];
  for (const [name, data] of [["no data"], ["their prompts", [path]]] as [string, string[]?][]) {
    const out = join(scratch, name);
    await tuneExits({ ...common, out, data }, { loadGenerator });
    const { agreement, perPass } = await measure(out);
    console.log(
      `With ${name}: ${(100 * agreement).toFixed(1)}% agreement, and ${perPass.toFixed(2)} tokens for a pass`,
    );
    agreements.push(agreement);
  }
  const [without, given] = agreements as [number, number];
  assert.ok(given > without + 0.03);
}
