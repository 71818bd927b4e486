// How far rounded weights stray from the unrounded model, and what they gain in size and speed.
import { setImmediate } from "node:timers/promises";
import { refuseIf } from "@offramp/base";
import { type Decoder, PackedModel } from "@offramp/early-exit";
import {
  type Backend,
  CACHE_BLOCK_TOKENS,
  type Logits,
  openBackend,
  type Tensor,
  type WeightType,
} from "@offramp/kernels";
import { type LocatedModel, openFrozen, openModel } from "@offramp/models";
import { readThrough } from "@offramp/trainer/text";
import { consume, disposeAll } from "@offramp/transformer";

/** Decoding is timed for so long, unless that is too few tokens or too many. */
export const SPEED_SECONDS = 1;
const SPEED_TOKENS = { least: 5, most: 48 } as const;
/** The rows whose logits exist at once. */
const LOGIT_ROWS = 64;

export interface Candidate {
  /** A rounded copy. Default: the model itself. */
  readonly model?: LocatedModel | undefined;
  /** Default: the one that it is stored in, or else that generation would use. */
  readonly weightType?: WeightType | undefined;
}

export interface CompareOptions {
  /** Each token but a sequence's first is predicted. */
  readonly sequences: readonly Int32Array[];
  readonly threads?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface Measurement {
  readonly weightType: string;
  /** Of the weights in memory, without any exits. */
  readonly bytes: number;
  readonly bitsPerWeight: number;
  /** For one short sequence, with no drafts. */
  readonly tokensPerSecond: number;
  /** The mean of KL(unrounded ‖ rounded), in nats. */
  readonly divergence: number;
  /** The share of the predictions with the unrounded model's top token. */
  readonly agreement: number;
  /** The perplexity over the unrounded model's. */
  readonly perplexityRatio: number;
}

/** The unrounded model's head, and its states before that head: [tokens - 1, hidden] for each sequence. */
interface Reference {
  readonly model: PackedModel;
  readonly states: readonly Float32Array[];
}

/** The model from depth `from` on, without exits. Weights that are used once would only push others out of the cache. */
async function pack(ops: Backend, located: LocatedModel, weightType?: WeightType, from = 0): Promise<PackedModel> {
  const { model, weights } = await openModel(located, []);
  const stage = { embeds: from === 0, from, to: 2 * model.config.layers, heads: model.heads.slice(-1) };
  return PackedModel.pack(ops, model, weights, { weightType, exits: [], stage }).finally(() => weights.close());
}

/** In fp32, with only one sublayer in memory at a time. */
async function readReference(ops: Backend, located: LocatedModel, options: CompareOptions): Promise<Reference> {
  const { sequences, signal } = options;
  const base = await openFrozen(located);
  const depth = 2 * base.config.layers;
  const read = await (async () => {
    const { objective, maxPositions, vocabSize } = base.config;
    refuseIf(objective !== "next-token", "Only models that predict the next token can be compared, not BERT or GLM.");
    const isFit = (ids: Int32Array): boolean =>
      ids.length > 1 && ids.length <= maxPositions + 1 && ids.every((id) => id >= 0 && id < vocabSize);
    refuseIf(
      sequences.length === 0 || !sequences.every(isFit),
      `Give some \`sequences\`, each of 2 to ${maxPositions + 1} ids below ${vocabSize}.`,
    );
    return readThrough(ops, base, sequences, { depths: [depth], signal });
  })().finally(() => base.close());
  return { model: await pack(ops, located, "fp32", depth), states: read.flatMap(({ states }) => states) };
}

/** The last head's features for `ids`, which follow `start` others in the cache. */
function featuresOf({ head }: PackedModel, decoder: Decoder, ids: Int32Array, start: number): Tensor {
  const table = Array.from({ length: Math.ceil((start + ids.length) / CACHE_BLOCK_TOKENS) }, (_, block) => block);
  const segments = [{ rows: ids.length, start, tables: { full: table, windowed: table } }];
  const embedded = decoder.embed({ ids, positions: ids.map((_, row) => start + row) });
  return consume(decoder.advance(segments, embedded, 0, head.depth), (state) =>
    decoder.features(head, segments, { state }),
  );
}

/** The mean of `exact` - `rounded` under the softmax of `exact`, whose log-sum-exp is `total`. */
function meanDifference(exact: Float32Array, rounded: Float32Array, total: number): number {
  let [sum, weights] = [0, 0];
  for (let at = 0; at < exact.length; at++) {
    const weight = Math.exp((exact[at] as number) - total);
    sum += weight * ((exact[at] as number) - (rounded[at] as number));
    weights += weight;
  }
  return sum / weights;
}

type Sums = Record<"rows" | "divergence" | "agreement" | "loss", number>;

/** Adds some rows of both models' logits. */
function addRows(ops: Backend, sums: Sums, logits: readonly Tensor[], targets: Int32Array): void {
  const requests = Array.from(targets, (target) => ({ target }));
  const [exact, rounded] = logits.map((tensor) => ({ answers: ops.logits(tensor, requests), all: ops.view(tensor) }));
  for (const row of targets.keys()) {
    const [one, other] = [exact?.answers[row], rounded?.answers[row]] as [Logits, Logits];
    const [ones, others] = [exact?.all, rounded?.all].map((all = new Float32Array()) =>
      all.subarray((row * all.length) / targets.length, ((row + 1) * all.length) / targets.length),
    ) as [Float32Array, Float32Array];
    const [total, otherTotal] = [one.logSumExp(), other.logSumExp()];
    sums.divergence += meanDifference(ones, others, total) + otherTotal - total;
    sums.loss += otherTotal - other.target() - (total - one.target());
    sums.agreement += Number(one.best().place === other.best().place);
    sums.rows++;
  }
}

async function sumsOf(
  reference: Reference,
  model: PackedModel,
  decoder: Decoder,
  options: CompareOptions,
): Promise<Sums> {
  const { ops, head, config } = reference.model;
  const exact = reference.model.openDecoder({ full: 0, windowed: 0 });
  const sums = { rows: 0, divergence: 0, agreement: 0, loss: 0 };
  try {
    for (const [index, sequence] of options.sequences.entries()) {
      for (let first = 0; first < sequence.length - 1; first += LOGIT_ROWS) {
        await setImmediate();
        options.signal?.throwIfAborted();
        const targets = sequence.subarray(first + 1, first + 1 + LOGIT_ROWS);
        const end = first + targets.length;
        const states = (reference.states[index] as Float32Array).subarray(first * config.hidden, end * config.hidden);
        const state = ops.tensor(states, [targets.length, config.hidden]);
        const logits = [
          consume(exact.features(head, [], { state }), (features) => exact.logits(head, features, false)),
          consume(featuresOf(model, decoder, sequence.subarray(first, end), first), (features) =>
            decoder.logits(model.head, features, false),
          ),
        ];
        addRows(ops, sums, logits, targets);
        disposeAll([state, ...logits]);
      }
    }
    return sums;
  } finally {
    exact.dispose();
  }
}

/** By the median token of a greedy text. */
function tokensPerSecondOf(model: PackedModel, decoder: Decoder, first: number): number {
  const times: number[] = [];
  const [start, most] = [performance.now(), Math.min(SPEED_TOKENS.most, model.config.maxPositions)];
  const hasTime = (): boolean => times.length < SPEED_TOKENS.least || performance.now() - start < 1000 * SPEED_SECONDS;
  for (let id = first; times.length < most && hasTime(); ) {
    const before = performance.now();
    const features = featuresOf(model, decoder, Int32Array.of(id), times.length);
    const logits = decoder.logits(model.head, features, false);
    id = (model.ops.logits(logits, [{}])[0] as Logits).best().place;
    disposeAll([features, logits]);
    times.push(performance.now() - before);
  }
  return 1000 / (times.sort((one, other) => one - other)[times.length >> 1] as number);
}

async function measure(reference: Reference, model: PackedModel, options: CompareOptions): Promise<Measurement> {
  const { vocabSize, hidden } = reference.model.config;
  refuseIf(
    model.config.vocabSize !== vocabSize || model.config.hidden !== hidden,
    "A candidate has another shape than the model. Give only rounded copies of it.",
  );
  const longest = options.sequences.reduce((most, { length }) => Math.max(most, length), SPEED_TOKENS.most as number);
  const blocks = Math.ceil(longest / CACHE_BLOCK_TOKENS);
  const decoder = model.openDecoder({ full: blocks, windowed: blocks });
  try {
    const { rows, divergence, agreement, loss } = await sumsOf(reference, model, decoder, options);
    refuseIf(!Number.isFinite(divergence), "The model's output is not a number: its weights are damaged.");
    const { parameters } = model.backbone;
    const bytes = parameters.reduce((sum, { packed, size }) => sum + (packed?.bytes ?? 4 * size), 0);
    return {
      ...{ weightType: model.weightType, bytes },
      bitsPerWeight: (8 * bytes) / parameters.reduce((sum, { size }) => sum + size, 0),
      tokensPerSecond: tokensPerSecondOf(model, decoder, options.sequences[0]?.[0] as number),
      ...{ divergence: Math.max(0, divergence / rows), agreement: agreement / rows },
      perplexityRatio: Math.exp(loss / rows),
    };
  } finally {
    decoder.dispose();
  }
}

/**
 * Measures each candidate in turn against a model in fp32, on the native backend. Models are folders, or what
 * `locateModel` gave. It holds one candidate at a time, and takes the next only once it has yielded the last.
 */
export async function* compareWeights(
  located: LocatedModel,
  candidates: Iterable<Candidate>,
  options: CompareOptions,
): AsyncGenerator<Measurement> {
  const ops = await openBackend({ backend: "native", precision: "fp32", threads: options.threads });
  const reference = await readReference(ops, located, options);
  try {
    for (const { model: copy = located, weightType } of candidates) {
      const model = await pack(ops, copy, weightType);
      yield await measure(reference, model, options).finally(() => model.dispose());
    }
  } finally {
    reference.model.dispose();
  }
}
