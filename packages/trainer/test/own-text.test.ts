// The stored run is the first release's `tuneTo(2)`, with its folder's path taken out, and the losses are its `tuneTo(5)`.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadGenerator } from "@offramp/text-generation";
import { expect, test } from "vitest";
import { readJson } from "../../models/test/tiny-model.js";
import { tuneExits } from "../dist/index.js";
import { scratchFolder } from "./small-run.js";

const FIXTURES = join(import.meta.dirname, "fixtures");
const STORED_RUN = join(FIXTURES, "own-text", "run");
const NEXT_LOSSES = join(FIXTURES, "own-text", "next-losses.json");

/** A chat model with sampling settings, whose template closes a turn with a token that is not its end token. */
function writeBase(root) {
  const base = join(root, "base");
  cpSync(join(FIXTURES, "formats", "v1", "pretrained", "model"), base, { recursive: true });
  writeFileSync(join(base, "chat_template.jinja"), "{% for m in messages %}a {{ m.content }}[UNK]{% endfor %}");
  const sampling = { do_sample: true, top_k: 3, repetition_penalty: 2, stop_strings: ["b"], suppress_tokens: [9] };
  writeFileSync(join(base, "generation_config.json"), JSON.stringify({ eos_token_id: 0, ...sampling }));
}

/** Gives the losses of the steps that it took. */
async function tuneTo(steps, root) {
  const losses = [];
  const settings = {
    ...{ model: join(root, "base"), out: join(root, "run"), threads: 1, backend: "reference", valTokens: 8 },
    exits: { layers: [1], vocabSize: 6 },
    states: { sequences: 6 },
    training: { steps, seqLength: 8, batchSize: 2, precision: "fp32" },
    optimizer: { lr: 0.1 },
    calibration: { measureSeconds: 0, tokens: 8 },
    saving: { keep: 1 },
  };
  await tuneExits(settings, { loadGenerator, onStep: ({ loss }) => losses.push(loss) });
  return losses;
}

test("a run of the first release writes the same text of its own when it goes on", async () => {
  const root = scratchFolder();
  writeBase(root);
  cpSync(STORED_RUN, join(root, "run"), { recursive: true });
  const losses = await tuneTo(5, root);
  expect(losses).toEqual(readJson(NEXT_LOSSES).map((loss) => expect.closeTo(loss, 5)));
  expect(readJson(root, "run", "model", "exits.json").vocabulary).toEqual(
    readJson(STORED_RUN, "model", "exits.json").vocabulary,
  );
});
