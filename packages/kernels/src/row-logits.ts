// Answers requests for logits a row at a time, and only when an answer is called for, so a wrong draft costs nothing.
import type { DecodingOps } from "./decoding.js";
import type { LogitChange, LogitOptions, LogitRequest, Logits, Sampling, ScoredPlace } from "./logits.js";
import type { RandomKey } from "./ops.js";
import type { TensorRow } from "./tensor.js";

/**
 * The passes over one row that the answers are made of. Those that take a `floor` leave out the tokens whose logits are
 * below it; some token must reach it.
 */
export interface LogitRow {
  readonly length: number;
  at(place: number): number;
  /** ln Σ exp(logit / temperature) */
  logSumExp(temperature: number, floor: number): number;
  /** As `Sampling` says, with the floor for its only filter. */
  draw(temperature: number, floor: number, key: RandomKey, position: number, ids?: Int32Array): number;
  /** `k` counts from 1. */
  kthLargest(k: number): number;
  /** Best first, and the lower place first on a tie. */
  top(count: number): ScoredPlace[];
  /** The logits at the first `count` places. */
  first(count: number): LogitRow;
  /** The result is good while this is, and until the next `adjusted` on this backend. */
  adjusted(change: LogitChange): LogitRow;
}

const NO_CHANGE: LogitChange = { biases: [], repetitionPenalty: 1, penalties: [], banned: [] };
const NO_KEY: RandomKey = [0, 0];
/** The kernels take fp32 numbers below this for zero. */
const LEAST_NORMAL = 2 ** -126;

const float = new Float32Array(1);
const bits = new Int32Array(float.buffer);

function nextFloatAbove(value: number): number {
  if (Math.abs(value) < LEAST_NORMAL) return LEAST_NORMAL;
  float[0] = value;
  bits[0] = (bits[0] as number) + Math.sign(value);
  return float[0];
}

const bestPlace = (logits: LogitRow): number => logits.draw(0, -Infinity, NO_KEY, 0);

/** `logits` have been changed already. */
function sample(logits: LogitRow, sampling: Sampling, ids: Int32Array | undefined): number {
  const { temperature, topK, topP, minP, key, position } = sampling;
  if (temperature === 0) return bestPlace(logits);
  const kthLogit = topK > 0 && topK < logits.length ? logits.kthLargest(topK) : -Infinity;
  if (topP === 1 && minP === 0) return logits.draw(temperature, kthLogit, key, position, ids);
  const peak = logits.at(bestPlace(logits));
  const logMassAllowed = topP === 1 ? Infinity : Math.log(topP) + logits.logSumExp(temperature, kthLogit);
  // A token is within top-p if those above it hold less than p. If the winner is not, then only those above it can
  // be, and they draw again with the same noise. Each round halves the mass on average, and nothing is sorted.
  for (let floor = Math.max(kthLogit, peak + temperature * Math.log(minP)); ; ) {
    const place = logits.draw(temperature, floor, key, position, ids);
    if (topP === 1) return place;
    floor = nextFloatAbove(logits.at(place));
    if (floor > peak || logits.logSumExp(temperature, floor) < logMassAllowed) return place;
  }
}

class RowAnswers implements Logits {
  /** An exit's confidence and its token's log-probability both need it. */
  #logSumExp: number | undefined;

  constructor(
    private readonly row: LogitRow,
    private readonly request: LogitRequest,
    private readonly options: LogitOptions,
  ) {}

  #candidates(): LogitRow {
    const { candidates = Infinity } = this.options;
    return candidates < this.row.length ? this.row.first(candidates) : this.row;
  }

  logSumExp(): number {
    this.#logSumExp ??= this.row.logSumExp(this.request.softmaxTemperature ?? 1, -Infinity);
    return this.#logSumExp;
  }

  best(): ScoredPlace {
    const place = bestPlace(this.row);
    return { place, logit: this.row.at(place) };
  }

  target(): number {
    return this.row.at(this.request.target ?? 0);
  }

  targets(): number[] {
    return this.request.targets?.map((place) => this.row.at(place)) ?? [];
  }

  top(): ScoredPlace[] {
    return this.request.topCount ? this.#candidates().top(this.request.topCount) : [];
  }

  draws(): ScoredPlace[] {
    const { sampling } = this.request;
    const { ids, draws = 1 } = this.options;
    const candidates = this.#candidates();
    const drawn: ScoredPlace[] = [];
    let change = sampling?.change;
    while (sampling) {
      const place = sample(change ? candidates.adjusted(change) : candidates, sampling, ids);
      if (drawn.push({ place, logit: this.row.at(place) }) >= Math.min(draws, candidates.length)) break;
      change ??= NO_CHANGE;
      change = { ...change, banned: [...change.banned, place] };
    }
    return drawn;
  }
}

export function rowByRow(rowOf: (source: TensorRow) => LogitRow): DecodingOps["logits"] {
  return (tensor, requests, options = {}) =>
    requests.map((request, row) => new RowAnswers(rowOf({ tensor, row }), request, options));
}
