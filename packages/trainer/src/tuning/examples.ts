import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "@offramp/base";
import { Sampler, shuffledSample, type TokenStream } from "@offramp/data";
import type { Ops } from "@offramp/kernels";
import { type HeldOutSequence, heldOutWindows } from "../assessment/held-out.js";
import type { RunLock } from "../run-lock.js";
import type { TuningCorpus } from "./example-corpus.js";
import { type Example, readThrough } from "./frozen-backbone.js";
import type { TuningHooks } from "./hooks.js";
import { SEQUENCES_AT_ONCE } from "./memory.js";
import { type Writer, writeExample } from "./own-text.js";
import type { TuningPlan } from "./plan.js";
import { exampleBytes, STATES_VERSION, StateFile, type StateShape } from "./state-file.js";

const STATE_FILE = /^states-[0-9a-f]{16}\.bin$/;

export interface Sources extends TuningPlan {
  readonly lock: RunLock;
  /** For reading the data through the model, which this process does alone. */
  openOps(): Promise<Ops>;
  /** Without one, the model writes the text. */
  readonly corpus: TuningCorpus | undefined;
}

/** The sequences of a run. In `file`, those that are held out come first, and then any that are trained on. */
export interface Examples {
  readonly file: StateFile;
  readonly heldOut: number;
  readonly training: number;
  /** About how long an earlier attempt spent on those that were found in the file. */
  readonly earlierSeconds: number;
  /** Of a training sequence, counting from 0. */
  tokens(index: number): Int32Array;
}

/** At most `sequences` for training, and no more than `seconds` buy. */
export interface Allowance {
  readonly sequences: number;
  readonly seconds: number;
}

export function windowsIn(stream: TokenStream, sequenceLength: number): number {
  return Math.floor((stream.length - 1) / sequenceLength);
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
    `The states need at least ${Number((((heldOut + least) * bytes) / 1e9).toPrecision(2))} GB, but states.gigabytes is ${states.gigabytes}. ` +
      "Raise that, or lower states.sequences or valTokens.",
  );
}

/** Makes whatever examples the run's folder does not hold yet. The caller closes their file. */
export async function openExamples(sources: Sources, allowance: Allowance, hooks: TuningHooks): Promise<Examples> {
  const { base, corpus, config, folder } = sources;
  const { seqLength, seed } = config.training;
  const { signal } = hooks;
  const [shape, heldOut, name] = [shapeOf(sources), heldOutCount(sources), fileNameOf(sources)];
  const windows = corpus ? windowsIn(corpus.train, seqLength) : Number.POSITIVE_INFINITY;
  if ((config.states?.sequences ?? 0) > windows)
    throw new InputError(
      `states.sequences is ${config.states?.sequences}, but the data has only ${windows}. Lower it.`,
    );
  const most = heldOut + Math.min(allowance.sequences, roomFor(sources), windows);
  const windowOf = (stream: TokenStream, index: number): Int32Array => stream.read(index * seqLength, seqLength + 1);
  // A blend's sequences are its first draws, which follow its weights.
  const blend = corpus?.train.blend && new Sampler(corpus.train, { sequenceLength: seqLength, seed });
  const trainingWindow = (index: number, inOrder: number): Int32Array => {
    if (!blend) return windowOf((corpus as TuningCorpus).train, inOrder);
    const { inputs, targets } = blend.batch(index, 1);
    return Int32Array.from([...inputs, ...targets.subarray(-1)]);
  };

  let writer: Writer | undefined;
  let ops: Ops | undefined;
  const make = async (indices: number[]): Promise<Example[]> => {
    if (!corpus) {
      const { dataRules, began } = sources.beginning;
      const endTokens = dataRules === 1 ? base.statedEndTokens : base.endTokens;
      const writing = { ...shape, seed, endTokens, now: new Date(began), signal };
      return Promise.all(indices.map((at) => writeExample(writer as Writer, base.tokenizer, at, writing)));
    }
    const sequences = indices.map((at) =>
      at < heldOut
        ? windowOf(corpus.validation, at)
        : trainingWindow(at - heldOut, shuffledSample(at - heldOut, windows, seed)),
    );
    ops ??= await sources.openOps();
    return readThrough(ops, base, sequences, { depths: shape.depths, signal });
  };

  sources.lock.check();
  await removeStateFiles(folder, name);
  const file = new StateFile(join(folder, name), shape);
  let [total, earlierSeconds] = [most, 0];
  try {
    if (!corpus && file.length < total) writer = await openWriter(sources, hooks);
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
    throw error;
  } finally {
    await writer?.dispose();
  }
  if (config.states)
    return { file, heldOut, earlierSeconds, training: total - heldOut, tokens: (at) => file.tokens(heldOut + at) };
  return {
    file,
    heldOut,
    earlierSeconds,
    training: windows,
    tokens: (at) => trainingWindow(at, at),
  };
}

/** For calibration. A finished run has removed its states, and then makes these few again. */
export async function heldOutSequences(sources: Sources, hooks: TuningHooks): Promise<HeldOutSequence[]> {
  const { corpus, config } = sources;
  const { seqLength } = config.training;
  if (corpus) return heldOutWindows(corpus.validation, seqLength, config.calibration.tokens);
  const { file, heldOut } = await openExamples(sources, { sequences: 0, seconds: Number.POSITIVE_INFINITY }, hooks);
  try {
    return Array.from({ length: Math.min(heldOut, Math.ceil(config.calibration.tokens / seqLength)) }, (_, at) => ({
      tokens: file.tokens(at).subarray(0, seqLength),
      promptLength: file.promptLength(at),
    }));
  } finally {
    file.close();
  }
}

function openWriter({ baseFolder, config }: Sources, { loadGenerator, signal }: TuningHooks): Promise<Writer> {
  if (!loadGenerator)
    throw new InputError("With no data, tuneExits needs the hook loadGenerator, from @offramp/text-generation.");
  const { backend, device, threads } = config;
  const batching = { maxSequences: SEQUENCES_AT_ONCE, prefillChunk: 512, prefixCacheTokens: 0 };
  return loadGenerator(baseFolder, { backend, device, threads, signal, ...batching });
}
