// node-llama-cpp with and without a schema, by its documented calls. The arguments are the GGUF file, the thread count and
// the folder that the package is installed in.
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import type { Timing, Turn } from "./schemas.js";

const [modelPath, threads, installation = ""] = process.argv.slice(2);
const entry: string = createRequire(join(installation, "package.json")).resolve("node-llama-cpp");
const { getLlama, LlamaGrammarEvaluationState } = await import(pathToFileURL(entry).href);
const llama = await getLlama({ gpu: false, build: "never", logLevel: "error", maxThreads: Number(threads) });
const model = await llama.loadModel({ modelPath });
const sequence = (await model.createContext({ contextSize: 512, threads: Number(threads) })).getSequence();

async function write({ ids, schema, maxTokens, temperature, seed }: Turn): Promise<Timing> {
  const grammar = schema && (await llama.createGrammarForJsonSchema(schema));
  await sequence.clearHistory();
  const [start, tokens, times]: [number, number[], number[]] = [performance.now(), [], []];
  const grammarEvaluationState = grammar && new LlamaGrammarEvaluationState({ model, grammar });
  for await (const token of sequence.evaluate(ids, {
    grammarEvaluationState,
    temperature,
    seed,
    yieldEogToken: true,
  })) {
    times.push(performance.now());
    // Its grammar asks for blank lines after the value, which are not counted.
    if (tokens.push(token) === maxTokens || (schema && model.detokenize(tokens).trimEnd().endsWith("}"))) break;
  }
  const [first = start, last = start] = [times[0], times.at(-1)];
  return { tokens: tokens.length, wholeMs: last - start, writingMs: last - first, text: model.detokenize(tokens) };
}

for await (const line of createInterface({ input: process.stdin }))
  console.log(JSON.stringify(await write(JSON.parse(line))));
await llama.dispose();
