import { randomKey, randomUniform } from "@offramp/kernels";
import { describe, expect, test, vi } from "vitest";
import { CLUE, Weights } from "../src/speculation/clues.js";
import { Guesses } from "../src/speculation/guesses.js";
import { Lookup } from "../src/speculation/lookup.js";
import { Echoes, Successors } from "../src/speculation/successors.js";
import { likeliestOf } from "../src/speculation/tallies.js";
import { engineOf, fixedCosts, load, promptOf, run, similarHeads } from "./engine-harness.js";

const KEY = randomKey(1, "drafts");
const guessesAt = (position, more = {}) => new Guesses({ key: KEY, position, temperature: 0, ...more });

/** What some sources make of a text, best first. */
function bestOf(text, sources, draw = {}) {
  const guesses = guessesAt(text.length, draw);
  for (const source of sources) source.offer(text, guesses);
  guesses.weigh(new Weights(false));
  return guesses.best;
}
const idsOf = (guesses) => guesses.map(({ id }) => id);
const lookUp = (text, ...others) => bestOf(text, [new Lookup(text, text.length), ...others]);
const evenly = (...ids) => likeliestOf(ids.map((place) => ({ place, logit: 0 })));

describe("lookup", () => {
  test("offers each continuation, by the length of its match and then by how often it came", () => {
    expect(idsOf(lookUp([1, 2, 3, 9, 2, 4, 8, 8, 1, 2]))).toEqual([3, 4]);
    expect(idsOf(lookUp([2, 3, 10, 2, 3, 11, 2, 4, 12, 13, 14, 2]))).toEqual([3, 4]);
    expect(lookUp([1, 2, 3])).toEqual([]);
  });

  test("carries on after one changed token", () => {
    expect(idsOf(lookUp([1, 2, 3, 4, 5, 6, 1, 2, 3, 99]))).toEqual([5]);
  });

  test("finds a long match behind many short ones", () => {
    const others = Array.from({ length: 50 }, (_, at) => [100 + at, 3, 200 + at]).flat();
    expect(lookUp([1, 2, 3, 4, ...others, 1, 2, 3])[0].id).toBe(4);
  });
});

describe("recycled tokens", () => {
  test("go by the pair before the token, and echoes by position", () => {
    const [successors, echoes] = [new Successors(64), new Echoes()];
    successors.add(1, 5, evenly(10));
    successors.add(2, 5, evenly(20));
    echoes.add(2, evenly(30));
    expect([1, 2].map((before) => idsOf(bestOf([before, 5], [successors])))).toEqual([
      [10, 20],
      [20, 10],
    ]);
    expect([[1, 6], new Array(18).fill(6)].map((text) => idsOf(bestOf(text, [successors, echoes])))).toEqual([
      [30],
      [],
    ]);
  });

  test("are chosen by the request's noise, and within a grammar's mask", () => {
    const successors = new Successors(64);
    successors.add(1, 5, evenly(10, 11, 12));
    for (let position = 2; position < 12; position++) {
      const luckiest = [10, 11, 12].sort((a, b) => randomUniform(KEY, position, b) - randomUniform(KEY, position, a));
      expect(idsOf(bestOf([1, 5], [successors], { position, temperature: 0.7 }))).toEqual(luckiest);
    }
    expect(idsOf(bestOf([1, 5], [successors], { allowed: Int32Array.of(1 << 11) }))).toEqual([11]);
  });

  test("raise the chance of a copy that they agree with, and lower that of another", () => {
    const chanceWith = (id) => {
      const successors = new Successors(64);
      successors.add(1, 2, evenly(id));
      return lookUp([1, 2, 3, 8, 9, 1, 2], successors).find((guess) => guess.id === 3).chance;
    };
    const [{ chance: alone }] = lookUp([1, 2, 3, 8, 9, 1, 2]);
    expect(chanceWith(3)).toBeGreaterThan(alone);
    expect(chanceWith(4)).toBeLessThan(alone);
  });
});

test.each([0.05, 0.7])("a chance comes to be the share of such guesses that are right: %d", (share) => {
  const weights = new Weights(false);
  let guesses = guessesAt(0);
  for (let position = 0; position < 1500; position++) {
    guesses = guessesAt(position);
    guesses.note(7, CLUE.copied);
    guesses.weigh(weights);
    guesses.learn(randomUniform(KEY, position, 0) < share ? 7 : 8);
  }
  expect(Math.abs(guesses.best[0].chance - share)).toBeLessThan(0.06);
});

describe("with no exits", () => {
  const costs = fixedCosts(0.05);
  const request = (more) => [promptOf(0, 8), { maxTokens: 40, temperature: 0.7, ...more }];

  test.each(["native", "reference"])("drafts are the default on %s, and change no output", async (backend) => {
    const engine = engineOf(await load({ backend }), { costs });
    const asked = { shareDrafts: true, topLogprobs: 2, maxTokens: backend === "native" ? 40 : 6 };
    const [full, , again] = ["full", undefined, undefined].map((mode) => run(engine, request({ ...asked, mode }))[0]);
    expect(again.tokens).toEqual(full.tokens);
    expect(again.stats.accepted).toBeGreaterThan(0);
  });

  test("a request learns tokens from those of its own salt if it asks to, and from no others", async () => {
    const loaded = await load();
    const workAfter = (earlier, cacheSalt, shareDrafts = true) => {
      const engine = engineOf(loaded, { costs });
      for (const salt of earlier) run(engine, request({ cacheSalt: salt, shareDrafts }));
      const { passes, drafted } = run(engine, request({ cacheSalt, shareDrafts }))[0].stats;
      return { passes, drafted };
    };
    const alone = workAfter([], "a");
    expect(workAfter(["b", undefined], "a")).toEqual(alone);
    expect(workAfter(["a"], undefined)).toEqual(workAfter([], undefined));
    expect(workAfter(["a"], "a").passes).toBeLessThan(0.8 * alone.passes);
    for (const salt of [undefined, "a"])
      expect(workAfter([salt], salt, false).passes).toBeGreaterThan(0.9 * alone.passes);
  });

  test("fewer are taken where rows are dear, and looking up that does not pay is paused", async () => {
    const loaded = await load();
    const draftedAt = (costs) => run(engineOf(loaded, { costs }), request({ maxTokens: 200 }))[0].stats.drafted;
    expect(draftedAt(costs)).toBeGreaterThan(4 * draftedAt(fixedCosts(0.4)));
    const offers = vi.spyOn(Lookup.prototype, "offer");
    draftedAt({ ...fixedCosts(0.7), lookup: 0.1 });
    expect(offers.mock.calls.length).toBeGreaterThan(5);
    expect((0.1 * offers.mock.calls.length) / 200).toBeLessThan(0.015);
    offers.mockRestore();
  });
});

test("a drafter carries on after tokens that were looked up without it", async () => {
  const layout = { layers: [], head: "norm", tied: true, norm: true, drafter: { layer: 0, attention: true, ffn: 8 } };
  const loaded = await load({}, { layers: 3, tiedEmbeddings: false }, similarHeads, layout);
  const [reads, asks] = ["apply", "logits"].map((name) => vi.spyOn(loaded.model.exits[0], name));
  const engine = engineOf(loaded, { costs: fixedCosts(0.02, { head: 0.08, layers: 0 }) });
  const asked = { maxTokens: 60, temperature: 0.7, shareDrafts: true };
  const idsIn = (more) => run(engine, [[5], { ...asked, ...more }])[0].tokens.map(({ id }) => id);
  idsIn({ maxTokens: 30 });
  for (const spy of [reads, asks]) spy.mockClear();
  expect(idsIn({})).toEqual(idsIn({ mode: "full" }));
  // A sequence's verified tokens take a reading of their own at most once in 16.
  expect(reads.mock.calls.length).toBeGreaterThan(asks.mock.calls.length + 60 / 16);
});
