import { existsSync } from "node:fs";
import { ranksIn } from "@offramp/core-parallel";
import { type LocateOptions, openTokenizer } from "@offramp/models";
import type { Tokenizer } from "@offramp/tokenizer";
import type { TransformerConfig } from "@offramp/transformer";
import { type Beginning, beginningOf } from "./beginning.js";
import { parseOrRefuse } from "./config/refuse.js";
import { type CourseConfig, defaultWarmupSteps, runFolder, type ShapedConfig, shapeConfig } from "./config/resolve.js";
import { type ParsedSettings, type PretrainSettings, pretrainSettingsSchema } from "./config/schema.js";
import type { DataSummary } from "./feeds/summary.js";
import { type MemoryPlan, memoryProblem, planMemory } from "./memory.js";
import { layOutPretraining } from "./rank/pretraining.js";
import { type RunFile, readRunFile, withEarlierChoices } from "./run-file.js";
import { checkIsNotData } from "./run-folder.js";
import type { RunLock } from "./run-lock.js";
import { onLeader } from "./team.js";

export interface Plan {
  readonly folder: string;
  readonly beginning: Beginning;
  readonly config: ShapedConfig;
  readonly architecture: TransformerConfig;
  readonly memory: MemoryPlan;
  /** The one that the settings name, if they do. */
  readonly tokenizer: Tokenizer | undefined;
  /** The run that is already in the folder, if it has saved anything. */
  readonly earlier: RunFile<ParsedSettings> | undefined;
}

/** For a tokenizer that comes from the Hub. */
export type PlanHooks = Pick<LocateOptions, "signal" | "onDownload" | "onNotice">;

/**
 * Resolves and checks all that needs neither the data nor a backend, so that mistakes show at once. Writes nothing but
 * a downloaded tokenizer and the `lock`, which a dry run does without.
 */
export async function makePlan(
  settings: ParsedSettings,
  { signal, onDownload, onNotice }: PlanHooks,
  lock?: RunLock,
): Promise<Plan> {
  const folder = runFolder(settings);
  checkIsNotData(folder, settings);
  await lock?.take(folder);
  const earlier = await readRunFile(folder, "pretrain", pretrainSettingsSchema);
  // A run holds its own copy of the tokenizer, so it can resume when the original has gone or is on the Hub.
  const named = settings.tokenizer;
  const source = named && named === earlier?.config.tokenizer && !existsSync(named) ? folder : named;
  // The run's own damaged checkpoints are reported when it resumes.
  const options = {
    cacheDir: settings.cacheDir,
    signal,
    onDownload,
    onNotice: source === folder ? undefined : onNotice,
  };
  const tokenizer = source ? await openTokenizer(source, options) : undefined;
  const { config: shaped, architecture } = shapeConfig({ ...settings, out: folder }, tokenizer?.vocabSize);
  const config = earlier ? withEarlierChoices(shaped, earlier, folder) : shaped;
  const memory = checkedMemory({ architecture }, config);
  return { folder, config, architecture, memory, tokenizer, earlier, beginning: beginningOf(earlier, folder) };
}

export interface DryRun<Settings = PretrainSettings> {
  /** The precision, and the steps of `epochs`, stay open until the run measures the machine and reads the data. */
  readonly config: Settings;
  readonly parameters: number;
  /** The peak that the native backend is expected to reach, on each rank. */
  readonly expectedMemoryBytes: number;
  /** Why the run would be refused on this machine, if it would. */
  readonly warning: string | undefined;
  /** Of `finetune` and `tune-exits`, which read their data. */
  readonly data?: DataSummary | undefined;
  /** In a job that `mpirun` or `srun` started: of a process above rank 0, which should print nothing. */
  readonly rank?: number;
}

/** Plans the memory, and refuses settings that do not suit the model. */
export function checkedMemory(model: Parameters<typeof layOutPretraining>[0], config: CourseConfig): MemoryPlan {
  const memory = planMemory(model.architecture, config);
  if (ranksIn(config.parallel) > 1) layOutPretraining(model, config, memory.microBatchSize);
  return memory;
}

/** What `pretrain` would do with these settings. */
export async function dryRun(given: PretrainSettings, hooks: PlanHooks = {}): Promise<DryRun> {
  const settings = parseOrRefuse(pretrainSettingsSchema, given);
  return onLeader(settings, async () => dryRunOf(await makePlan(settings, hooks)));
}

export function dryRunOf<Config extends CourseConfig>({
  config,
  memory,
}: {
  config: Config;
  memory: MemoryPlan;
}): DryRun<Config> {
  const { steps } = config.training;
  const warmupSteps = config.optimizer.warmupSteps ?? (steps === undefined ? undefined : defaultWarmupSteps(steps));
  return {
    config: {
      ...config,
      training: { ...config.training, microBatchSize: memory.microBatchSize },
      optimizer: { ...config.optimizer, warmupSteps },
    },
    parameters: memory.parameters,
    expectedMemoryBytes: memory.expectedBytes,
    warning: memoryProblem(memory),
  };
}
