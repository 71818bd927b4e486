import { basename, join, resolve } from "node:path";
import { refuseIf } from "@offramp/base";
import type { ExampleSplit } from "@offramp/data";
import { type EarlyExitModel, type ExitConfig, resolveExitConfig } from "@offramp/early-exit";
import { foldersOf, identifyBase, type LoadedModel, type LocatedModel, openModel } from "@offramp/models";
import { locateRunBase } from "../bases.js";
import { type Beginning, beginningOf } from "../beginning.js";
import { checkObjective } from "../config/objective.js";
import { type CourseConfig, shapeTraining } from "../config/resolve.js";
import type { Course } from "../course.js";
import { readExamples } from "../feeds/examples.js";
import { checkedMemory, type PlanHooks } from "../plan.js";
import { readRunFile, refuse, withEarlierChoices } from "../run-file.js";
import { checkIsNotData, checkIsOutside } from "../run-folder.js";
import type { RunLock } from "../run-lock.js";
import type { Origin } from "./origin.js";
import { finetuningSettingsSchema, type ParsedFinetuning } from "./settings.js";

const COMMAND = "finetune";
const USUAL = { batchSize: 8, seqLength: 512, exitWeight: 0.1, rate: 1e-4, width: 768 };
const EPOCHS = { least: 3, most: 10, leastExamplesRead: 512 };

export type ShapedFinetuning = CourseConfig & Omit<ParsedFinetuning, keyof CourseConfig>;

export interface FinetuningPlan extends Omit<Course, "lock" | "store" | "resumed" | "feed"> {
  readonly config: ShapedFinetuning;
  readonly text: Omit<LoadedModel, "model">;
  /** If the data is prompts and replies. */
  readonly examples: ExampleSplit | undefined;
}

/** A model keeps the kind of exits that it has, and may lose some. One that has none may get any. */
function shapeExits(
  { layers: chosen, ...given }: ParsedFinetuning["exits"],
  { layout, config, heads }: EarlyExitModel,
): { exits: ExitConfig; drafting: Origin["drafting"] } {
  const own = heads.slice(0, -1).map(({ layer }) => layer);
  const listed = chosen ?? own;
  const drafter = layout.drafter && listed.includes(layout.drafter.layer) ? layout.drafter : undefined;
  const layers = given.layerSkip && own.length === 0 ? chosen : listed.filter((layer) => layer !== drafter?.layer);
  const kept = own.length > 0 ? { head: layout.head, tied: layout.tied, norm: layout.norm } : {};
  for (const [key, value] of Object.entries(kept)) {
    refuseIf(
      (given[key as keyof typeof kept] ?? value) !== value,
      `The model's exits have exits.${key} = ${value}, which fine-tuning keeps. Leave that setting out.`,
    );
  }
  refuseIf(
    own.length > 0 && listed.some((layer) => !own.includes(layer)),
    `The model has exits at layers ${own.join(",")}. Choose --exits among those.`,
  );
  refuseIf(layers?.includes(0), "Layers count from 1. Give --exits layers from 1 up.");
  const lossWeights = given.lossWeights ?? (given.layerSkip ? undefined : layers?.map(() => USUAL.exitWeight));
  const exits = resolveExitConfig({ ...given, ...kept, layers, lossWeights }, config.layers);
  return { exits, drafting: { drafter, vocabulary: listed.length > 0 ? layout.vocabulary : undefined } };
}

/** Three passes over a small table are too few steps to learn it, so it gets more. The first rules always took three. */
function usualEpochs(examples: ExampleSplit | undefined, { dataRules }: Beginning): number {
  if (!examples) return 1;
  const enough = dataRules === 1 ? 0 : Math.ceil(EPOCHS.leastExamplesRead / examples.train.length);
  return Math.min(EPOCHS.most, Math.max(EPOCHS.least, enough));
}

/** A model that is taught replies should give the ones that `eval` scores. transformers is greedy by default anyway. */
function greedyUnlessStated({ generationConfig }: FinetuningPlan["text"]): LoadedModel["generationConfig"] {
  const isStated = ["do_sample", "temperature", "top_k", "top_p", "min_p"].some(
    (name) => generationConfig[name] != null,
  );
  return isStated ? generationConfig : { ...generationConfig, do_sample: false };
}

function absolute(located: LocatedModel): LocatedModel {
  return typeof located === "string"
    ? resolve(located)
    : { base: resolve(located.base), exits: resolve(located.exits) };
}

/** Resolves and checks all that needs no backend, and reads any examples. Writes only a download and the lock. */
export async function planFinetuning(
  settings: ParsedFinetuning,
  hooks: PlanHooks,
  lock?: RunLock,
): Promise<FinetuningPlan> {
  const { data, packing, training: given } = settings;
  const folder = settings.out ?? join("runs", `${basename(resolve(settings.model)).replace(/@.*/, "")}-finetuned`);
  checkIsNotData(folder, settings);
  const located = absolute(await locateRunBase(settings, { folder, command: COMMAND, isDryRun: !lock }, hooks));
  for (const source of Object.values(foldersOf(located))) checkIsOutside(folder, source);
  await lock?.take(folder);
  const earlier = await readRunFile(folder, COMMAND, finetuningSettingsSchema);
  const { hash: baseHash } = await identifyBase(settings.model, located);
  if (earlier && earlier.baseHash !== baseHash)
    refuse(folder, [`the model's weights are not the same; the model was ${earlier.config.model}`]);
  const { model, weights, ...text } = await openModel(located);
  await weights.close();
  const architecture = { ...model.config, dropout: settings.dropout ?? model.config.dropout };
  const { maxPositions, hidden, fills } = architecture;
  checkObjective(settings, architecture);
  refuseIf(
    (given.seqLength ?? 0) > maxPositions,
    `--seq-length ${given.seqLength} is more than the model's context of ${maxPositions}.`,
  );

  const beginning = beginningOf(earlier, folder);
  const limits = { longest: given.seqLength ?? maxPositions, begunWith: earlier?.dataHash };
  const reading = { ...settings, training: { seed: given.seed, seqLength: limits.longest } };
  const examples = data && (await readExamples(data, { text, config: reading, beginning }, limits, hooks));
  refuseIf(
    examples && fills,
    "A BERT or GLM model learns from plain text, not from prompts and replies. Name their text with --text-field.",
  );
  const longest = examples?.train.reduce((most, { tokens }) => Math.max(most, tokens.length - 1), 0) ?? 0;
  const seqLength = Math.max(longest, examples && !packing ? 0 : Math.min(USUAL.seqLength, maxPositions));
  const { exits, drafting } = shapeExits(settings.exits, model);
  const shaped = {
    ...{ ...settings, out: folder, exits, dropout: architecture.dropout },
    training: shapeTraining(settings, {
      seqLength,
      batchSize: USUAL.batchSize,
      epochs: usualEpochs(examples, beginning),
    }),
    optimizer: {
      ...settings.optimizer,
      lr: settings.optimizer.lr ?? Number((USUAL.rate * Math.min(1, USUAL.width / hidden)).toPrecision(2)),
    },
  };
  const config = earlier ? withEarlierChoices(shaped, earlier, folder) : shaped;
  const generationConfig = examples && beginning.dataRules > 1 ? greedyUnlessStated(text) : text.generationConfig;
  const origin = { located, drafting, endTokens: text.endTokens, generationConfig };
  return {
    ...{
      file: { command: COMMAND, baseHash },
      beginning,
      folder,
      config,
      architecture,
      label: settings.model,
      origin,
      earlier,
      text,
      examples,
    },
    memory: checkedMemory({ architecture, origin }, config),
    timesMicroBatch: given.microBatchSize === "auto",
  };
}
