import fc from "fast-check";
import { expect, test } from "vitest";
import { Reply } from "../src/reply.js";
import { byteTokenizer } from "./byte-model.js";

/** What each push gives, and then what finishing does. */
function replay(ids, decoder, stops) {
  const reply = new Reply(decoder, stops);
  const steps = [];
  for (const id of ids) if (!reply.stopped) steps.push(reply.push({ id }));
  return { steps: [...steps, reply.finish()].map((tokens) => tokens.map(({ text }) => text)), stopped: reply.stopped };
}

const ofPieces = (pieces, stops) => replay(pieces.keys(), { push: (id) => pieces[id], flush: () => "" }, stops);

test("the start of a stop string is held back until it is settled", () => {
  expect(ofPieces(["aE", "N", "Db"], ["END"])).toEqual({ steps: [[], [], ["a", "", ""], []], stopped: true });
  expect(ofPieces(["aE", "N"], ["END"])).toEqual({ steps: [[], [], ["aE", "N"]], stopped: false });
  expect(ofPieces(["x", "E", "y"], ["END"]).steps).toEqual([["x"], [], ["E", "y"], []]);
});

test("the text ends before the first stop string, wherever the tokens split it", () => {
  const word = fc.string({ unit: fc.constantFrom("a", "b", "c"), minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(fc.array(word), fc.array(word, { maxLength: 3 }), (pieces, stops) => {
      const prefixes = pieces.map((_, at) => pieces.slice(0, at + 1).join(""));
      const text = prefixes.find((prefix) => stops.some((stop) => prefix.includes(stop))) ?? pieces.join("");
      const end = Math.min(...stops.map((stop) => text.indexOf(stop)).filter((at) => at >= 0));
      const { steps, stopped } = ofPieces(pieces, stops);
      expect([steps.flat().join(""), stopped]).toEqual([text.slice(0, end), end < Infinity]);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a character comes whole with its last token, and one that is cut short shows as in a whole decoding", () => {
  const ids = byteTokenizer.encode("a🙂");
  expect(replay(ids, byteTokenizer.streamDecoder(), []).steps.flat()).toEqual(["a", "", "", "", "🙂"]);
  expect(replay(ids.slice(0, 3), byteTokenizer.streamDecoder(), []).steps.flat()).toEqual(["a", "", "\ufffd"]);
});
