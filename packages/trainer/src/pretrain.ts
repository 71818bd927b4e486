import { type Corpus, openCorpus, Sampler } from "@offramp/data";
import type { TokenBatch } from "@offramp/early-exit";
import { InputError } from "@offramp/kernels";
import { describeModel, openTokenizer } from "@offramp/models";
import { type HeldOutSequence, heldOutWindows } from "./assessment/held-out.js";
import { describeRanks } from "./config/parallel.js";
import { parseOrRefuse } from "./config/refuse.js";
import { completeConfig, type RunConfig } from "./config/resolve.js";
import { type ParsedSettings, type PretrainSettings, pretrainSettingsSchema } from "./config/schema.js";
import { corpusOptions } from "./corpus-options.js";
import { scoreStream, sumOfLosses } from "./evaluate.js";
import { type LoopEnd, type LoopParts, runLoop } from "./loop.js";
import { memoryProblem } from "./memory.js";
import { epochsOf, overfittingNotice, validationInterval } from "./overfitting.js";
import { makePlan, type Plan } from "./plan.js";
import type { Hardware } from "./rank/member.js";
import type { ExitScore } from "./records/metrics.js";
import type { RunLog } from "./records/run-log.js";
import { type Checkpoints, carryOut, openCheckpoints, type RunHooks, type RunResult } from "./run.js";
import { checkContinues } from "./run-file.js";
import { modelFilesOf } from "./run-folder.js";
import { type Team, withTeam } from "./team.js";
import { validationSet } from "./validation.js";

interface Pretraining extends Plan, Checkpoints {
  readonly config: RunConfig;
  readonly team: Team;
  readonly hardware: Hardware;
  readonly corpus: Corpus;
  readonly sampler: Sampler;
}

/**
 * Trains a new model, or resumes the run that is in its folder. If the signal aborts while the data is still being
 * prepared, there is nothing to save, and the promise rejects with the signal's reason.
 */
export async function pretrain(given: PretrainSettings, hooks: RunHooks = {}): Promise<RunResult> {
  const settings = parseOrRefuse(pretrainSettingsSchema, given);
  return withTeam(settings, hooks, (team) => lead(settings, team, hooks));
}

async function lead(settings: ParsedSettings, team: Team, hooks: RunHooks): Promise<RunResult> {
  const plan = await makePlan(settings, hooks);
  const { folder, config: shaped, memory, earlier } = plan;
  if (!shaped.data) throw new InputError("There is nothing to train on. Give --data a file or a folder of text.");
  const hardware = await team.open({ ...shaped, precision: shaped.training.precision }, hooks.onNotice);
  const tooLarge = hardware.onHost && memoryProblem(memory, hardware.ranksOnCpus);
  if (tooLarge) throw new InputError(tooLarge);

  const { store, resumed } = await openCheckpoints(folder, hooks);
  const { seqLength: sequenceLength, seed } = shaped.training;
  const corpus = await openCorpus({
    ...corpusOptions(shaped.data, shaped, hooks),
    tokenizer:
      plan.tokenizer ?? (resumed ? await openTokenizer(resumed.path) : { vocabSize: plan.architecture.vocabSize }),
  });
  try {
    const sampler = new Sampler(corpus.train, { sequenceLength, seed });
    const found = { precision: hardware.precision, microBatchSize: memory.microBatchSize };
    const config = completeConfig(shaped, { ...found, samplesPerEpoch: sampler.samplesPerEpoch });
    if (earlier) checkContinues(earlier, config, corpus.hash, folder);
    const run = { ...plan, config, team, hardware, corpus, sampler, store, resumed };
    const heldOut = (): HeldOutSequence[] =>
      heldOutWindows(corpus.validation, sequenceLength, config.calibration.tokens);
    return await carryOut(
      {
        ...run,
        file: { command: "pretrain", config, dataHash: corpus.hash },
        backend: hardware.name,
        facts: factsOf(run),
        modelFiles: modelFilesOf(config.exits),
        assessing: config.exits.layers.length > 0 ? { config, heldOut } : undefined,
        train: (log) => train(run, log, hooks),
      },
      hooks,
    );
  } finally {
    corpus.close();
  }
}

function factsOf({ config, architecture, memory, hardware, corpus }: Pretraining): Record<string, string> {
  const count = (number: number): string => number.toLocaleString("en-US");
  const { exits, training, optimizer } = config;
  const epochs = epochsOf(config, corpus.train.length);
  const leftOut =
    corpus.skipped > 0 ? `; ${count(corpus.skipped)} empty or bad records, hidden files or runs left out` : "";
  return {
    Model: `${config.model.arch}, ${architecture.layers} layers of width ${architecture.hidden}, ${count(memory.parameters)} parameters`,
    Exits: exits.layers.length > 0 ? `${exits.head} heads at layers ${exits.layers.join(", ")}` : "none",
    Data: `${count(corpus.train.length)} training and ${count(corpus.validation.length)} validation tokens, vocabulary of ${count(corpus.tokenizer.vocabSize)}${leftOut}`,
    Training: `${count(training.steps)} steps of ${training.batchSize} x ${training.seqLength} tokens (${count(Number(epochs.toPrecision(2)))} epochs), ${optimizer.kind} at ${optimizer.lr}`,
    Device: `${hardware.name} backend on ${hardware.device}, ${hardware.precision}`,
    ...describeRanks(config.parallel),
  };
}

/** Builds the model, runs the loop and, if that finishes, writes the model. */
function train(run: Pretraining, log: RunLog, hooks: RunHooks): Promise<LoopEnd> {
  const { folder, architecture, config, team, corpus, sampler, store, resumed } = run;
  const { batchSize, seqLength: sequenceLength } = config.training;
  const notice = overfittingNotice(config, corpus.train.length);
  if (notice) hooks.onNotice?.(notice);
  const { stream, bytes } = validationSet(corpus, config.valTokens);
  const shares = config.parallel.data * config.parallel.pipeline;
  const batchAt = (step: number, sequences: number = batchSize): TokenBatch =>
    sampler.batch((step - 1) * batchSize, sequences);
  const parts: LoopParts = {
    ...{ folder, config, store, log },
    valEvery: validationInterval(config, corpus.train.length),
    step: (step) => team.step(step, batchAt),
    validate: (signal) => scoreStream((batch) => team.score(batch), stream, { sequenceLength, shares, bytes, signal }),
    lossOf: (validation) => (validation.at(-1) as ExitScore).loss,
    probe: async (step) => sumOfLosses(await team.score(batchAt(step, 1))),
    save: async (into, kind) => {
      await describeModel(into, architecture, corpus.tokenizer);
      await team.save(into, kind);
    },
  };
  return team.withModel({ architecture, config, checkpoint: resumed?.path }, () => runLoop(parts, resumed, hooks));
}
