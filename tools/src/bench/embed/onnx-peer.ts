// transformers.js, and the ONNX Runtime under it, in `pnpm bench embed`. The argument is the folder that it is installed in.
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type Turn, timeCalls } from "./protocol.js";

interface OnnxTensor {
  readonly data: Float32Array;
}

/** As much of the packages' types as is used here. Their versions are pinned. */
interface Pipeline {
  (texts: string[], options: object): Promise<OnnxTensor>;
  readonly tokenizer: { encode(text: string): number[] };
  readonly model: {
    readonly sessions: { readonly model: { run(feeds: object): Promise<Record<string, OnnxTensor>> } };
  };
}

const folder = process.argv[2] as string;
const load = createRequire(join(folder, "index.js"));
const { env, pipeline } = load("@huggingface/transformers");
const { Tensor } = load("onnxruntime-node");
Object.assign(env, { cacheDir: join(folder, "models"), remoteHost: process.env.HF_ENDPOINT ?? env.remoteHost });

const WIDTH = 384;
const pipelines: Map<string, Pipeline> = new Map();
const tokenized: Map<string, number[]> = new Map();

async function pipelineFor({ type: dtype, threads }: Turn): Promise<Pipeline> {
  const options = { dtype, session_options: { intraOpNumThreads: threads, interOpNumThreads: 1 } };
  const key = JSON.stringify(options);
  if (!pipelines.has(key)) pipelines.set(key, await pipeline("feature-extraction", "Xenova/all-MiniLM-L6-v2", options));
  return pipelines.get(key) as Pipeline;
}

/** The session alone, on ids that were made before the clock started. It sums the tokens, since a cosine needs no more. */
async function runSession({ model }: Pipeline, texts: readonly string[]): Promise<Float32Array> {
  const rows = texts.map((text) => tokenized.get(text) as number[]);
  const length = Math.max(...rows.map((row) => row.length));
  const tensorOf = (numberFor: (id: number) => number): object => {
    const values = new BigInt64Array(rows.length * length);
    for (const [at, row] of rows.entries())
      values.set(
        row.map((id) => BigInt(numberFor(id))),
        at * length,
      );
    return new Tensor("int64", values, [rows.length, length]);
  };
  const feeds = {
    input_ids: tensorOf((id) => id),
    attention_mask: tensorOf(() => 1),
    token_type_ids: tensorOf(() => 0),
  };
  const { data } = (await model.sessions.model.run(feeds)).last_hidden_state as OnnxTensor;
  const sums = new Float32Array(rows.length * WIDTH);
  for (const [text, row] of rows.entries()) {
    for (let token = text * length; token < text * length + row.length; token++)
      for (let at = 0; at < WIDTH; at++) (sums[text * WIDTH + at] as number) += data[token * WIDTH + at] as number;
  }
  return sums;
}

for await (const line of createInterface({ input: process.stdin })) {
  const turn = JSON.parse(line) as Turn;
  const extract = await pipelineFor(turn);
  for (const text of turn.calls.flat()) if (!tokenized.has(text)) tokenized.set(text, extract.tokenizer.encode(text));
  const lengthOf = (text: string): number => (tokenized.get(text) as number[]).length;
  const result = await timeCalls(turn.calls, async (texts) => {
    const sorted = texts.toSorted((one, other) => lengthOf(one) - lengthOf(other));
    const vectors: Map<string, Float32Array> = new Map();
    for (let first = 0; first < sorted.length; first += turn.group) {
      const group = sorted.slice(first, first + turn.group);
      const data =
        turn.library === "onnxruntime"
          ? await runSession(extract, group)
          : (await extract(group, { pooling: "mean", normalize: true })).data;
      for (const [at, text] of group.entries()) vectors.set(text, data.subarray(at * WIDTH, (at + 1) * WIDTH));
    }
    return texts.map((text) => vectors.get(text) as Float32Array);
  });
  console.log(JSON.stringify(result));
}
