import type { Parameter } from "@offramp/transformer";
import { type Cost, costOf, type Rates } from "./cost.js";

/** Compares the time that steps take with their estimates, to tell how many tokens the rest can afford. */
export class Pace {
  readonly #spent: Record<keyof Cost, number> = { fixed: 0, perToken: 0 };
  readonly #expected: Record<keyof Cost, number> = { fixed: 0, perToken: 0 };

  constructor(private readonly rates: Rates) {}

  async time<Result>(kind: keyof Cost, work: () => Promise<Result>): Promise<Result> {
    const start = performance.now();
    const result = await work();
    this.#spent[kind] += (performance.now() - start) / 1000;
    return result;
  }

  finished(matrices: readonly Parameter[], tokens: number): void {
    const { fixed, perToken } = costOf(this.rates, matrices);
    this.#expected.fixed += fixed;
    this.#expected.perToken += perToken * tokens;
  }

  tokensFor(matrices: readonly Parameter[], seconds: number): number {
    // The first seconds count for little, since tokens that are dropped cannot come back.
    const settling = 0.02 * Math.max(0, Math.min(seconds, 3600)) + 1e-3;
    const slowness = (kind: keyof Cost): number => (this.#spent[kind] + settling) / (this.#expected[kind] + settling);
    const { fixed, perToken } = costOf(this.rates, matrices);
    return (seconds - fixed * slowness("fixed")) / (perToken * slowness("perToken"));
  }
}
