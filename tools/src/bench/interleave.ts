import { setTimeout as sleep } from "node:timers/promises";

/** Thread pools spin for some milliseconds after their last job, which the next turn should not pay for. */
const SETTLING_MS = 50;

/**
 * Gives every entrant one turn in each round, and rotates who goes first, so that a change in the machine's speed
 * falls on all of them. Returns each entrant's results, by round.
 */
export async function interleave<Entrant, Result>(
  entrants: readonly Entrant[],
  rounds: number,
  takeTurn: (entrant: Entrant, round: number) => Promise<Result>,
): Promise<Result[][]> {
  const results: Result[][] = entrants.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (let place = 0; place < entrants.length; place++) {
      const index = (round + place) % entrants.length;
      await sleep(SETTLING_MS);
      results[index]?.push(await takeTurn(entrants[index] as Entrant, round));
    }
  }
  return results;
}
