import { trainTokenizer } from "@offramp/tokenizer";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { listOf } from "../src/examples/list.js";
import {
  BLANK_TOKENS,
  blankInfilling,
  groupedByLength,
  MASK_TOKENS,
  maskedPairs,
  packed,
  withResets,
} from "../src/index.js";
import { blankOut } from "../src/objectives/blanks.js";
import { batchOf } from "../src/objectives/rows.js";
import { tokenizer as plain, SEEDED } from "./helpers.js";

const WORDS = ["the", "cat", "unbelievable", "dogs", "sang", "quietly", ".", "?"];
const END = "<|endoftext|>";

function rowsOf(batch) {
  const length = batch.sequenceLength;
  return Array.from({ length: batch.sequences }, (_, row) => {
    const part = (name, width = 1) =>
      batch[name] && [...batch[name].subarray(width * row * length, width * (row + 1) * length)];
    return {
      inputs: part("inputs"),
      targets: part("targets"),
      first: part("positions"),
      second: part("secondPositions"),
      visible: part("visible", 2),
      swapped: batch.swapped?.[row],
    };
  });
}

/** Windows of words, with sentences and documents that end anywhere. */
const windowsOf = (tokenizer, length) =>
  fc
    .array(fc.oneof({ arbitrary: fc.constantFrom(...WORDS), weight: 30 }, { arbitrary: fc.constant(END), weight: 1 }), {
      minLength: length,
      maxLength: length,
    })
    .map((words) =>
      Int32Array.from(tokenizer.encode(`the cat sang ${words.join(" ")}`).filter((id) => id > 4 || id === 0)).slice(
        0,
        length,
      ),
    );

describe("blank infilling", async () => {
  const tokenizer = await trainTokenizer([WORDS.join(" ")], {
    vocabSize: 290,
    specialTokens: Object.values(BLANK_TOKENS),
  });
  const id = Object.fromEntries(
    Object.entries(BLANK_TOKENS).map(([name, token]) => [name, tokenizer.specialId(token)]),
  );
  const only = (kind) => ({ short: 0, sentence: 0, long: 0, leastLong: 0.25, [kind]: 1 });

  test("[CLS] a b c d e f, with the spans d e and then b", () => {
    const names = "CLS a b c d e f MASK sop eop".split(" ");
    const spelt = (ids) => ids.map((one) => names[one] ?? "-").join(" ");
    const [row] = rowsOf(
      batchOf([
        blankOut(
          [0, 1, 2, 3, 4, 5, 6],
          [
            [4, 6],
            [2, 3],
          ],
          7,
          { open: 8, close: 9 },
        ),
      ]),
    );
    expect(spelt(row.inputs)).toBe("CLS a MASK c MASK f sop d e sop b");
    expect(spelt(row.targets)).toBe("- - - - - - d e eop b eop");
    expect(row.first).toEqual([0, 1, 2, 3, 4, 5, 4, 4, 4, 2, 2]);
    expect(row.second).toEqual([0, 0, 0, 0, 0, 0, 1, 2, 3, 1, 2]);
    expect(row.visible).toEqual([6, 6, 6, 6, 6, 6, 7, 8, 9, 10, 11].flatMap((end) => [0, end]));
  });

  test.each(["short", "sentence", "long"])("the text can be rebuilt from every sample with %s spans", (kind) => {
    const property = fc.constantFrom(8, 17, 64).chain((length) => {
      const objective = blankInfilling(tokenizer, length, only(kind));
      return fc.record({
        length: fc.constant(length),
        objective: fc.constant(objective),
        key: fc.nat(),
        windows: fc.array(windowsOf(tokenizer, objective.window), { minLength: 1, maxLength: 3 }),
      });
    });
    fc.assert(
      fc.property(property, ({ length, objective, key, windows }) => {
        const batch = objective.batchOf(windows, [key]);
        expect(batch).toEqual(objective.batchOf(windows, [key]));
        expect(batch.sequenceLength).toBeLessThanOrEqual(length);
        for (const [at, { inputs, targets, first, second, visible }] of rowsOf(batch).entries()) {
          const spanAt = (mask) =>
            targets.filter((target, row) => target >= 0 && target !== id.close && first[row] === mask);
          const text = inputs
            .slice(0, visible[1])
            .flatMap((token, place) => (token === id[kind] ? spanAt(place) : [token]));
          expect(text.slice(0, 1 + objective.window)).toEqual([id.start, ...windows[at]]);
          expect(text.slice(1 + objective.window).filter((token) => token !== tokenizer.endOfTextId)).toEqual([]);
          const partB = [...targets.keys()].filter((row) => targets[row] >= 0);
          expect(partB[0]).toBe(visible[1]);
          expect(partB.map((row) => inputs[row])).toEqual(
            partB.map((row) => (second[row] === 1 ? id.open : targets[row - 1])),
          );
        }
      }),
      SEEDED,
    );
  });

  test("short spans are about three tokens long, and cover about 15%", () => {
    const objective = blankInfilling(tokenizer, 512, only("short"));
    const { inputs, targets } = objective.batchOf(Array(40).fill(new Int32Array(objective.window).fill(20)), [1]);
    const covered = targets.filter((target) => target === 20).length;
    expect(covered / (40 * objective.window)).toBeCloseTo(0.153, 2);
    expect(covered / inputs.filter((token) => token === id.short).length).toBeCloseTo(3 / (1 - Math.exp(-3)), 0.7);
  });

  test("a tokenizer without its tokens is refused", () => {
    expect(() => blankInfilling(plain, 64, only("short"))).toThrow(/\[gMASK\].*leave out `tokenizer`/);
  });
});

describe("masked pairs", async () => {
  const tokenizer = await trainTokenizer([WORDS.join(" ")], {
    vocabSize: 45,
    kind: "wordpiece",
    specialTokens: Object.values(MASK_TOKENS),
  });
  const [start, separator, mask] = Object.values(MASK_TOKENS).map((token) => tokenizer.specialId(token));
  const objective = maskedPairs(tokenizer, 64);
  const windows = fc.sample(windowsOf(tokenizer, objective.window), { seed: 1, numRuns: 400 });
  const rows = rowsOf(objective.batchOf(windows, [0])).map((row) => ({
    ...row,
    tokens: row.inputs.slice(0, row.visible[1]).map((input, at) => (row.targets[at] >= 0 ? row.targets[at] : input)),
  }));

  test("are two runs of one document, in the order that the label says", () => {
    for (const [at, { tokens, second, swapped }] of rows.entries()) {
      const boundary = tokens.indexOf(separator);
      expect([tokens[0], tokens.at(-1)]).toEqual([start, separator]);
      expect(second.slice(0, tokens.length)).toEqual(tokens.map((_, place) => Number(place > boundary)));
      const pair = [tokens.slice(1, boundary), tokens.slice(boundary + 1, -1)].map((part) => part.join(","));
      const [earlier, later] = swapped ? pair.toReversed() : pair;
      expect(windows[at].join(",").split(/\b0\b/)).toContainEqual(
        expect.stringMatching(`\\b${earlier},(.*,)?${later}\\b`),
      );
    }
    expect(rows.filter(({ swapped }) => swapped).length / rows.length).toBeCloseTo(0.5, 1);
  });

  test("are scored on pieces that cover every document", () => {
    for (const window of windows.slice(0, 50)) {
      const pieces = objective.piecesOf(window);
      const lone = window.filter((id, at) => id !== 0 && !window[at - 1] && !window[at + 1]).length;
      expect(pieces.flatMap((piece) => [...piece]).length).toBe(window.filter((id) => id !== 0).length - lone);
      expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThanOrEqual(61);
    }
  });

  test("choose whole words, 15% at most, and show 80% of them as masks and 10% as they are", () => {
    const seen = { mask: 0, same: 0, other: 0, pieces: 0 };
    for (const { inputs, targets, tokens } of rows) {
      expect(targets.filter((target) => target >= 0).length).toBeLessThanOrEqual(
        Math.max(1, Math.round(0.15 * tokens.length)),
      );
      for (const [at, token] of tokens.entries()) {
        if (token === start || token === separator) expect(targets[at]).toBe(-1);
        else if (!tokenizer.startsWord(token) && ![start, separator].includes(tokens[at - 1])) {
          expect(targets[at] >= 0).toBe(targets[at - 1] >= 0);
          seen.pieces += Number(targets[at] >= 0);
        }
        if (targets[at] >= 0) seen[inputs[at] === mask ? "mask" : inputs[at] === token ? "same" : "other"]++;
      }
    }
    const chosen = seen.mask + seen.same + seen.other;
    expect(seen.pieces).toBeGreaterThan(100);
    expect([seen.mask / chosen, seen.same / chosen]).toEqual([expect.closeTo(0.8, 1.4), expect.closeTo(0.1, 1.4)]);
  });
});

test("resets start each document afresh", () => {
  const batch = {
    inputs: Int32Array.of(5, 0, 6, 7, 8, 9, 0, 0),
    targets: new Int32Array(8),
    sequences: 2,
    sequenceLength: 4,
  };
  const [one, two] = rowsOf(withResets(batch, 0, { attention: true, positions: true }));
  expect([one.first, two.first]).toEqual([
    [0, 1, 0, 1],
    [0, 1, 2, 0],
  ]);
  expect(one.visible).toEqual([0, 1, 0, 2, 2, 3, 2, 4]);
  expect(withResets(batch, 0, { attention: true, positions: false }).positions).toBeUndefined();
});

describe("examples", () => {
  test("an epoch takes each once, packed or grouped, and grouping saves padding", () => {
    const lengths = fc.sample(fc.integer({ min: 2, max: 60 }), { seed: 1, numRuns: 200, unbiased: true });
    const examples = listOf(Uint32Array.from(lengths), (at) => ({
      tokens: new Int32Array(lengths[at]).fill(at),
      isReply: new Uint8Array(lengths[at]).fill(1, lengths[at] - 1),
    }));
    for (const source of [groupedByLength(examples, 4, 1), packed(examples, 64, 1)]) {
      const epochs = [0, 1].map((epoch) =>
        source.batch(epoch * source.samplesPerEpoch, source.samplesPerEpoch).targets.filter((id) => id >= 0),
      );
      expect(epochs[1]).not.toEqual(epochs[0]);
      for (const epoch of epochs) expect([...epoch.sort()]).toEqual([...lengths.keys()]);
      const rows = Array.from(
        { length: Math.ceil(source.samplesPerEpoch / 4) },
        (_, step) => source.batch(4 * step, 4).inputs.length,
      );
      expect(
        rows.reduce((sum, count) => sum + count) / lengths.reduce((sum, length) => sum + length - 1, 0),
      ).toBeLessThan(1.15);
    }
    expect(groupedByLength(examples, 4, 1).batch(0, 1).sequenceLength).toBe(Math.max(...lengths) - 1);
  });
});
