import { InputError } from "@offramp/base";
import { shuffledSamples } from "../common/random.js";
import { totalLength } from "./spans.js";
import { composite, concatenate, type TokenStream } from "./stream.js";

/** Which part a draw comes from, and how many earlier draws came from that part. */
type Draw = (number: number) => { part: number; turn: number };

/** Shares are exact fractions of this, so that rounding never skips or repeats a turn, however long a run is. */
const WHOLE = 2n ** 52n;

export function checkWeights(weights: readonly number[], paths: readonly string[]): void {
  if (weights.length !== paths.length) {
    throw new InputError(
      `\`dataWeights\` needs a weight for each path of \`data\`, but has ${weights.length} for ${paths.length}. ` +
        "To give several files one weight, name their folder, or a pattern in quotes.",
    );
  }
  if (!weights.every((weight) => weight > 0 && Number.isFinite(weight))) {
    throw new InputError(`\`dataWeights\` ${weights.join(",")}: each must be above 0. Leave out a corpus to drop it.`);
  }
}

/**
 * Deals numbered draws out to parts by their weights, evenly and with no table. The parts are halved again and again,
 * and of n draws a half gets its share of n, rounded. So a part's count is always within half a draw of its share for
 * each halving.
 */
export function blendOf(weights: readonly number[], firstPart: number = 0): Draw {
  if (weights.length === 1) return (turn) => ({ part: firstPart, turn });
  const middle = Math.floor(weights.length / 2);
  const left = blendOf(weights.slice(0, middle), firstPart);
  const right = blendOf(weights.slice(middle), firstPart + middle);
  const share = BigInt(Math.round((sum(weights.slice(0, middle)) / sum(weights)) * Number(WHOLE)));
  const leftAmong = (draws: number): number => Number((BigInt(draws) * share + WHOLE / 2n) / WHOLE);
  return (number) => {
    const before = leftAmong(number);
    return leftAmong(number + 1) > before ? left(before) : right(number - before);
  };
}

/** Which sample of which part a draw is. The parts take turns by their weights, and each has epochs of its own. */
export function shuffledBlend(
  sizes: readonly number[],
  weights: readonly number[],
  seed: number,
): (number: number) => { part: number; index: number } {
  const draw = blendOf(weights);
  const orders = sizes.map((size, part) => shuffledSamples(size, seed + part));
  return (number) => {
    const { part, turn } = draw(number);
    return { part, index: orders[part]?.(turn) as number };
  };
}

/** All of the parts' items, taking turns by `weights` until a part runs out. The others then go on without it. */
export function interleaved(parts: readonly Uint32Array[], weights: readonly number[]): Uint32Array {
  const taken = parts.map(() => 0);
  const due = (part: number): number => {
    const turn = taken[part] as number;
    return turn === parts[part]?.length ? Number.POSITIVE_INFINITY : (turn + 0.5) / (weights[part] as number);
  };
  return new Uint32Array(totalLength(parts)).map(() => {
    const part = taken.reduce((best, _, other) => (due(other) < due(best) ? other : best), 0);
    return parts[part]?.[(taken[part] as number)++] as number;
  });
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** The streams end to end, marked so that a `Sampler` draws from them by `weights`. */
export function blendForTraining(streams: readonly TokenStream[], weights: readonly number[]): TokenStream {
  const blend = streams.map((stream, part) => ({ stream, weight: weights[part] as number }));
  return { ...concatenate(streams), blend };
}

/**
 * Blocks from the start of each stream in turn, by `weights`, for about as long as every stream lasts. So a score on
 * the result, or on any start of it, weighs the corpora as training does.
 */
export function blendForScoring(
  streams: readonly TokenStream[],
  weights: readonly number[],
  longestBlock: number,
): TokenStream {
  const blockLength = Math.min(longestBlock, ...streams.map(({ length }) => length));
  const blocksIn = streams.map(({ length }) => Math.floor(length / blockLength));
  const draw = blendOf(weights);
  const shares = weights.map((weight) => weight / sum(weights));
  // No part can have run out this early, given how closely counts follow shares.
  const slack = Math.ceil(Math.log2(streams.length));
  let blocks = Math.max(
    Math.floor(Math.min(...blocksIn.map((count, part) => (count - slack) / (shares[part] as number)))),
    0,
  );
  for (let next = draw(blocks); next.turn < (blocksIn[next.part] as number); next = draw(blocks)) blocks++;
  return composite(blocks * blockLength, streams, (position) => {
    const [{ part, turn }, within] = [draw(Math.floor(position / blockLength)), position % blockLength];
    return { part: streams[part] as TokenStream, start: turn * blockLength + within, length: blockLength - within };
  });
}
