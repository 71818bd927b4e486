import { join } from "node:path";
import { formatTable } from "@offramp/terminal";
import { type Embedder, loadEmbedder } from "@offramp/text-generation";
import { leastCosine, MINILM, pythonVectors, speechTexts } from "../encoders.js";
import { Contender } from "./contender.js";
import { type Turn, type TurnResult, timeCalls } from "./embed/protocol.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";
import { cachedTransformersJs, NO_ONNX_TELEMETRY } from "./packages.js";
import { formatRange, median, ratiosOf, withLeastMedian } from "./statistics.js";

/** Under transformers.js's names. `q8` is model_quantized.onnx. */
const ONNX_TYPES = ["fp32", "q8"];
const GROUPS = [1, 4, 16];
const TUNING_ROUNDS = 2;

const WORKLOADS: Readonly<Record<string, () => Turn["calls"]>> = {
  "one sentence a call": () => speechTexts(64, 1).map((text) => [text]),
  "64 sentences in a call": () => [speechTexts(64, 1)],
  "16 passages in a call": () => [speechTexts(16, 6)],
};

/** all-MiniLM-L6-v2, from text to embeddings through each library's public call, against the same model's ONNX files. */
export async function benchEmbed({ rounds, threads, only }: BenchOptions): Promise<void> {
  const folder = await cachedTransformersJs();
  const workloads = Object.entries(WORKLOADS).map(([name, make]) => ({ name, calls: make() }));
  const truths = await pythonVectors(
    workloads.map(({ calls }) => ({ model: MINILM, inputs: calls.flat(), embeds: true })),
  );
  const peer = new Contender(
    "ONNX Runtime",
    [process.execPath, join(import.meta.dirname, "embed", "onnx-peer.js"), folder],
    NO_ONNX_TELEMETRY,
  );
  const ours = [await loadEmbedder(MINILM, { threads }), await loadEmbedder(MINILM, { threads, weightType: "fp32" })];

  function takeTurn(turn: Turn): Promise<TurnResult> {
    if (turn.library !== "offramp") return peer.ask(turn);
    const embedder = ours.find(({ weightType }) => weightType === turn.type) as Embedder;
    return timeCalls(turn.calls, async (texts) => (await embedder.embed(texts)).embeddings);
  }

  /** The best of the settings for one ONNX file: first of the sizes of group, and then of the threads. */
  async function tune(type: string, calls: Turn["calls"]): Promise<Turn> {
    const bestOf = async (turns: Turn[]): Promise<Turn> => {
      const results = await interleave(turns, TUNING_ROUNDS, takeTurn);
      return withLeastMedian(turns, (turn) => [
        Math.min(...(results[turns.indexOf(turn)] ?? []).map((one) => one.seconds)),
      ]);
    };
    const first = { library: "onnxruntime", type, threads, calls, group: 1 };
    const grouped = calls.length > 1 ? first : await bestOf(GROUPS.map((group) => ({ ...first, group })));
    return bestOf([...new Set([threads, Math.ceil(threads / 2)])].map((count) => ({ ...grouped, threads: count })));
  }

  try {
    for (const [at, { name, calls }] of workloads.entries()) {
      const turns = ours.map(({ weightType: type }): Turn => ({ library: "offramp", type, threads, calls, group: 0 }));
      for (const type of ONNX_TYPES.filter((one) => only?.includes(one) ?? true)) {
        const tuned = await tune(type, calls);
        turns.push(tuned, { ...tuned, library: "transformers.js" });
      }
      const results = await interleave(turns, rounds, takeTurn);
      const seconds = results.map((own) => own.map((result) => result.seconds));
      const rows = turns.map((turn, place) => {
        const own = seconds[place] as number[];
        const ratios = ratiosOf(own, seconds[0] as number[]);
        return [
          `${turn.library} ${turn.type}`,
          `${turn.threads}`,
          turn.group > 0 ? `${turn.group}` : "-",
          (calls.flat().length / median(own)).toFixed(1),
          leastCosine(results[place]?.[0]?.embeddings ?? [], truths[at] ?? []).toFixed(5),
          `${median(ratios).toFixed(2)} (${formatRange(ratios)})`,
        ];
      });
      const { tokens } = await (ours[0] as Embedder).check(calls.flat());
      console.log(`\n${name}, with ${(tokens / calls.flat().length).toFixed(0)} tokens in a text on average`);
      console.log(formatTable(["", "threads", "group", "texts/s", "least cosine", "speed-up of the first"], rows));
    }
    console.log("\nThe cosine is with sentence-transformers. onnxruntime's time leaves out tokenizing.");
  } finally {
    await Promise.all([peer.close(), ...ours.map((embedder) => embedder.dispose())]);
  }
}
