// The sequences that exits are tuned on, and the model's states for them.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { InputError, refuseIf } from "@offramp/base";
import { Sampler, shuffledSample, type TokenStream } from "@offramp/data";
import type { EarlyExitModel } from "@offramp/early-exit";
import { type BackendOptions, backendOptions, chooseBackend, type Ops, openBackend } from "@offramp/kernels";
import type { BaseModel, FrozenModel } from "@offramp/models";
import { loadGenerator, type TextGenerator } from "@offramp/text-generation";
import { rulesOf } from "../config/beginning.js";
import { windowsIn } from "../feeds/feed.js";
import { type HeldOutSequence, heldOutWindows } from "../feeds/held-out.js";
import type { Reader } from "../feeds/reading.js";
import { explainOutOfMemory } from "../out-of-memory.js";
import type { TuningCorpus } from "./corpus.js";
import { FITTED_TOKENS } from "./fit.js";
import { type Example, readThrough } from "./frozen-backbone.js";
import type { StoredExamples } from "./objective.js";
import { writeExample } from "./own-text.js";
import type { ShapedTuning } from "./resolve.js";
import { exampleBytes, STATES_VERSION, StateFile, type StateShape } from "./state-file.js";

/** The passes over the cached states that a given number of steps should come to. */
const USUAL_EPOCHS = 3;
const STATE_FILE = /^states-[0-9a-f]{16}\.bin$/;

/** Sequences that go through the model together, while their states are made. */
export const SEQUENCES_AT_ONCE = 64;
const WRITER_BATCHING = { maxSequences: SEQUENCES_AT_ONCE, prefillChunk: 512, prefixCacheTokens: 0 };

export interface Sources extends Reader {
  readonly folder: string;
  readonly lock: { check(): void };
  readonly config: ShapedTuning;
  readonly base: FrozenModel;
  readonly baseFolder: string;
  readonly identity: BaseModel;
  /** The base with the new heads, holding no weights. */
  readonly model: EarlyExitModel;
  /** For reading the data through the model, which this process does alone. */
  readonly backend: BackendOptions;
  /** Without one, the model writes the text. */
  readonly corpus: TuningCorpus | undefined;
}

export interface Sequences extends StoredExamples {
  /** About how long an earlier attempt spent on those that were found in the file. */
  readonly earlierSeconds: number;
  /** Of a training sequence, counting from 0. */
  tokens(index: number): Int32Array;
}

/** At most `sequences` for training, and no more than `seconds` buy. */
interface Allowance {
  readonly sequences: number;
  readonly seconds: number;
}

function allowanceOf({
  minutes,
  states,
  training: { steps, batchSize, seqLength: sequenceLength },
}: ShapedTuning): Allowance {
  const endless = Number.POSITIVE_INFINITY;
  if (states?.sequences) return { sequences: states.sequences, seconds: endless };
  if (minutes && states) return { sequences: endless, seconds: 60 * minutes * states.timeShare };
  if (steps === 0) return { sequences: Math.ceil(FITTED_TOKENS / sequenceLength), seconds: endless };
  return { sequences: steps ? Math.ceil((steps * batchSize) / USUAL_EPOCHS) : endless, seconds: endless };
}

function shapeOf({ model, config }: Sources): StateShape {
  // The embedding is quicker to look up than to read.
  const depths = model.heads.map(({ depth }) => depth).filter((depth) => depth > 0);
  return { sequenceLength: config.training.seqLength, hidden: model.config.hidden, depths };
}

function heldOutCount({ config, corpus }: Sources): number {
  const wanted = Math.ceil(config.valTokens / config.training.seqLength);
  return Math.min(wanted, corpus ? windowsIn(corpus.validation, config.training.seqLength) : wanted);
}

/** Of all that decides the file's content, so that no other run's is ever taken for this one's. */
function fileNameOf(sources: Sources): string {
  const { identity, corpus, config } = sources;
  const key = [
    STATES_VERSION,
    identity.hash,
    corpus?.hash,
    config.training.seed,
    heldOutCount(sources),
    shapeOf(sources),
  ];
  return `states-${createHash("sha256").update(JSON.stringify(key)).digest("hex").slice(0, 16)}.bin`;
}

export async function removeStateFiles(folder: string, except?: string): Promise<void> {
  const names = existsSync(folder) ? await readdir(folder) : [];
  for (const name of names) if (STATE_FILE.test(name) && name !== except) await rm(join(folder, name));
}

/** How many training sequences the disk budget holds. Labels need no states of theirs. */
function roomFor(sources: Sources): number {
  const { states } = sources.config;
  if (!states) return 0;
  const [bytes, heldOut] = [exampleBytes(shapeOf(sources)), heldOutCount(sources)];
  const room = Math.floor((states.gigabytes * 1e9) / bytes) - heldOut;
  const least = states.sequences ?? 1;
  if (room >= least) return room;
  throw new InputError(
    `The states need at least ${Number((((heldOut + least) * bytes) / 1e9).toPrecision(2))} GB, but \`states.gigabytes\` is ${states.gigabytes}. ` +
      "Raise that, or lower `states.sequences` or `valTokens`.",
  );
}

/** Makes whatever sequences the run's folder does not hold yet. The caller closes their file. */
export async function openSequences(
  sources: Sources,
  allowance: Allowance = allowanceOf(sources.config),
): Promise<Sequences> {
  const { base, corpus, config, folder, beginning, hooks } = sources;
  const { seqLength: sequenceLength, seed } = config.training;
  const { signal } = hooks;
  const [shape, heldOut, name] = [shapeOf(sources), heldOutCount(sources), fileNameOf(sources)];
  const windows = corpus ? windowsIn(corpus.train, sequenceLength) : Number.POSITIVE_INFINITY;
  const wanted = config.states?.sequences ?? 0;
  refuseIf(wanted > windows, `\`states.sequences\` is ${wanted}, but the data has only ${windows}. Lower it.`);
  const most = heldOut + Math.min(allowance.sequences, roomFor(sources), windows);
  const windowOf = (stream: TokenStream, index: number): Int32Array =>
    stream.read(index * sequenceLength, sequenceLength + 1);
  // A blend's sequences are its first draws, which follow its weights.
  const blend = corpus?.train.blend && new Sampler(corpus.train, { sequenceLength, seed });
  const trainingWindow = (index: number, inOrder: number): Int32Array => {
    if (!blend) return windowOf((corpus as TuningCorpus).train, inOrder);
    const { inputs, targets } = blend.batch(index, 1);
    return Int32Array.from([...inputs, ...targets.subarray(-1)]);
  };

  let writer: TextGenerator | undefined;
  let ops: Ops | undefined;
  const make = async (indices: number[]): Promise<Example[]> => {
    if (!corpus) {
      const writing = {
        ...shape,
        seed,
        endTokens: base[rulesOf(beginning).endTokens],
        now: new Date(beginning.began),
        signal,
      };
      return Promise.all(indices.map((at) => writeExample(writer as TextGenerator, base.tokenizer, at, writing)));
    }
    const sequences = indices.map((at) =>
      at < heldOut
        ? windowOf(corpus.validation, at)
        : trainingWindow(at - heldOut, shuffledSample(at - heldOut, windows, seed)),
    );
    ops ??= await openBackend(sources.backend);
    return readThrough(ops, base, sequences, { depths: shape.depths, signal });
  };

  sources.lock.check();
  await removeStateFiles(folder, name);
  const file = new StateFile(join(folder, name), shape);
  let [total, earlierSeconds] = [most, 0];
  try {
    if (!corpus && file.length < total) {
      const { writerType } = rulesOf(beginning);
      const weightType = writerType && (await chooseBackend(sources.backend)) === "native" ? writerType : undefined;
      const options = { ...backendOptions.pick(config), ...WRITER_BATCHING, weightType, signal };
      writer = await (hooks.loadGenerator ?? loadGenerator)(sources.baseFolder, options);
    }
    const [found, start] = [file.length, performance.now()];
    while (file.length < total) {
      const count = Math.min(SEQUENCES_AT_ONCE, total - file.length);
      const made = await make(Array.from({ length: count }, (_, at) => file.length + at));
      sources.lock.check();
      file.append(made);
      // Those that an interrupted attempt left count as if they had taken as long.
      const secondsEach = (performance.now() - start) / 1000 / (file.length - found);
      const affordable = Math.floor(allowance.seconds / secondsEach);
      earlierSeconds = found * secondsEach;
      total = Math.min(most, Math.max(affordable, file.length, heldOut + 1));
      hooks.onStates?.({ source: corpus ? "data" : "model", done: file.length, total });
    }
  } catch (error) {
    file.close();
    throw explainOutOfMemory(error, "making the model's states", [
      "use `device` cpu",
      "start a new run with a lower `training.seqLength`",
    ]);
  } finally {
    await writer?.dispose();
  }
  const made = { file, heldOut, earlierSeconds };
  if (config.states) return { ...made, training: total - heldOut, tokens: (at) => file.tokens(heldOut + at) };
  return { ...made, training: windows, tokens: (at) => trainingWindow(at, at) };
}

/** For calibration. A finished run has removed its states, and then makes these few again. */
export async function heldOutSequences(sources: Sources): Promise<HeldOutSequence[]> {
  const { corpus, config } = sources;
  const { seqLength: sequenceLength } = config.training;
  if (corpus) return heldOutWindows(corpus.validation, sequenceLength, config.calibration.tokens);
  const { file, heldOut } = await openSequences(sources, { sequences: 0, seconds: Number.POSITIVE_INFINITY });
  try {
    return Array.from(
      { length: Math.min(heldOut, Math.ceil(config.calibration.tokens / sequenceLength)) },
      (_, at) => ({
        tokens: file.tokens(at).subarray(0, sequenceLength),
        promptLength: file.promptLength(at),
      }),
    );
  } finally {
    file.close();
  }
}
