import { existsSync } from "node:fs";
import { InputError, refuseIf } from "@offramp/base";
import { type Corpus, openCorpus } from "@offramp/data";
import { parseOrRefuse } from "../config/refuse.js";
import { corpusOptions } from "../corpus-options.js";
import { followCourse } from "../course.js";
import { exampleFeed } from "../feeds/examples.js";
import { type DataSummary, exampleSummary, textSummary, withExampleShown } from "../feeds/summary.js";
import { textFeed, windowFor } from "../feeds/text.js";
import { memoryProblem } from "../memory.js";
import { type DryRun, dryRunOf, type PlanHooks } from "../plan.js";
import { openCheckpoints, type RunHooks, type RunResult } from "../run.js";
import type { RunLock } from "../run-lock.js";
import { onLeader, type Team, withTeam } from "../team.js";
import { type FinetuningPlan, planFinetuning } from "./plan.js";
import { type FinetuningSettings, finetuningSettingsSchema, type ParsedFinetuning } from "./settings.js";

/** Trains all of an existing model, and its exits, on text or on prompts and replies. It resumes as `pretrain` does. */
export async function finetune(given: FinetuningSettings, hooks: RunHooks = {}): Promise<RunResult> {
  const settings = parseOrRefuse(finetuningSettingsSchema, given);
  return withTeam(settings, hooks, (team, lock) => lead(settings, team, lock, hooks));
}

async function lead(settings: ParsedFinetuning, team: Team, lock: RunLock, hooks: RunHooks): Promise<RunResult> {
  const { data } = settings;
  if (!data)
    throw new InputError(
      'There is nothing to learn. Give --data text, or records with "messages" or with a "prompt" and a "completion".',
    );
  const plan = await planFinetuning(settings, hooks, lock);
  const { folder, config, memory, text, examples, architecture } = plan;
  const hardware = await team.open({ ...config, precision: config.training.precision }, hooks.onNotice);
  const tooLarge = hardware.onHost && memoryProblem(memory);
  refuseIf(tooLarge, String(tooLarge));
  const checkpoints = await openCheckpoints(folder, hooks);
  const feed = examples
    ? exampleFeed(text, examples, config)
    : textFeed(await openText(data, plan, hooks), architecture.fills, config);
  const showing = withExampleShown(hooks, examples && exampleSummary(text.tokenizer, examples));
  try {
    return await followCourse({ ...plan, ...checkpoints, lock, feed }, team, hardware, showing);
  } finally {
    feed.close();
  }
}

function openText(data: readonly string[], plan: FinetuningPlan, hooks: RunHooks): Promise<Corpus> {
  const { config, beginning, architecture, text } = plan;
  return openCorpus({
    ...corpusOptions(data, config, hooks, beginning),
    sequenceLength: windowFor(architecture.fills, config.training.seqLength),
    tokenizer: text.tokenizer,
  });
}

async function summaryOf(plan: FinetuningPlan, hooks: PlanHooks): Promise<DataSummary | undefined> {
  const { config, examples, text } = plan;
  if (examples) return exampleSummary(text.tokenizer, examples);
  if (!config.data) return undefined;
  // A dry run reads a split file, but writes none.
  const splitFile = config.splitFile && existsSync(config.splitFile) ? config.splitFile : undefined;
  const corpus = await openText(config.data, { ...plan, config: { ...config, splitFile } }, hooks);
  try {
    // BERT and GLM learn what is masked, which changes from step to step.
    return plan.architecture.fills ? undefined : textSummary(text.tokenizer, corpus, config.training.seqLength);
  } finally {
    corpus.close();
  }
}

/** What `finetune` would do with these settings. It reads the data, and so refuses what the run would. */
export async function dryRunFinetuning(
  given: FinetuningSettings,
  hooks: PlanHooks = {},
): Promise<DryRun<FinetuningSettings>> {
  const settings = parseOrRefuse(finetuningSettingsSchema, given);
  return onLeader(settings, async () => {
    const plan = await planFinetuning(settings, hooks);
    return { ...dryRunOf(plan), data: await summaryOf(plan, hooks) };
  });
}
