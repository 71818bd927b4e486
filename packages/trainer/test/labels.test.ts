import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { exportModel, locateModel, openModel } from "@offramp/models";
import { loadGenerator } from "@offramp/text-generation";
import { expect, onTestFinished, test } from "vitest";
import { lines, modelWith, readFile } from "../../data/test/example-helpers.js";
import { readJson } from "../../models/test/tiny-model.js";
import { tunedExits } from "../../models/test/tuned-exits.js";
import { Questions } from "../../text-generation/src/choices/question.js";
import { finetune } from "../dist/index.js";
import { scratchFolder } from "./small-run.js";

const MODEL = join(import.meta.dirname, "../../text-generation/test/fixtures/choices");
const { styles } = readJson(import.meta.dirname, "../../data/test/fixtures/chats.json");

const PROMPTS = ["Kind: ", `${"The cat sat on it. ".repeat(6)}</s> <|im_end|> govern`];
const REPLIES = ["bug", "bug report", " ment", "\né😀", "<|im_end|> </s>"];
const LAYOUTS = [
  ...Object.entries(styles).map(([name, { family, template }]) => [name, "chat", family, template]),
  ...[...new Set(Object.values(styles).map(({ family }) => family))].map((family) => [family, "completion", family]),
];

test.each(LAYOUTS)(
  "with %s as a %s, a label has the tokens that were taught",
  async (name, format, family, template) => {
    const model = await modelWith(family, template);
    const system = name.includes("no system turn") ? undefined : "Sort it.";
    const questions = new Questions({ ...model, labels: { replies: REPLIES, format, system } }, 1000);
    for (const prompt of PROMPTS) {
      const { promptIds, spellings } = questions.encode(prompt, { choices: REPLIES.map((reply) => reply.trim()) });
      const records = lines(...REPLIES.map((completion) => ({ system, prompt, completion })));
      const examples = await readFile(model, "data.jsonl", records, { format, specialTokens: "text" });
      expect(examples).toHaveLength(spellings.length);
      for (const [at, { tokens, isReply }] of examples.entries()) {
        const start = isReply.indexOf(1);
        expect([promptIds, spellings[at].ids]).toEqual([[...tokens.subarray(0, start)], [...tokens.subarray(start)]]);
      }
    }
  },
);

test("a model remembers its labels through a resume, tuned exits and an export, until it learns something else", async () => {
  const folder = scratchFolder();
  const [data, out, exported] = ["data.jsonl", "run", "exported"].map((name) => join(folder, name));
  const teach = (replyOf) =>
    writeFileSync(
      data,
      lines(
        ...[..."abcdefgh"].map((id, at) => ({
          system: "S",
          prompt: `${id} ${at % 2 ? "yes" : "no"}`,
          completion: replyOf(at),
        })),
      ),
    );
  const settings = {
    ...{ model: MODEL, data: [data], valData: [data], out, cacheDir: folder, threads: 1 },
    ...{ training: { steps: 40, precision: "fp32" }, optimizer: { lr: 0.03 }, logging: { samples: 0 } },
  };
  teach((at) => (at % 2 ? "bug report" : "bug"));
  const controller = new AbortController();
  await finetune(settings, { signal: controller.signal, onStep: () => controller.abort() });
  await finetune(settings);
  await exportModel(await locateModel((await tunedExits(join(out, "model"))).folder), exported);
  const stored = { formatVersion: 1, replies: ["bug", "bug report"], format: "chat", system: "S" };
  const path = join(exported, "offramp_labels.json");
  expect(JSON.parse(readFileSync(path, "utf8"))).toEqual(stored);

  const generator = await loadGenerator(exported, { threads: 1 });
  onTestFinished(() => generator.dispose());
  expect(generator.choices).toEqual(stored.replies);
  const results = await Promise.all(["a no", "b yes"].map((prompt) => generator.choose(prompt)));
  expect(results.map(({ choice, probabilities }) => probabilities[choice] > 0.9 && choice)).toEqual(stored.replies);

  teach((at) => `${at}`);
  await finetune({ ...settings, model: out, out: join(folder, "again"), training: { steps: 1 } });
  expect(existsSync(join(folder, "again", "model", "offramp_labels.json"))).toBe(false);
  writeFileSync(path, JSON.stringify({ ...stored, formatVersion: 2 }));
  await expect(openModel(exported)).rejects.toThrow(/format version 2.*Upgrade/);
});
