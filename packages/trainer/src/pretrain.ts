import { InputError, refuseIf } from "@offramp/base";
import { openCorpus } from "@offramp/data";
import { openTokenizer } from "@offramp/models";
import { parseOrRefuse } from "./config/refuse.js";
import { type ParsedSettings, type PretrainSettings, pretrainSettingsSchema } from "./config/schema.js";
import { corpusOptions } from "./corpus-options.js";
import { followCourse } from "./course.js";
import { specialTokensFor, textFeed, windowFor } from "./feeds/text.js";
import { memoryProblem } from "./memory.js";
import { makePlan } from "./plan.js";
import { openCheckpoints, type RunHooks, type RunResult } from "./run.js";
import type { RunLock } from "./run-lock.js";
import { type Team, withTeam } from "./team.js";

/**
 * Trains a new model, or resumes the run that is in its folder. If the signal aborts while the data is still being
 * prepared, there is nothing to save, and the promise rejects with the signal's reason.
 */
export async function pretrain(given: PretrainSettings, hooks: RunHooks = {}): Promise<RunResult> {
  const settings = parseOrRefuse(pretrainSettingsSchema, given);
  return withTeam(settings, hooks, (team, lock) => lead(settings, team, lock, hooks));
}

async function lead(settings: ParsedSettings, team: Team, lock: RunLock, hooks: RunHooks): Promise<RunResult> {
  const plan = await makePlan(settings, hooks, lock);
  const { folder, config, memory } = plan;
  const { fills, vocabSize } = plan.architecture;
  if (!config.data) throw new InputError("There is nothing to train on. Give --data a file or a folder of text.");
  const hardware = await team.open({ ...config, precision: config.training.precision }, hooks.onNotice);
  const tooLarge = hardware.onHost && memoryProblem(memory);
  refuseIf(tooLarge, String(tooLarge));

  const checkpoints = await openCheckpoints(folder, hooks);
  const { resumed } = checkpoints;
  const kind = config.tokenizerKind ?? (fills === "masks" ? "wordpiece" : "byte-bpe");
  const corpus = await openCorpus({
    ...corpusOptions(config.data, config, hooks, plan.beginning),
    sequenceLength: windowFor(fills, config.training.seqLength),
    tokenizer:
      plan.tokenizer ??
      (resumed ? await openTokenizer(resumed.path) : { vocabSize, kind, specialTokens: specialTokensFor(fills) }),
  });
  try {
    const course = {
      ...{ ...plan, ...checkpoints, lock, file: { command: "pretrain" }, label: config.model.arch as string },
      timesMicroBatch: settings.training.microBatchSize === "auto",
      feed: textFeed(corpus, fills, config),
    };
    return await followCourse(course, team, hardware, hooks);
  } finally {
    corpus.close();
  }
}
