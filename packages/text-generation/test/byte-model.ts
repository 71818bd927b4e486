import { EarlyExitModel } from "@offramp/early-exit";
import { openBackend, randomKey, randomNormal } from "@offramp/kernels";
import { saveModel } from "@offramp/models";
import { trainTokenizer } from "@offramp/tokenizer";
import { resolveTransformerConfig } from "@offramp/transformer";
import { scratchFolder } from "../../checkpoint/test/scratch.js";

export const byteTokenizer = await trainTokenizer(["bytes only"], { vocabSize: 257 });

/** A folder with a random model that writes bytes, and heeds its context. Its embedding has spare rows. */
export async function byteModel(
  { tokenizer = byteTokenizer, ...settings } = {},
  edit = () => {},
  layout = undefined,
  folder = scratchFolder(),
) {
  const ops = await openBackend({ threads: 1 });
  const sizes = { arch: "llama", layers: 2, hidden: 24, heads: 3, vocabSize: 300, maxPositions: 300, ...settings };
  const model = new EarlyExitModel(resolveTransformerConfig(sizes), layout);
  for (const parameter of model.parameters) {
    const values = randomNormal(randomKey(0, parameter.name), 1, parameter.size, parameter.role === "vector" ? 1 : 0.3);
    edit(parameter.name, values);
    parameter.set(ops, values);
  }
  await saveModel(folder, ops, model, tokenizer);
  model.dispose();
  return folder;
}
