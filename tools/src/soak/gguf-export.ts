import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { availableThreads } from "@offramp/base";
import { openBackend, type WeightType } from "@offramp/kernels";
import { exportModel, type LocatedModel, loadPackedModel, locateModel, openTokenizer } from "@offramp/models";
import { $, argv } from "zx";
import { heldOutWindows } from "../bench/texts.js";
import { findPython, pythonScript } from "../python.js";
import { REAL_MODELS, ROOT } from "../workspace.js";
import { variedTexts } from "./varied-texts.js";

/** llama.cpp rounds a rounded matrix's inputs too, which moves each token's loss by about 0.1. So many bring that to 0.003. */
const TOKENS = 1152;
const threads: number = argv.threads ?? availableThreads();
const QUESTION = "What is the capital of France?";

/** GPT-2's rows take the K-quants, and most of SmolLM2's the types of 32 weights. */
const TYPES: readonly (readonly WeightType[])[] = [
  ["int6", "int5", "int4"],
  ["int8", "int4"],
];

interface Answers {
  readonly loss: number;
  readonly ids: number[][];
  readonly prompt_tokens: number;
  readonly reply: string;
  readonly finish_reason: string;
  readonly errors: Record<string, number>;
}

/** In fp32, of the values that the files hold. */
async function lossOf(located: LocatedModel, lists: readonly (readonly number[])[]): Promise<number> {
  const { model } = await loadPackedModel(located, await openBackend({ threads }), { weightType: "fp32" });
  const losses = lists.flatMap((ids) => {
    const batch = { inputs: Int32Array.from(ids.slice(0, -1)), targets: Int32Array.from(ids.slice(1)) };
    return [...(model.score({ ...batch, sequenceLength: ids.length - 1 }).at(-1)?.losses ?? [])];
  });
  model.dispose();
  return losses.reduce((sum, loss) => sum + loss) / losses.length;
}

/** In llama.cpp, an exported file must have our logits or loss and our ids, and a chat model must end its turn. */
export async function checkGgufExport(scratch: string): Promise<void> {
  const python = await findPython("llama");
  const misses: string[] = [];
  const tests = $({ cwd: ROOT, env: { ...process.env, OFFRAMP_LLAMA_PYTHON: python }, stdio: "inherit" });
  await tests`node node_modules/vitest/vitest.mjs run gguf-out -t ${"same logits"}`;

  const ask = async (request: object): Promise<Answers> =>
    JSON.parse((await $({ input: JSON.stringify(request) })`${python} ${pythonScript("check_export.py")}`).stdout);
  const texts = variedTexts().slice(0, 200);
  for (const [index, id] of REAL_MODELS.entries()) {
    const [located, tokenizer] = [await locateModel(id), await openTokenizer(id)];
    const question = tokenizer.endOfTurnId === undefined ? undefined : QUESTION;
    const source = join(scratch, `${index}.gguf`);
    for (const asked of [undefined, ...(TYPES[index] ?? [])]) {
      const path = asked ? join(scratch, `${index}-${asked}.gguf`) : source;
      const { weightType } = await exportModel(located, path, { weightType: asked, threads });
      const lists = (await heldOutWindows(tokenizer, asked ? TOKENS : TOKENS / 4)).map(({ ids }) => ids);
      const ours = await lossOf(asked ? path : located, lists);
      const theirs = await ask({ path, threads, loss_of: lists, ...(asked ? { source } : { texts, question }) });
      console.log(`${id} as ${weightType}: loss ${ours.toFixed(4)} here, and ${theirs.loss.toFixed(4)} in llama.cpp`);
      if (!(Math.abs(ours - theirs.loss) < 0.01)) misses.push(`${id} as ${weightType}: the loss`);
      if (asked) {
        for (const [type, ratio] of Object.entries(theirs.errors)) {
          console.log(`  ${type} has ${ratio.toFixed(3)} times the squared error of llama.cpp's rounding`);
          if (!(ratio <= 1)) misses.push(`${id}: the error of ${type}`);
        }
        await rm(path);
        continue;
      }
      assert.deepEqual(
        theirs.ids,
        texts.map((text) => tokenizer.encode(text)),
      );
      if (!question) continue;
      console.log(`  its reply there: ${JSON.stringify(theirs.reply)}`);
      assert.equal(theirs.prompt_tokens, tokenizer.encodeChat([{ role: "user", content: question }]).length);
      assert.equal(theirs.finish_reason, "stop");
    }
  }
  assert.deepEqual(misses, []);
}
