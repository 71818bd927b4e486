import { constants } from "node:buffer";
import { mkdirSync, symlinkSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { readDocuments } from "../src/records/documents.js";
import { expectRefusal, filesOf, jsonLines, read, tokensOf, zstdOf } from "./helpers.js";

const TEXT = "the café 😀\n\nand the <|endoftext|> dog\n";
const RECORDS = ["the café 😀", "two\nlines\u2028", " "];

const documentsIn = (path, format) => readDocuments({ path, realPath: path, format, field: "text" }, {});

const STORED_FORMS = {
  clean: (text) => text,
  "with a byte order mark": (text) => `\ufeff${text}`,
  "with CRLF": (text) => text.replaceAll("\n", "\r\n"),
  "with CR": (text) => text.replaceAll("\n", "\r"),
  "in UTF-16LE": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  "in UTF-16BE": (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  "gzipped, though not named so": (text) => gzipSync(text),
  "in zstd, though not named so": (text) => zstdOf(text),
  "in two zstd frames": (text) => Buffer.concat([zstdOf(text.slice(0, 3)), zstdOf(text.slice(3))]),
  "gzipped in two members": (text) => Buffer.concat([gzipSync(text.slice(0, 3)), gzipSync(text.slice(3))]),
};

describe.each(Object.entries(STORED_FORMS))("a file %s", (_, store) => {
  test("of plain text is one document", async () => {
    const ids = tokensOf(TEXT);
    expect(await read(filesOf({ "a.txt": store(TEXT) })("a.txt"), { specialTokens: "text" })).toEqual({
      ids,
      documents: 1,
      tokens: ids.length,
      skipped: 0,
      bytes: Buffer.byteLength(TEXT),
    });
  });

  test("of JSON Lines has a document a record", async () => {
    const at = filesOf({ "a.jsonl": store(jsonLines(...RECORDS)) });
    expect(await read(at("a.jsonl"))).toMatchObject({ ids: tokensOf(...RECORDS), documents: 3 });
  });

  test("is cut into the same pieces, wherever chunks end", async () => {
    const text = "é😀 ab\n".repeat(40_000);
    const pieces = [];
    for await (const some of documentsIn(filesOf({ a: store(text) })("a"), "text")) {
      pieces.push(...some.map((piece) => piece.text));
    }
    expect(pieces.join("") === text).toBe(true);
    expect(pieces.map(({ length }) => length)).toEqual([65_530, 65_534, 65_534, 65_534, 17_868]);
  });
});

describe("JSON Lines", () => {
  test.each(["A.JSONL", "a.ndjson", "a.json", "A.JSONL.GZ", "a.txt", "a"])("is recognised in %s", async (name) => {
    expect((await read(filesOf({ [name]: jsonLines(...RECORDS) })(name))).ids).toEqual(tokensOf(...RECORDS));
  });

  test("counts empty records, but not blank lines", async () => {
    const content = `\n${jsonLines("a", "", null)} \t\n\n\ufeff${jsonLines("b").trim()}`;
    const dataset = await read(filesOf({ "a.jsonl": content })("a.jsonl"));
    expect(dataset).toMatchObject({ ids: tokensOf("a", "b"), documents: 2, skipped: 2, bytes: 2 });
  });

  test("takes the text from another field", async () => {
    const at = filesOf({ "a.jsonl": '{"text": "no", "body": "the dog"}' });
    expect((await read(at("a.jsonl"), { textField: "body" })).ids).toEqual(tokensOf("the dog"));
  });

  test.each([
    ['{"text": "cut', /not valid JSON/],
    ['{"id": 1, "body": "x"}', /no field "text"\. Its fields are "id", "body"\..*`textField`/],
    ['{"text": 7}', /"text" is a number, not a string/],
    ['{"text": ["a"]}', /"text" is a list/],
    ['"text"', /this is a string/],
    ["null", /this is null/],
    ['[{"text": "a"}]', /this is a list/],
    ["{", /spans several lines/],
    [String.raw`{"text": "\ud83d"}`, /half of a character/],
  ])("stops at the record %s", async (record, message) => {
    const reading = read(filesOf({ "a.jsonl": `${jsonLines("a")}\n${record}\n` })("a.jsonl"));
    await expectRefusal(reading, message);
    await expectRefusal(reading, /a\.jsonl, line 3: /);
  });

  test("an oversized line stops with its number", async () => {
    const megabyte = gzipSync("x".repeat(2 ** 20));
    const content = Buffer.concat([gzipSync(jsonLines("a")), ...Array(600).fill(megabyte)]);
    await expectRefusal(read(filesOf({ "a.jsonl.gz": content })("a.jsonl.gz")), /line 2: the line has over/);
  });

  test(`more text than ${ALL_CASES ? "a string can hold" : "the heap may grow by"} streams through in flat memory`, async () => {
    const megabytes = ALL_CASES ? 520 : 240;
    const megabyte = gzipSync(jsonLines("x".repeat(8180)).repeat(128));
    const path = filesOf({ "a.jsonl.gz": Buffer.concat(Array(megabytes).fill(megabyte)) })("a.jsonl.gz");
    let records = 0;
    let mostHeap = 0;
    const before = process.memoryUsage().heapUsed;
    for await (const pieces of documentsIn(path, "json-lines")) {
      records += pieces.length;
      if (records % 256 === 0) mostHeap = Math.max(mostHeap, process.memoryUsage().heapUsed);
    }
    expect(records).toBe(megabytes * 128);
    expect(records * 8180).toBeGreaterThan(ALL_CASES ? constants.MAX_STRING_LENGTH : 200 * 2 ** 20);
    expect(mostHeap).toBeGreaterThan(0);
    expect(mostHeap - before).toBeLessThan(200 * 2 ** 20);
  });
});

test("long documents give the tokens of their whole text", async () => {
  const text = "the cat  and 😀 the\n\n dog's café ".repeat(5000);
  const dataset = await read(filesOf({ "a.txt": text, "b.jsonl": jsonLines(text, "a") })());
  expect(dataset.ids.join()).toBe(tokensOf(text, text, "a").join());
  expect(dataset).toMatchObject({ documents: 3, bytes: 2 * Buffer.byteLength(text) + 1 });
});

describe("a folder", () => {
  test("is read depth first in code point order, counting what it leaves out", async () => {
    const at = filesOf({
      "b.txt": "5",
      "a/z.md": "3",
      "a.jsonl": jsonLines("4"),
      "a/B/x": "2",
      "Z.txt": "1",
      "e\u0301.txt": "7",
      "f.txt": "6",
      "empty.txt": "",
      ".git/index": "\0",
      "Thumbs.db": "\0",
    });
    expect(await read(at())).toMatchObject({ ids: tokensOf(..."1234567"), skipped: 3 });
  });

  test("with no files, or only empty ones, is refused", async () => {
    const at = filesOf({ "blank/a.txt": "\n" });
    mkdirSync(at("bare"));
    await expectRefusal(read(at("bare")), /bare is empty/);
    await expectRefusal(read(at("blank")), /Every file in .*blank is empty/);
  });

  test("that links to itself is refused", async () => {
    const at = filesOf({ "data/a.txt": "a" });
    symlinkSync(at("data"), at("data/loop"), "junction");
    await expectRefusal(read(at("data")), /loop links back/);
  });

  test("with a bad last file stops before any work", async () => {
    const progress = [];
    const at = filesOf({ "a.txt": "a", "z.png": "\x89PNG\0" });
    await expectRefusal(read(at(), { onProgress: (event) => progress.push(event) }), /z\.png is a binary file/);
    expect(progress).toEqual([]);
  });
});

describe("a bad file names its cause", () => {
  const latin1 = (text) => Buffer.from(text, "latin1");

  test.each([
    ["empty.txt", "", /empty\.txt is empty/],
    ["blank.txt", "\ufeff \r\n", /blank\.txt is empty/],
    ["empty.gz", gzipSync(""), /empty\.gz is empty/],
    ["empty.jsonl", jsonLines("", ""), /empty\.jsonl is empty/],
    ["weights.bin", latin1("\x80\xff\0\x01"), /weights\.bin is a binary file/],
    ["late-zero.txt", `${"a ".repeat(100_000)}\0`, /line 1: .*holds a zero byte/],
    ["unmarked.txt", Buffer.from("text", "utf16le"), /UTF-16 with no byte order mark/],
    ["odd.txt", latin1("\xff\xfea\0b"), /not valid UTF-16/],
    ["wide.txt", latin1("\xff\xfe\0\0a\0\0\0"), /UTF-32/],
    ["latin.txt", latin1("a\ncaf\xe9 b\nc\n"), /latin\.txt, line 2: .*not valid UTF-8/],
    ["late.txt", Buffer.concat([Buffer.from("€a\n".repeat(60_000)), latin1("\xe9\n\n")]), /line 60001: .*UTF-8/],
    ["cut.txt", latin1("a\n\xe2\x82"), /line 2: .*not valid UTF-8/],
    ["cut.gz", gzipSync(TEXT).subarray(0, -5), /cut\.gz is a damaged or cut-off gzip/],
    ["header.csv", "id,text\n", /header\.csv is empty/],
    ["none.json", "[]", /none\.json is empty/],
    ["alone.idx", "MMIDIDX\0\0", /no tokens beside it.*PREFIX\.bin/],
    ["part-0", "PAR1\x15\x04", /cut-off Parquet/],
    ["page.parquet", "<html>", /does not begin as a Parquet file/],
    ["a.jsonl", latin1("\x28\xb5\x2f\xfd"), /cut-off zstd/],
    ["archive.gz", gzipSync(`${"a".padEnd(257, "\0")}ustar`), /tar archive/],
    ["pointer.txt", "version https://git-lfs.github.com/spec/v1\n", /git lfs pull/],
  ])("%s", async (name, content, message) => {
    await expectRefusal(read(filesOf({ [name]: content })(name)), message);
  });

  test("a path that is not there", async () => {
    const at = filesOf();
    await expectRefusal(read(at("absent.txt")), /absent\.txt does not exist/);
    await expectRefusal(read(at("*.txt")), /No file matches .*\*\.txt/);
    await expectRefusal(read("", { paths: [] }), /`data`/);
  });
});
