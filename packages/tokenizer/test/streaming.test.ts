import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { trainTokenizer } from "../src/index.js";
import { createDocumentEncoder } from "../src/pipeline/document-encoder.js";
import { load, OTHER_KINDS, PROSE, SEEDED, SENTENCE_PIECE } from "./helpers.js";

const byteLevel = () => trainTokenizer(PROSE, { vocabSize: 500 });
const EVERY_KIND = [
  ["byte-level BPE", byteLevel],
  ...["unigram", "fallback-bpe"].map((kind) => [
    `trained ${kind}`,
    () => trainTokenizer(PROSE, { vocabSize: 500, kind }),
  ]),
  ...Object.entries(OTHER_KINDS).map(([name, definition]) => [name, () => load(definition)]),
];
const LOSSLESS = EVERY_KIND.slice(0, 4);

function chunks(tokenizer, ids, prompt) {
  const decoder = tokenizer.streamDecoder(prompt);
  return [...ids.map((id) => decoder.push(id)), decoder.flush()];
}

describe("decoding", () => {
  test("byte pieces are joined into characters", async () => {
    const tokenizer = await load(SENTENCE_PIECE);
    const euro = ["<0xE2>", "<0x82>", "<0xAC>"].map((piece) => SENTENCE_PIECE.model.vocab[piece]);
    expect(tokenizer.decode(euro)).toBe("€");
    expect(tokenizer.encodeDocument("€").slice(1)).toEqual(euro);
  });

  test.each(LOSSLESS)("%s holds back a character until it is whole", async (_, create) => {
    const tokenizer = await create();
    const ids = tokenizer.encodeDocument("\u{10ffff}").slice(-4);
    expect(chunks(tokenizer, ids)).toEqual(["", "", "", "\u{10ffff}", ""]);
    expect(chunks(tokenizer, ids.slice(0, 3))).toEqual(["", "", "", "\ufffd"]);
    expect(tokenizer.decode(Int32Array.from(ids.slice(0, 3)))).toBe("\ufffd");
    expect(chunks(tokenizer, ids.slice(2), ids.slice(0, 2))).toEqual(["", "\u{10ffff}", ""]);
  });

  test.each(["byte-bpe", "unigram", "fallback-bpe"])("%s streams an emoji, whole or cut short", async (kind) => {
    const tokenizer = await trainTokenizer(["a"], { vocabSize: 300, kind });
    const ids = tokenizer.encode("a😀");
    expect(chunks(tokenizer, ids)).toEqual(["a", "", "", "", "😀", ""]);
    expect(chunks(tokenizer, ids.slice(0, -1)).join("")).toBe(tokenizer.decode(ids.slice(0, -1)));
  });

  test.each(LOSSLESS)("%s says when it is inside a character", async (_, create) => {
    const tokenizer = await create();
    const ids = tokenizer.encodeDocument("\u{10ffff}").slice(-4);
    const pendingAfter = (prompt) => tokenizer.streamDecoder(prompt).pending;
    expect([0, 1, 2, 3, 4].map((count) => pendingAfter(ids.slice(0, count)))).toEqual([false, true, true, true, false]);
    expect([ids.slice(1, 2), [ids[0], tokenizer.endOfTextId]].map(pendingAfter)).toEqual([false, false]);
    const decoder = tokenizer.streamDecoder(ids.slice(0, 2));
    decoder.flush();
    expect(decoder.pending).toBe(false);
  });

  test("the prompt keeps a reply's leading space", async () => {
    const tokenizer = await load(SENTENCE_PIECE);
    const reply = tokenizer.encodeDocument("the");
    expect(chunks(tokenizer, reply).join("")).toBe("the");
    expect(chunks(tokenizer, reply, tokenizer.encode("a")).join("")).toBe(" the");
  });

  test.each(EVERY_KIND)("%s: the chunks of any ids complete the prompt's text", async (_, create) => {
    const tokenizer = await create();
    const prompt = tokenizer.encode("the a");
    fc.assert(
      fc.property(fc.array(fc.nat(tokenizer.vocabSize + 2)), (ids) => {
        expect(tokenizer.decode(prompt) + chunks(tokenizer, ids, prompt).join("")).toBe(
          tokenizer.decode([...prompt, ...ids]),
        );
      }),
      SEEDED,
    );
  });

  test("an id with no token gives no text", async () => {
    const tokenizer = await byteLevel();
    expect(tokenizer.decode([])).toBe("");
    expect(tokenizer.decode([9999, ...tokenizer.encode("a")])).toBe("a");
  });

  test.each(LOSSLESS)("%s: the tokens' byte lengths add up to the text's", async (_, create) => {
    const tokenizer = await create();
    const ids = tokenizer.encodeDocument("a the € 日本").slice(1);
    expect(ids.reduce((sum, id) => sum + tokenizer.byteLength(id), 0)).toBe(Buffer.byteLength(" the € 日本"));
  });
});

describe("encoding a document in parts", () => {
  function expectSameIds(tokenizer, text) {
    const encoder = tokenizer.documentEncoder();
    const pushed = [];
    for (let at = 0; at < text.length; at += 9973) pushed.push(...encoder.push(text.slice(at, at + 9973)));
    expect(pushed.length).toBeGreaterThan(0);
    expect(pushed.concat(encoder.flush()).join()).toBe(tokenizer.encodeDocument(text).join());
    expect([...encoder.push("the a"), ...encoder.flush()]).toEqual(tokenizer.encodeDocument("the a"));
  }

  test.each(EVERY_KIND)("%s gives the ids of the whole", async (_, create) => {
    expectSameIds(await create(), PROSE.join("").repeat(6));
  });

  test.each(["a", "abc", " ", "😀", "日本"])("so does one unbroken run of %j", async (unit) => {
    const text = `x. ${unit.repeat(70_001 / unit.length)}y`;
    for (const kind of ALL_CASES || unit === "abc" ? ["byte-bpe", "unigram"] : ["byte-bpe"]) {
      expectSameIds(await trainTokenizer([text], { vocabSize: 280, kind }), text);
    }
  });

  test("text that cannot be cut anywhere is refused before it fills the memory", () => {
    const encoder = createDocumentEncoder((text) => [text.length]);
    expect(() => encoder.push("a".repeat(3_000_000))).toThrow(/no place where this tokenizer can cut it/);
  });
});
