import { formatCount } from "@offramp/base";
import { type Context, formatTable, percent } from "@offramp/terminal";
import { formatScores } from "@offramp/terminal/training";
import { type GeneratorOptions, generatorOptionsIn, loadGenerator } from "@offramp/text-generation";
import {
  type EvaluateOptions,
  evaluate,
  evaluateOptions,
  evaluateReplies,
  holdsReplies,
  type RepliesOptions,
} from "@offramp/trainer";

type Options = EvaluateOptions & RepliesOptions & GeneratorOptions;

async function scoreReplies(model: string, options: Options, { hooks, progress, print }: Context): Promise<void> {
  if (options.seqLength) progress.log("--seq-length has no effect on prompts and replies.");
  // Each mode meets the same prompts, and must not gain from the one before.
  const generator = await loadGenerator(model, { ...generatorOptionsIn(options), ...hooks, prefixCacheTokens: 0 });
  const onProgress = (done: number, total: number): void => progress.update({ label: "replying", done, total });
  const result = await evaluateReplies(model, generator, { ...options, ...hooks, onProgress }).finally(() =>
    generator.dispose(),
  );
  const rows = result.modes.map(({ mode, threshold, exactMatch, rougeL, exitShare, tokensPerSecond }) => [
    threshold === undefined ? mode : `${mode} at ${Number(threshold.toPrecision(3))}`,
    ...[percent(exactMatch), rougeL.toFixed(3), percent(exitShare), tokensPerSecond.toFixed(0)],
  ]);
  const table = formatTable(["mode", "exact match", "ROUGE-L", "tokens from exits", "tokens/s"], rows);
  const counts = `examples: ${result.examples}, skipped: ${result.skipped}, weights: ${generator.weightType}`;
  print({ ...result, weightType: generator.weightType }, `${counts}\n${table}`);
}

export async function runEval(model: string, options: Options, context: Context): Promise<void> {
  if (await holdsReplies(options)) return scoreReplies(model, options, context);
  const { hooks, onData, progress, print } = context;
  if (options.mode ?? options.thresholds ?? options.maxTokens)
    progress.log("--mode, --threshold and --max-tokens have no effect on plain text.");
  const onProgress = (done: number, total: number): void => progress.update({ label: "scoring", done, total });
  const result = await evaluate(model, { ...evaluateOptions.pick(options), ...hooks, onData, onProgress });
  const [documents, tokens, bytes] = [result.documents, result.tokens, result.bytes].map(formatCount);
  const counts = `documents: ${documents}, tokens: ${tokens}, bytes: ${bytes}, weights: ${result.weightType}`;
  print(result, `${counts}\n${formatScores(result.exits)}`);
}
