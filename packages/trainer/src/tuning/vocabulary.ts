import { randomKey, randomUniform } from "@offramp/kernels";

/** Of the ids that a step covers, however many targets a large batch has. */
const LEAST_SAMPLED_SHARE = 0.25;

/** Every id, the most frequent first. Ties go to the lower id, which a BPE tokenizer gives to the more common token. */
export function rankTokens(sequences: Iterable<Int32Array>, vocabSize: number): Int32Array {
  const counts = new Float64Array(vocabSize);
  for (const tokens of sequences) for (const id of tokens) (counts[id] as number)++;
  return Int32Array.from(counts.keys()).sort((a, b) => (counts[b] as number) - (counts[a] as number) || a - b);
}

/** The rising ids of the end tokens and the most frequent others, or `undefined` if that would be all of them. */
export function reducedVocabulary(
  ranking: Int32Array,
  endTokens: ReadonlySet<number>,
  size: number,
): number[] | undefined {
  if (size >= ranking.length) return undefined;
  const ids = new Set(endTokens);
  for (let rank = 0; ids.size < size; rank++) ids.add(ranking[rank] as number);
  return [...ids].sort((a, b) => a - b);
}

/**
 * The `size` ids that one step's loss covers: the most frequent, the step's own targets, and a sample of the rest that
 * thins out with rank. A sampled id counts for all those that were passed over, by its offset. Heads would otherwise
 * learn that rare tokens are cheap, and give them twice their share.
 */
export function idsOfStep(
  ranking: Int32Array,
  targets: Int32Array,
  { size, seed, step }: { readonly size: number; readonly seed: number; readonly step: number },
): { ids: Int32Array; offsets: Float32Array } {
  if (size >= ranking.length) return { ids: ranking, offsets: new Float32Array(ranking.length) };
  const frequent = Math.floor(size / 2);
  const ids = new Set(ranking.subarray(0, frequent));
  for (const id of targets) if (ids.size < (1 - LEAST_SAMPLED_SHARE) * size) ids.add(id);
  const key = randomKey(seed, "distilled ids");
  const span = ranking.length / frequent;
  const ranks: number[] = [];
  let draws = 0;
  while (ids.size < size) {
    const rank = Math.floor(frequent * span ** randomUniform(key, step, draws++));
    if (!ids.has(ranking[rank] as number)) ranks.push(rank);
    ids.add(ranking[rank] as number);
  }
  const chanceOf = (rank: number): number => 1 - (1 - Math.log1p(1 / rank) / Math.log(span)) ** draws;
  const offsets = new Float32Array(size);
  offsets.set(
    ranks.map((rank) => -Math.log(chanceOf(rank))),
    size - ranks.length,
  );
  return { ids: Int32Array.from(ids), offsets };
}
