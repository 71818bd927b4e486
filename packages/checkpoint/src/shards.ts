/** One of several files that hold a set of tensors between them. */
export interface Shard {
  /** Counts from 0. */
  readonly index: number;
  readonly count: number;
}

const NUMBERING = /-\d{5,}-of-\d{5,}(?=\.safetensors$)/;

/** As Hugging Face numbers them: model-00001-of-00002.safetensors. A lone file keeps its name. */
export function shardName(fileName: string, { index, count }: Shard): string {
  const [number, total] = [index + 1, count].map((value) => String(value).padStart(5, "0"));
  return count === 1 ? fileName : fileName.replace(/(?=\.safetensors$)/, `-${number}-of-${total}`);
}

export function isShardOf(fileName: string, candidate: string): boolean {
  return candidate.replace(NUMBERING, "") === fileName;
}
