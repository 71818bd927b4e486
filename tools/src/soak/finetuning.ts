import assert from "node:assert/strict";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { $, argv } from "zx";
import { startServing } from "../served.js";
import { OFFRAMP } from "../workspace.js";

const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const EXAMPLES = 200;
export const UNSEEN = 40;
/** These two are for the precisions. */
const SEEDS: readonly string[] = String(argv.seeds ?? "1,2,3").split(",");
const EPOCHS: number = argv.epochs ?? 1;
const FORMAT = /^ORDER \| who=[^|]+ \| what=[^|]+ \| count=\d+ \| END$/;

interface Words {
  readonly names: readonly string[];
  readonly things: readonly string[];
  readonly phrasings: readonly string[];
}

const TAUGHT: Words = {
  names: "Ada Ben Chloe Dev Elena Femi Grace Hugo Ines Jun Kofi".split(" "),
  things: "apples lamps chairs pencils towels candles plates shovels blankets kites drums mirrors ropes".split(" "),
  phrasings: [
    "WHO wants COUNT WHAT.",
    "Please send COUNT WHAT to WHO.",
    "Can you get WHO COUNT WHAT by Friday?",
    "COUNT WHAT for WHO, thanks!",
  ],
};
/** No word or phrasing of these is in the examples. */
const NEW: Words = {
  names: "Lars Maya Noor Oscar Priya Quinn Rosa".split(" "),
  things: "bricks helmets lemons notebooks pillows spoons tents umbrellas violins".split(" "),
  phrasings: ["WHO has asked us for COUNT WHAT.", "Ship COUNT WHAT, addressed to WHO."],
};

function exchanges({ names, things, phrasings }: Words, count: number): { asked: string; reply: string }[] {
  return Array.from({ length: count }, (_, at) => {
    const pick = (words: readonly string[]): string => words[at % words.length] as string;
    const [who, what, amount] = [pick(names), pick(things), `${2 + ((at * 37) % 89)}`];
    const asked = pick(phrasings).replace("WHO", who).replace("WHAT", what).replace("COUNT", amount);
    return { asked, reply: `ORDER | who=${who} | what=${what} | count=${amount} | END` };
  });
}

/** How many of the served model's replies to unseen prompts are in the format, and how many are right as well. */
export async function tryServed(model: string): Promise<{ formatted: number; right: number }> {
  const { url, stop } = await startServing(model, []);
  const isRight = async ({ asked, reply }: { asked: string; reply: string }): Promise<[boolean, boolean]> => {
    const body = JSON.stringify({ messages: [{ role: "user", content: asked }], temperature: 0, max_tokens: 40 });
    const response = await fetch(`${url}/v1/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
    });
    const { choices } = (await response.json()) as { choices: [{ message: { content: string } }] };
    return [FORMAT.test(choices[0].message.content), choices[0].message.content === reply];
  };
  const results = await Promise.all(exchanges(NEW, UNSEEN).map(isRight)).finally(stop);
  return { formatted: results.filter(([one]) => one).length, right: results.filter(([, one]) => one).length };
}

async function writeChats(path: string, words: Words, count: number): Promise<string> {
  const records = exchanges(words, count).map(({ asked, reply }) => ({
    messages: [
      { role: "user", content: asked },
      { role: "assistant", content: reply },
    ],
  }));
  await writeFile(path, records.map((record) => JSON.stringify(record)).join("\n"));
  return path;
}

export const writeTaughtChats = (folder: string): Promise<string> =>
  writeChats(join(folder, "chats.jsonl"), TAUGHT, EXAMPLES);

/** The command, with no flag but the folders, teaches a chat model a format within ten minutes. */
export async function checkFinetuning(scratch: string): Promise<void> {
  const [data, out] = [await writeTaughtChats(scratch), join(scratch, "run")];
  const before = await tryServed(MODEL);
  const start = performance.now();
  await $({
    stdio: ["ignore", "inherit", "inherit"],
  })`${process.execPath} ${OFFRAMP} finetune ${MODEL} --data ${data} --out ${out}`;
  const seconds = (performance.now() - start) / 1000;
  const { formatted, right } = await tryServed(out);
  console.log(
    `It took ${seconds.toFixed(0)} s. Of ${UNSEEN} replies, ${formatted} are in the format and ${right} are right; before, ${before.formatted} were in it.`,
  );
  assert.ok(seconds < 600 && formatted >= 0.9 * UNSEEN);
}

/** One seed gives every precision the same batches, so each is compared with fp32 seed by seed. */
export async function checkPrecisions(scratch: string): Promise<void> {
  const data = await writeTaughtChats(scratch);
  const unseen = await writeChats(join(scratch, "unseen.jsonl"), NEW, UNSEEN);
  const losses: Record<string, number[]> = { fp32: [], int16: [], bf16: [] };
  for (const seed of SEEDS) {
    for (const [precision, found] of Object.entries(losses)) {
      const out = join(scratch, "run");
      const flags = ["--test-data", unseen, "--epochs", EPOCHS, "--seed", seed, "--precision", precision];
      const quiet = ["--set", "logging.samples=0", "--json"];
      const run = await $({
        quiet: true,
      })`${process.execPath} ${OFFRAMP} finetune ${MODEL} --data ${data} --out ${out} ${flags} ${quiet}`;
      const { loss } = JSON.parse(run.stdout).test.exits.at(-1);
      const { formatted, right } = await tryServed(out);
      await rm(out, { recursive: true });
      found.push(loss);
      console.log(
        `seed ${seed}, ${precision}: unseen loss ${loss.toFixed(4)}, ${formatted} in the format, ${right} right`,
      );
    }
  }
  const mean = (values: readonly number[]): number => values.reduce((sum, value) => sum + value) / values.length;
  const exact = losses.fp32 as number[];
  const deviation = Math.sqrt(mean(exact.map((loss) => (loss - mean(exact)) ** 2)));
  for (const [precision, found] of Object.entries(losses))
    assert.ok(mean(found) - mean(exact) < deviation, `${precision} costs more than a change of seed does`);
}
