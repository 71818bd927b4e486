import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { openBackend } from "@offramp/kernels";
import { foldersOf, loadPackedModel, locateModel } from "@offramp/models";
import { loadGenerator } from "@offramp/text-generation";
import { evaluate } from "@offramp/trainer";
import { $, argv } from "zx";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython, pythonScript } from "../python.js";
import { REAL_MODELS } from "../workspace.js";
import { largestDifference, logitsOf, readFloats } from "./logits.js";

const GREEDY_TOKENS = 64;

const CHAT_MODELS: readonly string[] = argv.model
  ? [argv.model]
  : ["ibm-granite/granite-4.0-350m", "HuggingFaceTB/SmolLM3-3B", "allenai/OLMo-2-0425-1B-Instruct"];

const SHORT_TEXTS: Readonly<Record<string, string>> = {
  English: "The state of the union is strong, and it's our duty to keep it so. In 1,024 days, we will",
  code: "def fibonacci(n):\n    if n < 2:\n        return n\n\treturn fib(n - 1) +  fib(n - 2)  # O(2**n)\r\n\nclass",
  CJK: "早期終了は言語モデルを速くします。提前退出可以节省计算。조기 종료는",
  emoji: "Good morning 🙂👍🏽 👨‍👩‍👧 🇫🇷 naïve café — and",
  repetitive: Array.from({ length: 60 }, (_, at) => `Day ${at + 1} brought ${(at * 37) % 101} ships.`).join(" "),
};

interface Reading {
  readonly ids: number[];
  readonly reply: string;
  readonly chatIds: number[] | null;
}

/** Token ids, fp32 logits and greedy text must be those of transformers. */
export async function checkRealModels(scratch: string): Promise<void> {
  const python = await findPython();
  const [address = ""] = (await readFile((await writeDemoCorpus(scratch)).validation, "utf8")).split("\n");
  const texts = Object.entries({ ...SHORT_TEXTS, "long prose": (JSON.parse(address).text as string).slice(0, 4000) });
  for (const id of REAL_MODELS) {
    const folder = foldersOf(await locateModel(id)).base;
    const peer = await $({
      input: JSON.stringify(texts.map(([, text]) => text)),
    })`${python} ${pythonScript("read_model.py")} ${folder} ${scratch} ${GREEDY_TOKENS}`.quiet();
    const { model } = await loadPackedModel(folder, await openBackend(), { weightType: "fp32" });
    const generator = await loadGenerator(folder, { weightType: "fp32" });
    for (const [index, { ids, reply, chatIds }] of (JSON.parse(peer.stdout) as Reading[]).entries()) {
      const [name, content] = texts[index] as [string, string];
      assert.deepEqual(await generator.encode(content), ids);
      if (chatIds) assert.deepEqual(await generator.encode([{ role: "user", content }]), chatIds);
      assert.equal((await generator.generate(content, { temperature: 0, maxTokens: GREEDY_TOKENS })).text, reply);
      const read = (kind: string): Promise<Float32Array> => readFloats(join(scratch, `${index}.${kind}`));
      const [ours, theirs, exact] = [logitsOf(model, ids), await read("f32"), await read("exact.f32")];
      const apart = largestDifference(ours, theirs);
      const [ourError, theirError] = [largestDifference(ours, exact), largestDifference(theirs, exact)];
      console.log(
        `${id}, ${name}, ${ids.length} tokens: the same ids and greedy text; logits differ by at most ` +
          `${apart.toExponential(1)}; from fp64, ours by ${ourError.toExponential(1)} and theirs by ${theirError.toExponential(1)}`,
      );
      // On some texts transformers' own rounding is above the tolerance, so that even exact logits would miss it.
      if (apart >= 1e-3) console.log("  That misses 1e-3.");
      assert.ok(apart < 1e-3 || (theirError > 1e-3 && ourError < 2 * theirError));
    }
    await generator.dispose();
  }
}

/** As `checkRealModels`, for larger models of other families: one short text, and one copy in memory at a time. */
export async function checkRealFamilies(scratch: string): Promise<void> {
  const python = await findPython();
  const content = "In one short sentence: what is the capital of France, and which river flows through it?";
  for (const id of CHAT_MODELS) {
    const folder = foldersOf(await locateModel(id)).base;
    const peer = await $({
      input: JSON.stringify([content]),
    })`${python} ${pythonScript("read_model.py")} ${folder} ${scratch} 1 fp32`.quiet();
    const [{ ids, chatIds }] = JSON.parse(peer.stdout) as [Reading];
    const { model } = await loadPackedModel(folder, await openBackend(), { weightType: "fp32" });
    const apart = largestDifference(logitsOf(model, ids), await readFloats(join(scratch, "0.f32")));
    model.dispose();
    console.log(`${id}, ${ids.length} tokens: logits differ by at most ${apart.toExponential(1)}`);
    assert.ok(apart < 1e-3);

    const generator = await loadGenerator(folder, { weightType: "int8" });
    assert.deepEqual(await generator.encode(content), ids);
    assert.deepEqual(await generator.encode([{ role: "user", content }]), chatIds);
    const chat = [
      { role: "system", content: "Be brief. /no_think" },
      { role: "user", content },
    ];
    const { text, finishReason } = await generator.generate(chat, { temperature: 0, maxTokens: GREEDY_TOKENS });
    await generator.dispose();
    console.log(`  In int8: ${text}`);
    assert.match(text, /Paris/);
    assert.equal(finishReason, "stop");
  }
}

const MOST_COSTS = [
  ["fp32", 0],
  ["bf16", 0.01],
  ["int8", 0.01],
  ["int6", 0.02],
  ["int5", 0.05],
  ["int4", 0.15],
] as const;

/** What each weight type costs in perplexity, on the demo's validation text. */
export async function checkRoundingCost(scratch: string): Promise<void> {
  const { validation } = await writeDemoCorpus(scratch);
  for (const id of REAL_MODELS) {
    const folder = foldersOf(await locateModel(id)).base;
    let exact: number | undefined;
    for (const [weightType, most] of MOST_COSTS) {
      const { tokens, exits } = await evaluate(folder, { data: [validation], cacheDir: scratch, weightType });
      const perplexity = exits.at(-1)?.perplexity as number;
      exact ??= perplexity;
      const cost = perplexity / exact - 1;
      console.log(
        `${id}, ${weightType}: perplexity ${perplexity.toFixed(3)} on ${tokens} tokens, ${(100 * cost).toFixed(2)}% over fp32`,
      );
      assert.ok(cost <= most);
    }
  }
}
