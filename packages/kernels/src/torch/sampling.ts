// `Sampling`, for many rows at once and with no float64. It draws what the host does, unless two scores, or a token and
// the edge of a filter, are within fp32's rounding of each other.
import { BANNED_LOGIT, type LogitChange, type Sampling } from "../logits.js";
import { mix } from "../random.js";
import { type Handle, TYPES } from "./addon.js";
import type { Device } from "./device.js";
import { mixWords } from "./random.js";

/** Masses are summed as multiples of 1 / this, because a GPU's running sum of floats differs from run to run. */
const MASS_SCALE = 2 ** 38;

/** For a row that draws nothing. */
const GREEDY: Sampling = { temperature: 0, topK: 0, topP: 1, minP: 0, key: [0, 0], position: 0 };

/** Uploads a table once, and gives each of its columns as [rows, 1]. */
function columnsOf<const Row extends readonly number[]>(
  { aten, session }: Device,
  table: readonly Row[],
  type: typeof TYPES.fp32 | typeof TYPES.int32 = TYPES.fp32,
): { [Column in keyof Row]: Handle } {
  const [first = []] = table;
  const values = type === TYPES.fp32 ? Float32Array.from(table.flat()) : Int32Array.from(table.flat());
  const widths = first.map(() => 1);
  return aten.split(session.upload(values, [table.length, widths.length], type), widths, 1) as never;
}

/** Each moves one bit of a word to its sign. */
const TO_SIGN: Int32Array = Int32Array.from({ length: 32 }, (_, bit) => 1 << (31 - bit));

/** In place. The masks go to the device as bits, and a row without one allows all. */
function applyMasks(device: Device, logits: Handle, length: number, masks: readonly (Int32Array | undefined)[]): void {
  const { aten, session } = device;
  const [rows, words] = [masks.length, Math.ceil(length / 32)];
  const banned = new Int32Array(rows * words);
  for (const [row, mask] of masks.entries())
    for (let word = 0; mask && word < words; word++) banned[row * words + word] = ~(mask[word] ?? 0);
  const signs = aten.mul(
    session.upload(banned, [rows, words, 1], TYPES.int32),
    session.upload(TO_SIGN, [32], TYPES.int32),
  );
  const isBanned = aten.narrow(aten.view(aten.lessThanNumber(signs, 0), [rows, -1]), 1, 0, length);
  aten.maskedFill_(logits, isBanned, BANNED_LOGIT);
}

/** In place. `logits` is contiguous, [changes.length, length]. */
function applyChanges(
  device: Device,
  logits: Handle,
  length: number,
  changes: readonly (LogitChange | undefined)[],
): void {
  const { aten } = device;
  const flat = aten.view(logits, [-1, 1]);
  /** Of all the rows: the index in `flat` of each candidate that a change lists, and the numbers that go with it. */
  const collect = <const Numbers extends readonly number[]>(
    entriesOf: (change: LogitChange) => readonly (readonly [place: number, numbers: Numbers])[],
  ): { indices: Handle; table: Numbers[] } | undefined => {
    const [indices, table]: [number[], Numbers[]] = [[], []];
    for (const [row, change] of changes.entries()) {
      for (const [place, numbers] of change ? entriesOf(change) : []) {
        if (place < 0 || place >= length) continue;
        indices.push(row * length + place);
        table.push(numbers);
      }
    }
    return table.length > 0 ? { indices: device.indices(Int32Array.from(indices)), table } : undefined;
  };

  const biased = collect(({ biases }) => biases.map(([place, bias]) => [place, [bias] as const]));
  if (biased) aten.indexAdd_(flat, 0, biased.indices, columnsOf(device, biased.table)[0]);
  const penalised = collect(({ penalties, repetitionPenalty }) =>
    penalties.map(([place, amount]) => [place, [repetitionPenalty, amount] as const]),
  );
  if (penalised) {
    const [factors, amounts] = columnsOf(device, penalised.table);
    const old = aten.indexSelect(flat, 0, penalised.indices);
    const scaled = aten.where(aten.lessThanNumber(old, 0), aten.mul(old, factors), aten.div(old, factors));
    aten.putRows_(flat, [penalised.indices], aten.sub(scaled, amounts));
  }
  const banned = collect(({ banned }) => banned.map((place) => [place, []]));
  if (banned) aten.indexFill_(flat, 0, banned.indices, BANNED_LOGIT);
  const masks = changes.map((change) => change?.allowed);
  if (masks.some(Boolean)) applyMasks(device, logits, length, masks);
}

/** [rows, length]: ln(-ln u), which is the Gumbel noise negated. */
function negatedNoise(device: Device, samplings: readonly Sampling[], length: number, ids?: Int32Array): Handle {
  const { aten, session } = device;
  const keys = samplings.map(({ key, position }) => [mix(position + key[0]), key[1]] as const);
  const [rowBits, columnKeys] = columnsOf(device, keys, TYPES.int32);
  const columns = ids ? session.upload(ids, [length], TYPES.int32) : aten.arange(length, TYPES.int32);
  const bits = mixWords(device, aten.xor_(mixWords(device, aten.add(columns, columnKeys)), rowBits));
  // Read as signed, the bits give u in the lower half and u - 1 in the upper, so fp32 is as exact near 1 as near 0.
  const near = aten.mulNumber_(aten.addNumber_(aten.to(bits, TYPES.fp32), 0.5), 2 ** -32);
  return aten.log_(aten.neg_(aten.where(aten.lessThanNumber(near, 0), aten.log1p(near), aten.log(near))));
}

/**
 * The scores of `logits`, with and without the filters: the largest is the draw. All are [rows, length]. Rows that need no
 * noise or no filter take the same steps as the others, with numbers that make those do nothing.
 */
function scoresOf(
  device: Device,
  logits: Handle,
  samplings: readonly Sampling[],
  length: number,
  ids?: Int32Array,
): { all: Handle; filtered: Handle } {
  const { aten } = device;
  const rows = samplings.map((one) =>
    one.temperature === 0 ? GREEDY : { ...one, topK: one.topK < length ? one.topK : 0 },
  );
  const [hasTopK, hasTopP] = [rows.some(({ topK }) => topK > 0), rows.some(({ topP }) => topP < 1)];
  const hasMinP = rows.some(({ minP }) => minP > 0);
  /** How many of the largest logits have to be put in order. */
  const ranked = Math.max(...rows.map(({ topK, topP }) => topK || (topP < 1 ? length : 1)));
  const unless = (applies: boolean): number => (applies ? 0 : -Infinity);
  const [temperatures, noiseWeights, minPOffsets, topPs, topKOffsets, topPOffsets] = columnsOf(
    device,
    rows.map(({ temperature, topK, topP, minP }) => {
      const offsets = [unless(topK > 0), unless(topP < 1)] as const;
      return [
        temperature || 1,
        Number(temperature > 0),
        (temperature || 1) * Math.log(minP),
        topP,
        ...offsets,
      ] as const;
    }),
  );
  const kthRanks = (): Int32Array => Int32Array.from(rows, ({ topK }) => Math.max(0, topK - 1));
  const kthPlaces = hasTopK ? device.indices(kthRanks(), [rows.length, 1]) : undefined;
  const noise = negatedNoise(device, rows, length, ids);

  const peaks = aten.amax(logits, [1], true);
  const gapsOf = (values: Handle): Handle => aten.div_(aten.sub(values, peaks), temperatures);
  const gaps = gapsOf(logits);
  /** Each [rows, 1]: the least logit that a filter keeps. */
  const floors: Handle[] = [];
  if (hasTopK || hasTopP) {
    const [sorted] = aten.topk(logits, ranked, 1);
    if (kthPlaces !== undefined) floors.push(aten.add_(aten.gather(sorted, 1, kthPlaces), topKOffsets));
    if (hasTopP) {
      const masses = aten.exp(gaps);
      if (floors[0] !== undefined) aten.maskedFill_(masses, aten.less(logits, floors[0]), 0);
      const allowed = aten.mulNumber_(aten.mul_(aten.sum(masses, [1], true), topPs), MASS_SCALE);
      const sums = aten.cumsum(aten.to(aten.mulNumber_(aten.exp_(gapsOf(sorted)), MASS_SCALE), TYPES.int64), 1);
      // A token is within top-p if those above it hold less than p.
      const lastRanks = aten.clampMax_(aten.sum(aten.less(sums, allowed), [1], true), ranked - 1);
      floors.push(aten.add_(aten.gather(sorted, 1, lastRanks), topPOffsets));
    }
  }
  if (hasMinP) floors.push(aten.add(peaks, minPOffsets));
  const all = aten.addcmulInto(gaps, noise, noiseWeights, -1, gaps);
  if (floors.length === 0) return { all, filtered: all };
  const floor = floors.reduce((highest, each) => aten.maximum(highest, each));
  return {
    all,
    filtered: aten.maskedFill_(aten.to(all, TYPES.fp32, false, true), aten.less(logits, floor), -Infinity),
  };
}

/** [rows, draws], in int64. `candidates` is [rows, length] in fp32, and stays as it is. */
export function drawPlaces(
  device: Device,
  candidates: Handle,
  length: number,
  asked: readonly (Sampling | undefined)[],
  draws: number,
  ids?: Int32Array,
): Handle {
  const { aten } = device;
  const samplings = asked.map((sampling) => sampling ?? GREEDY);
  const changes = samplings.map(({ change }) => change);
  const isChanged = changes.some(Boolean);
  const logits = isChanged || draws > 1 ? aten.to(candidates, TYPES.fp32, false, true) : candidates;
  if (isChanged) applyChanges(device, logits, length, changes);
  const { all, filtered } = samplings.some(({ temperature }) => temperature > 0)
    ? scoresOf(device, logits, samplings, length, ids)
    : { all: logits, filtered: logits };
  const places = Array.from({ length: draws }, () => aten.empty([samplings.length, 1], TYPES.int64));
  for (const [draw, place] of places.entries()) {
    aten.argmaxInto(draw === 0 ? filtered : all, 1, true, place);
    if (draw + 1 < draws) aten.scatterNumber_(all, 1, place, -Infinity);
  }
  return draws === 1 ? (places[0] as Handle) : aten.cat(places, 1);
}
