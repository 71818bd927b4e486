import type { Contender } from "../contender.js";
import { interleave } from "../interleave.js";
import { Decoder } from "./decoder.js";
import type { Measure } from "./entrants.js";
import type { Bandwidth, Replies } from "./protocol.js";
import { REQUEST_COUNTS, type RequestOf, ROW_COUNTS, type Workload } from "./workload.js";

/** Every innermost list here has one value for each round. */
export interface Race {
  /** In the order of the decoders. */
  readonly replies: Readonly<Record<Measure, Replies["prefill"][][]>>;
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

/** Each request is a round. The memory takes its turns among the decodes that it is compared with. */
export async function race(
  decoders: readonly Decoder[],
  memory: Contender,
  requests: Readonly<Record<Measure, readonly RequestOf<Measure>[]>>,
): Promise<Race> {
  const inTurns = (measure: Measure, entrants: readonly Contender[]): Promise<unknown[][]> =>
    interleave(entrants, requests[measure].length, (one, round) =>
      one instanceof Decoder
        ? one.send(requests[measure][round] as RequestOf<Measure>, one.settings[measure])
        : one.ask({}),
    );
  const [bandwidth, ...decode] = await inTurns("decode", [memory, ...decoders]);
  const prefill = await inTurns("prefill", decoders);
  return { replies: { decode, prefill } as Race["replies"], bandwidth: bandwidth as Bandwidth[] };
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
