import { type Context, downloadProgress, formatTable } from "@offramp/terminal";
import { type GeneratorOptions, generatorOptionsIn, loadGenerator } from "@offramp/text-generation";
import { evaluateReplies, type RepliesOptions } from "@offramp/trainer";

/** `eval` on prompts and replies. It gives the result, and the same as a table. */
export async function scoreReplies(
  model: string,
  options: RepliesOptions & GeneratorOptions,
  { progress, onNotice }: Pick<Context, "progress" | "onNotice">,
): Promise<{ result: object; table: string }> {
  const hooks = { onNotice, onDownload: downloadProgress(progress) };
  // Each mode meets the same prompts, and must not gain from the one before.
  const generator = await loadGenerator(model, { ...generatorOptionsIn(options), ...hooks, prefixCacheTokens: 0 });
  const onProgress = (done: number, total: number): void => progress.update({ label: "replying", done, total });
  const result = await evaluateReplies(model, generator, { ...options, ...hooks, onProgress }).finally(() =>
    generator.dispose(),
  );
  const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;
  const rows = result.modes.map(({ mode, threshold, exactMatch, rougeL, exitShare, tokensPerSecond }) => [
    threshold === undefined ? mode : `${mode} at ${Number(threshold.toPrecision(3))}`,
    ...[percent(exactMatch), rougeL.toFixed(3), percent(exitShare), tokensPerSecond.toFixed(0)],
  ]);
  const table = formatTable(["mode", "exact match", "ROUGE-L", "tokens from exits", "tokens/s"], rows);
  return {
    result: { ...result, weightType: generator.weightType },
    table: `examples: ${result.examples}, skipped: ${result.skipped}\n${table}`,
  };
}
