// transformers.js in `pnpm bench decode`. The arguments are the folder that it is installed in, write_onnx.py's folder and
// the thread count.
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Replies, Request } from "./protocol.js";

const [installation = "", folder = "", threads] = process.argv.slice(2);
const load = createRequire(join(installation, "index.js"));
const { AutoModelForCausalLM, Tensor, env } = load("@huggingface/transformers");
env.allowRemoteModels = false;
const model = await AutoModelForCausalLM.from_pretrained(folder, {
  // The type only chooses the file's name.
  dtype: "fp32",
  subfolder: "",
  // ONNX Runtime finds the weights by itself. Some configs would have them looked for under another name.
  use_external_data_format: false,
  session_options: { intraOpNumThreads: Number(threads), interOpNumThreads: 1 },
});

/** As with the other peers, only the forward passes are timed, and not the choice of each token. */
let passes: { seconds: number; logits: Float32Array }[] = [];
const forward = model.forward.bind(model);
model.forward = async (inputs: unknown): Promise<unknown> => {
  const start = performance.now();
  const outputs = await forward(inputs);
  passes.push({ seconds: (performance.now() - start) / 1000, logits: outputs.logits.data.slice() });
  return outputs;
};

async function answer(request: Request): Promise<Replies[keyof Replies]> {
  if (request.kind === "describe") {
    const { weightBytes } = JSON.parse(await readFile(join(folder, "size.json"), "utf8"));
    return {
      device: `transformers.js ${env.version}, onnxruntime-node ${env.backends.onnx.versions.node}`,
      weightBytes,
    };
  }
  if (request.kind !== "prefill" && request.kind !== "decode")
    throw new Error(`transformers.js does not answer "${request.kind}". Its weights are onnxruntime-genai's.`);
  const steps = request.kind === "decode" ? request.tokens : 0;
  const tensorOf = (values: readonly number[]): unknown =>
    new Tensor("int64", BigInt64Array.from(values, BigInt), [1, values.length]);
  passes = [];
  await model.generate({
    input_ids: tensorOf(request.ids),
    attention_mask: tensorOf(request.ids.map(() => 1)),
    min_new_tokens: steps + 1,
    max_new_tokens: steps + 1,
  });
  const [{ logits }] = passes as [(typeof passes)[number]];
  if (passes.length !== steps + 1) throw new Error("transformers.js stopped early.");
  return {
    seconds: passes.slice(steps > 0 ? 1 : 0).reduce((sum, { seconds }) => sum + seconds, 0),
    topToken: logits.indexOf(logits.reduce((top, logit) => Math.max(top, logit))),
  };
}

console.log("{}");
for await (const line of createInterface({ input: process.stdin }))
  console.log(JSON.stringify(await answer(JSON.parse(line))));
