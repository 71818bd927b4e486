import { formatTable } from "@offramp/terminal";
import { chooseEntrants, launchesOf, ONNX_RUNTIME, OUR_TYPES, TRANSFORMERS_JS } from "./decode/entrants.js";
import type { BenchOptions } from "./options.js";
import { meanOf, summarise } from "./quality/divergence.js";
import { Judge, type Verdict } from "./quality/judge.js";
import { KINDS, MOST_TOKENS, type Window } from "./texts.js";

/** llama.cpp rounds to Q8_0 in the same way with an importance matrix as without. */
const DEFAULT_ENTRANTS: readonly string[] = [
  ...OUR_TYPES,
  ...["Q4_0", "Q4_K_M", "Q5_K_M"].flatMap((type) => [type, `${type}+imatrix`]),
  "Q8_0",
  ONNX_RUNTIME,
];

const percent = (share: number): string => (100 * share).toFixed(2);
const increase = (extraLoss: number): string => `${extraLoss < 0 ? "" : "+"}${percent(Math.expm1(extraLoss))}%`;

function rowOf({ description, pairs }: Verdict, windows: readonly Window[], weights: number): string[] {
  const { extraLoss, divergence, agreement } = summarise(pairs);
  const byKind = KINDS.map((kind) => summarise(pairs.filter((_, at) => windows[at]?.kind === kind)));
  return [
    ((8 * description.weightBytes) / weights).toFixed(2),
    increase(extraLoss.mean),
    percent(Math.exp(extraLoss.mean) * extraLoss.standardError),
    ...byKind.map((summary) => increase(summary.extraLoss.mean)),
    divergence.mean.toFixed(4),
    divergence.standardError.toFixed(4),
    `${(100 * agreement).toFixed(1)}%`,
  ];
}

/** What each way of rounding a model costs, against the same model in fp32. */
export async function benchQuality(options: BenchOptions): Promise<void> {
  if (options.only?.includes(TRANSFORMERS_JS))
    throw new Error(`${TRANSFORMERS_JS} runs the same weights as ${ONNX_RUNTIME}. Name that in its place.`);
  const entrants = chooseEntrants(options, DEFAULT_ENTRANTS);
  for await (const [model, launch] of launchesOf(options)) {
    const judge = await Judge.open(launch, options.tokens ?? MOST_TOKENS);
    const { description, pairs } = await judge.unrounded();
    const rows: string[][] = [];
    for (const entrant of entrants)
      rows.push([entrant.name, ...rowOf(await judge.verdictOn(entrant), judge.windows, description.weights as number)]);
    const losses = pairs.flatMap(({ own }) => own.losses);
    console.log(`\n${model}: perplexity ${Math.exp(meanOf(losses)).toFixed(3)} in fp32, on ${losses.length} tokens`);
    console.log(
      formatTable(["entrant", "bits", "perplexity", "±", ...KINDS, "divergence", "±", "same top token"], rows),
    );
  }
  console.log(
    "\nBits are for a weight of the layers' matrices and the output matrix. Divergence is KL(fp32 || entrant), in nats.\n" +
      "± is one standard error. llama.cpp runs the GGUF types.",
  );
}
