import type { Contender } from "../contender.js";
import { interleave } from "../interleave.js";
import { Decoder } from "./decoder.js";
import type { Entrant, Measure } from "./entrants.js";
import type { Bandwidth, Ready, Replies, Settings } from "./protocol.js";
import { REQUEST_COUNTS, type RequestOf, ROW_COUNTS, type Workload } from "./workload.js";

/** Every innermost list here has one value for each round. */
export interface Timing {
  readonly entrant: Entrant;
  readonly ready: Ready;
  readonly settings: Readonly<Record<Measure, Settings>>;
  readonly seconds: Readonly<Record<Measure, number[]>>;
}

export interface Race {
  readonly timings: readonly Timing[];
  readonly bandwidth: readonly Bandwidth[];
}

export interface Scaling {
  /** In the order of `ROW_COUNTS`. */
  readonly rowSeconds: readonly number[][];
  /** In the order of `REQUEST_COUNTS`. */
  readonly requests: readonly Replies["requests"][][];
  readonly callShares: readonly number[];
}

/** Runs one more round first and drops it, so that no contender is timed while cold. */
async function warmRounds<Item, Result>(
  entrants: readonly Item[],
  rounds: number,
  takeTurn: (entrant: Item, round: number) => Promise<Result>,
): Promise<Result[][]> {
  return (await interleave(entrants, rounds + 1, takeTurn)).map((results) => results.slice(1));
}

/** Times every contender on the same prompts. The memory takes its turns among the decodes that it is compared with. */
export async function race(
  decoders: readonly Decoder[],
  memory: Contender,
  workload: Workload,
  rounds: number,
): Promise<Race> {
  const inTurns = (measure: Measure, entrants: readonly Contender[]): Promise<unknown[][]> => {
    const requests = Array.from({ length: rounds + 1 }, () => workload[measure]());
    return warmRounds(entrants, rounds, (one, round) =>
      one instanceof Decoder ? one.send(requests[round] as RequestOf<Measure>, one.settings[measure]) : one.ask({}),
    );
  };
  const [bandwidth, ...decode] = await inTurns("decode", [memory, ...decoders]);
  const prefill = await inTurns("prefill", decoders);
  const secondsOf = (replies: unknown): number[] => (replies as Replies[Measure][]).map(({ seconds }) => seconds);
  const timings = decoders.map(async ({ entrant, ready, settings }, index) => {
    const seconds = { decode: secondsOf(decode[index]), prefill: secondsOf(prefill[index]) };
    return { entrant, ready: await ready, settings, seconds };
  });
  return { timings: await Promise.all(timings), bandwidth: bandwidth as Bandwidth[] };
}

/** Compares ours with itself, on more rows and more requests. */
export async function measureScaling(ours: Decoder, workload: Workload, rounds: number): Promise<Scaling> {
  const rows = await warmRounds(ROW_COUNTS, rounds, (count) => ours.send(workload.rows(count)));
  const requests = await warmRounds(REQUEST_COUNTS, rounds, (count) => ours.send(workload.requests(count)));
  const [calls = []] = await warmRounds([ours], rounds, () => ours.send(workload.calls()));
  return {
    rowSeconds: rows.map((replies) => replies.map(({ seconds }) => seconds)),
    requests,
    callShares: calls.map(({ share }) => share),
  };
}
