import assert from "node:assert/strict";
import { createWriteStream } from "node:fs";
import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { formatBytes, formatCount } from "@offramp/base";
import { argv } from "zx";
import { measureOfframp } from "./peak-memory.js";

const TEMPLATE =
  "{% for m in messages %}{{ m.role }}: {{ m.content }}<|endoftext|>{% endfor %}{{ 'assistant:' if add_generation_prompt }}";
const WORDS = "the a quiet red fox owl river stone bridge market carries sees finds under over near old bright".split(
  " ",
);
/** What the garbage collector's timing can move a peak by. */
const NOISE_BYTES = 40e6;
/** A conversation here has over 400 characters, and takes over 300 bytes as tokens. */
const MOST_BYTES_AN_EXAMPLE = 150;

/** Each is different, and every eighth has two replies. */
function* conversations(count: number): Generator<string> {
  let state = 1;
  const next = (below: number): number => {
    state = (48_271 * state) % 2_147_483_647;
    return state % below;
  };
  const text = (): string => Array.from({ length: 16 + next(32) }, () => WORDS[next(WORDS.length)]).join(" ");
  for (let id = 0; id < count; id++) {
    const messages = Array.from({ length: id % 8 === 0 ? 4 : 2 }, (_, at) => ({
      role: at % 2 === 0 ? "user" : "assistant",
      content: text(),
    }));
    yield `${JSON.stringify({ id, messages })}\n`;
  }
}

async function bytesIn(folder: string): Promise<number> {
  const sizes = await Promise.all((await readdir(folder, { recursive: true })).map((name) => stat(join(folder, name))));
  return sizes.reduce((sum, { size }) => sum + size, 0);
}

/** Fine-tunes a tiny model on `--count` conversations, and on a tenth as many. Each runs twice, and the second from the cache. */
export async function checkExamples(scratch: string): Promise<void> {
  const count = Number(argv.count ?? 1_000_000);
  const counts = [Math.round(count / 10), count] as const;
  const common = ["--steps", 4, "--batch-size", 4, ...(argv.threads ? ["--threads", argv.threads] : [])];
  const [text, base] = [join(scratch, "text.txt"), join(scratch, "base")];
  await writeFile(text, [...conversations(200)].join("").replace(/\W+/g, " "));
  await measureOfframp([
    ...["pretrain", "--data", text, "--out", base, "--cache-dir", scratch, ...common],
    ...["--layers", 2, "--hidden", 32, "--vocab-size", 400, "--seq-length", 512, "--exits", "none"],
  ]);
  const model = join(base, "model");
  await writeFile(join(model, "chat_template.jinja"), TEMPLATE);

  const peaks: number[][] = [];
  for (const size of counts) {
    const [data, cache] = [join(scratch, `${size}.jsonl`), join(scratch, `cache-${size}`)];
    await pipeline(conversations(size), createWriteStream(data));
    const [own, losses]: [number[], string[]] = [[], []];
    for (const name of ["first", "cached"]) {
      const out = join(scratch, `${name}-${size}`);
      const run = await measureOfframp([
        "finetune",
        model,
        "--data",
        data,
        "--out",
        out,
        "--cache-dir",
        cache,
        ...common,
      ]);
      console.log(
        `${formatCount(size)} conversations, ${name} run: ${run.seconds.toFixed(1)} s, ` +
          `${run.cpuSeconds.toFixed(1)} s of CPU, a peak of ${formatBytes(run.peakBytes)}`,
      );
      own.push(run.peakBytes);
      losses.push((await readFile(join(out, "metrics.jsonl"), "utf8")).match(/"loss":[\d.]+/g)?.join() ?? name);
    }
    console.log(
      `  The file has ${formatBytes((await stat(data)).size)}, and the cache ${formatBytes(await bytesIn(cache))}.`,
    );
    assert.equal(losses[1], losses[0], "the cached run must have the first one's losses");
    peaks.push(own);
  }
  const [few, many] = peaks as [number[], number[]];
  const allowed = NOISE_BYTES + MOST_BYTES_AN_EXAMPLE * (counts[1] - counts[0]);
  for (const [at, peak] of many.entries())
    assert.ok(peak - (few[at] as number) <= allowed, `the peak may grow by at most ${formatBytes(allowed)}`);
}
