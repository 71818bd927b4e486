import assert from "node:assert/strict";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { argv } from "zx";
import { startServing } from "../served.js";
import { type Cost, describeCost, givenFlags, runMeasured } from "./measured.js";

const USUAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";
const MODEL: string = argv.model ?? USUAL_MODEL;
const EXAMPLES = 200;
const UNSEEN = 40;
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
async function tryServed(model: string): Promise<{ formatted: number; right: number }> {
  const { url, stop } = await startServing(model, givenFlags("threads"));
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

/** The values of a flag of `pnpm soak` that takes a list. */
export const listed = (name: string, usual?: string): string[] =>
  String(argv[name] ?? usual ?? "")
    .split(",")
    .filter(Boolean);

interface Taught extends Cost {
  /** The run's folder, which the next run replaces. */
  readonly out: string;
  readonly formatted: number;
  /** On the replies to the unseen prompts. */
  readonly loss: number;
}

/** Fine-tunes with these flags, and scores the result. The examples and the unseen prompts are always the same. */
async function teach(scratch: string, flags: readonly string[]): Promise<Taught> {
  const data = await writeChats(join(scratch, "chats.jsonl"), TAUGHT, EXAMPLES);
  const unseen = await writeChats(join(scratch, "unseen.jsonl"), NEW, UNSEEN);
  const out = join(scratch, "run");
  await rm(out, { recursive: true, force: true });
  const files = ["--data", data, "--test-data", unseen, "--out", out];
  const { stdout, ...cost } = await runMeasured([
    "finetune",
    MODEL,
    ...files,
    ...flags,
    ...givenFlags("threads"),
    "--json",
  ]);
  const { loss } = JSON.parse(stdout).test.exits.at(-1);
  const { formatted, right } = await tryServed(out);
  const scores = `Of ${UNSEEN} unseen, ${formatted} are in the format and ${right} are right, with a loss of ${loss.toFixed(4)}`;
  console.log(`${[MODEL, ...flags].join(" ")}: ${describeCost(cost)}. ${scores}.`);
  return { ...cost, out, formatted, loss };
}

/** Teaches with every combination of `lists` and of the lists that `pnpm soak` was given. It gives the last run's folder. */
export async function teachEach(scratch: string, lists: Readonly<Record<string, string[]>>): Promise<string> {
  const given = { lr: listed("lr"), precision: listed("precision"), epochs: listed("epochs"), steps: listed("steps") };
  let combinations: string[][] = [[]];
  for (const [name, values] of Object.entries({ seed: listed("seeds"), ...lists, ...given }))
    if (values.length > 0)
      combinations = combinations.flatMap((flags) => values.map((value) => [...flags, `--${name}`, value]));
  const results: Taught[] = [];
  for (const flags of combinations) results.push(await teach(scratch, flags));
  assert.ok(
    results.some(({ formatted }) => formatted >= 0.9 * UNSEEN),
    "the format was not learnt",
  );
  if (MODEL === USUAL_MODEL)
    assert.ok(
      results.some(({ seconds }) => seconds < 600),
      "it took over ten minutes",
    );
  return (results.at(-1) as Taught).out;
}

/** The command, with no flag but the files, teaches a chat model a format within ten minutes. */
export async function checkFinetuning(scratch: string): Promise<void> {
  if (!argv["scores-only"])
    console.log(`Before, ${(await tryServed(MODEL)).formatted} of ${UNSEEN} replies are in the format.`);
  await teachEach(scratch, {});
}

/** One seed gives every precision the same batches, so each is compared with fp32 seed by seed. */
export async function checkPrecisions(scratch: string): Promise<void> {
  const losses: Record<string, number[]> = Object.fromEntries(
    ["fp32", ...listed("precision", "int16,bf16")].map((name) => [name, []]),
  );
  for (const seed of listed("seeds", "1,2,3")) {
    for (const [precision, found] of Object.entries(losses)) {
      const flags = ["--epochs", String(argv.epochs ?? 1), "--seed", seed, "--precision", precision];
      found.push((await teach(scratch, [...flags, "--set", "logging.samples=0"])).loss);
    }
  }
  const mean = (values: readonly number[]): number => values.reduce((sum, value) => sum + value) / values.length;
  const exact = losses.fp32 as number[];
  const deviation = Math.sqrt(mean(exact.map((loss) => (loss - mean(exact)) ** 2)));
  for (const [precision, found] of Object.entries(losses))
    assert.ok(mean(found) - mean(exact) < deviation, `${precision} costs more than a change of seed does`);
}
