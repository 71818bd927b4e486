import { refuseIf } from "@offramp/base";
import { EarlyExitModel } from "@offramp/early-exit";
import { type BaseModel, type FrozenModel, foldersOf, identifyBase, openFrozen } from "@offramp/models";
import { locateRunBase } from "../bases.js";
import { type Beginning, beginningOf } from "../beginning.js";
import type { PlanHooks } from "../plan.js";
import { type RunFile, readRunFile, refuse, withEarlierChoices } from "../run-file.js";
import { checkIsNotData, checkIsOutside } from "../run-folder.js";
import type { RunLock } from "../run-lock.js";
import { layoutOf, type ShapedTuning, shapeTuning, tuningFolder } from "./resolve.js";
import { type ParsedTuning, tuningSettingsSchema } from "./settings.js";
import { layOutTuning } from "./stages.js";

export const COMMAND = "tune-exits";

export interface TuningPlan {
  readonly folder: string;
  readonly beginning: Beginning;
  readonly config: ShapedTuning;
  readonly baseFolder: string;
  readonly identity: BaseModel;
  /** The caller closes it. */
  readonly base: FrozenModel;
  /** The base with the new heads, holding no weights. */
  readonly model: EarlyExitModel;
  /** The run that is already in the folder, if it has saved anything. */
  readonly earlier: RunFile<ParsedTuning> | undefined;
}

/** A run that `--minutes` began may be given more `--steps`, and keeps the sequences that it had. */
function continuing(shaped: ShapedTuning, earlier: RunFile<ParsedTuning>, folder: string): ShapedTuning {
  const { minutes, states } = shaped;
  const config = {
    ...shaped,
    minutes: minutes ?? earlier.config.minutes,
    states: states && { ...states, sequences: states.sequences ?? earlier.config.states?.sequences },
    training: minutes ? { ...shaped.training, steps: earlier.config.training.steps } : shaped.training,
  };
  return withEarlierChoices(config, earlier, folder);
}

/** Resolves and checks all that needs neither data nor a backend. Writes nothing but a downloaded model and the lock. */
export async function planTuning(settings: ParsedTuning, hooks: PlanHooks, lock?: RunLock): Promise<TuningPlan> {
  const folder = tuningFolder(settings);
  checkIsNotData(folder, settings);
  const located = await locateRunBase(settings, { folder, command: COMMAND, isDryRun: !lock }, hooks);
  const baseFolder = foldersOf(located).base;
  checkIsOutside(folder, baseFolder);
  await lock?.take(folder);
  const earlier = await readRunFile(folder, COMMAND, tuningSettingsSchema);
  const identity = await identifyBase(settings.model, located);
  if (earlier && earlier.baseHash !== identity.hash) {
    refuse(folder, [`the model's weights are not the same; the model was ${earlier.config.model}`]);
  }
  const base = await openFrozen(located);
  try {
    refuseIf(base.config.fills, "Exits cannot be tuned onto a frozen BERT or GLM model. Use finetune with --exits.");
    const shaped = shapeTuning(settings, base.config);
    const config = earlier ? continuing(shaped, earlier, folder) : shaped;
    const model = new EarlyExitModel(base.config, layoutOf(config));
    // Only to refuse a layout that does not suit the model.
    layOutTuning(base.config, config);
    return { folder, config, baseFolder, identity, base, model, earlier, beginning: beginningOf(earlier, folder) };
  } catch (error) {
    await base.close();
    throw error;
  }
}
