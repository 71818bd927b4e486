/** The mean position and value of some consecutive samples, and their extremes. All but `x` are NaN for a gap. */
export interface Point {
  readonly x: number;
  readonly y: number;
  readonly low: number;
  readonly high: number;
}

interface Bucket {
  samples: number;
  sumX: number;
  /** The rest describe only the samples whose value is finite. */
  finite: number;
  sumY: number;
  low: number;
  high: number;
}

/**
 * Any number of samples in bounded memory. When the buckets run out, neighbours merge in pairs. Each keeps its
 * extremes, so that a spike of one step still shows among a million.
 */
export class Series {
  samplesPerPoint: number = 1;
  /** The latest value, exactly; NaN if there is none. */
  last: number = Number.NaN;
  #buckets: Bucket[] = [];

  /** `capacity`, the most points to keep, must be even. */
  constructor(private readonly capacity: number = 400) {}

  /** Samples must come in order of `x`. */
  add(x: number, y: number): void {
    this.last = y;
    const sample: Bucket = Number.isFinite(y)
      ? { samples: 1, sumX: x, finite: 1, sumY: y, low: y, high: y }
      : { samples: 1, sumX: x, finite: 0, sumY: 0, low: Number.POSITIVE_INFINITY, high: Number.NEGATIVE_INFINITY };
    const open = this.#buckets.at(-1);
    if (open && open.samples < this.samplesPerPoint) {
      absorb(open, sample);
      return;
    }
    if (this.#buckets.length === this.capacity) this.#halve();
    this.#buckets.push(sample);
  }

  points(): Point[] {
    return this.#buckets.map(({ samples, sumX, finite, sumY, low, high }) =>
      finite > 0
        ? { x: sumX / samples, y: sumY / finite, low, high }
        : { x: sumX / samples, y: Number.NaN, low: Number.NaN, high: Number.NaN },
    );
  }

  #halve(): void {
    const merged = this.#buckets.filter((_, index) => index % 2 === 0);
    for (const [index, bucket] of merged.entries()) absorb(bucket, this.#buckets[2 * index + 1] as Bucket);
    this.#buckets = merged;
    this.samplesPerPoint *= 2;
  }
}

function absorb(bucket: Bucket, other: Bucket): void {
  bucket.samples += other.samples;
  bucket.sumX += other.sumX;
  bucket.finite += other.finite;
  bucket.sumY += other.sumY;
  bucket.low = Math.min(bucket.low, other.low);
  bucket.high = Math.max(bucket.high, other.high);
}
