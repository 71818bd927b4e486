import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { parquetWriteBuffer } from "hyparquet-writer";
import { describe, expect, test } from "vitest";
import { readJsonValues } from "../src/records/json.js";
import { readFile as readExamples } from "./example-helpers.js";
import { expectRefusal, filesOf, jsonLines, read, recordsIn, SEEDED, tokenizer, tokensOf, zstdOf } from "./helpers.js";

const TEXTS = ['the "café", 😀; a\tb', "two\n\nlines }]\\", "NULL", "007", "text", "<|endoftext|>", " =1+1 "];
const RECORDS = TEXTS.map((text, id) => ({ id, text }));

const quoted = (cell) => (/[",;\t\n|]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
const tableOf = (delimiter, header = ["id", "text"], rowEnd = "\n") =>
  [header, ...TEXTS.map((text, id) => [`${id}`, quoted(text)])].map((row) => row.join(delimiter) + rowEnd).join("");
const parquetOf = (columns, options) =>
  Buffer.from(
    parquetWriteBuffer({ columnData: Object.entries(columns).map(([name, data]) => ({ name, data })), ...options }),
  );
const PARQUET = parquetOf({ id: TEXTS.map((_, id) => BigInt(id)), text: TEXTS }, { rowGroupSize: 3 });

const readFile = (name, content, options) => read(filesOf({ [name]: content })(name), options);
async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

describe("the same tokens come from", () => {
  const FILES = {
    "a.json": JSON.stringify(RECORDS),
    "indented.json": JSON.stringify(RECORDS, null, 2),
    "strings.json": JSON.stringify(TEXTS),
    "objects.json": RECORDS.map((record) => JSON.stringify(record, null, 2)).join("\n"),
    "upper.jsonl": TEXTS.map((TEXT) => JSON.stringify({ TEXT })).join("\n"),
    "a.csv": tableOf(","),
    "a.tsv": tableOf("\t"),
    "semicolons.CSV": tableOf(";"),
    "bars.csv": tableOf("|"),
    "one-column.csv": `Notes\ntext\n${TEXTS.map(quoted).join("\n")}`,
    "case.csv": tableOf(",", ["ID", " Text "]),
    "index.csv": tableOf(",", ["", "text"]),
    "title.csv": `My export\n\n${tableOf(",")}`,
    "padded-title.csv": `My export;\n;\n${tableOf(";")}`,
    "wide-title.csv": `Exported, 2024\n\n${tableOf(",")}`,
    "sep.csv": `sep=;\n${tableOf(";")}`,
    "blank-rows.csv": tableOf(",", undefined, "\n\n,\n"),
    "trailing.csv": tableOf(",", undefined, ",\n"),
    "windows.csv": `\ufeff${tableOf(",").replaceAll("\n", "\r\n")}`,
    "utf-16.tsv": Buffer.from(`\ufeff${tableOf("\t")}`, "utf16le"),
    "a.csv.gz": gzipSync(tableOf(",")),
    "a.json.zst": zstdOf(JSON.stringify(RECORDS)),
    "a.parquet": PARQUET,
    "a.parquet.zst": zstdOf(PARQUET),
    "unnamed-parquet": PARQUET,
    "unnamed-table": tableOf(","),
    "unnamed-array": JSON.stringify(RECORDS, null, 2),
  };
  test.each(Object.keys(FILES))("%s", async (name) => {
    expect(await readFile(name, FILES[name])).toMatchObject({ ids: tokensOf(...TEXTS), skipped: 0 });
  });
});

test.each([
  ["a.md", '{"text": "an example"}\nof a record'],
  ["a.txt", "id,text\n1,two"],
  ["a.txt", '[\n{"text": "a"}]'],
  ["a", "PAR1\nis a word, text is another"],
])("%s is one document, though it spells %j", async (name, text) => {
  expect((await readFile(name, text)).ids).toEqual(tokensOf(text));
});

test("quotes inside a cell, and commas in a table of one column, are data", async () => {
  expect((await readFile("a.tsv", 'id\ttext\n1\t5" wide\n2\t"No," he said')).ids).toEqual(
    tokensOf('5" wide', '"No," he said'),
  );
  expect(await readFile("a.csv", 'text\none, two\n""\nthree, four')).toMatchObject({
    ids: tokensOf("one, two", "three, four"),
    skipped: 1,
  });
});

test("the items of a JSON array do not depend on where chunks end", async () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\{}[],\n a') });
  const records = fc.array(fc.record({ text, list: fc.array(text) }, { noNullPrototype: true }));
  await fc.assert(
    fc.asyncProperty(records, fc.integer({ min: 1, max: 9 }), async (expected, length) => {
      const chunks = JSON.stringify(expected, null, 1).match(new RegExp(`.{1,${length}}`, "gs"));
      const entries = (await collect(readJsonValues(chunks, "a.json"))).flat();
      expect(entries.map(({ fields }) => fields)).toEqual(expected);
    }),
    SEEDED,
  );
});

describe("zstd", () => {
  /** Fifty lines, as the zstd command packs them, with a checksum. */
  const PACKED = Buffer.from("KLUv/QRY3QAAoHRoZSBjYXQgYW5kIHRoZSBkb2cKAQCiXzWZwhBITA==", "base64");

  test("is unpacked, after a skippable frame too", async () => {
    const content = Buffer.concat([Buffer.from("502a4d180100000000", "hex"), PACKED]);
    expect((await readFile("a.zst", content)).ids).toEqual(tokensOf("the cat and the dog\n".repeat(50)));
  });

  test("is refused wherever it is cut off, and if a byte has changed", async () => {
    for (let length = 4; length < PACKED.length; length++) {
      await expectRefusal(readFile("a.zst", PACKED.subarray(0, length)), /a\.zst is a damaged or cut-off zstd/);
    }
    const changed = Buffer.from(PACKED.toString("latin1").replace("cat", "bat"), "latin1");
    await expectRefusal(readFile("a.zst", changed), /damaged or cut-off zstd/);
    await expectRefusal(readFile("a.zst", zstdOf("a ".repeat(100_000)).subarray(0, 100_009)), /cut-off zstd/);
  });
});

describe("the text field", () => {
  test.each([
    ["a.jsonl", '{"title": "A title", "Content": "the dog"}', "Content"],
    ["a.csv", "id,review,stars,lang\n1,the dog,5,en", "review"],
    ["a.parquet", parquetOf({ label: [1], sentence: ["the dog"] }), "sentence"],
  ])("of %s is found, and the user is told", async (name, content, field) => {
    const notices = [];
    expect((await readFile(name, content, { onNotice: (notice) => notices.push(notice) })).ids).toEqual(
      tokensOf("the dog"),
    );
    expect(notices).toEqual([
      expect.stringContaining(`taken from the field "${field}"`),
      expect.stringMatching(/metadata/),
    ]);
  });

  test.each([
    ["a.csv", "question,answer\nwho is it,it is the dog of the house", /"question", "answer"/],
    ["a.jsonl", '{"id": "a b", "messages": [{"content": "the dog"}]}', /"id", "messages"/],
    ["headless.csv", "1,the cat\n2,the dog", /"1", "the cat".*needs a header/],
    ["a.parquet", parquetOf({ a: ["the cat"], b: ["the dog"] }), /row 1: .*"a", "b"/],
  ])("of %s is asked for, even when bad records are skipped", async (name, content, fields) => {
    const reading = readFile(name, content, { skipBadRecords: true });
    await expectRefusal(reading, fields);
    await expectRefusal(reading, /`textField`/);
  });

  test("is named in any letter case, which also makes a table of a .txt file", async () => {
    const content = "Question\tAnswer\nthe cat\tthe dog";
    expect((await readFile("a.txt", content, { textField: "answer" })).ids).toEqual(tokensOf("the dog"));
    await expectRefusal(readFile("a.tsv", content, { textField: "reply" }), /no field "reply".*"Question", "Answer"/);
  });
});

describe("a bad record", () => {
  test.each([
    ["a.jsonl", '{"text": "a"}\n\n{"text": \n{"text": "b"}', /line 3: this is not valid JSON/],
    ["a.json", '[{"text": "a"},\n\n {"text": x},\n{"text": "b"}]', /line 3: this item is not valid JSON/],
    ["a.json", '[\n{"text": "a"},\n{\n"text": 7\n},{"text": "b"}]', /line 3: the field "text" is a number/],
    ["a.csv", 'id,text\n"1\n1",a\n2,one, two\n3,b', /line 4: the row has 3 cells and the header 2/],
    ["a.csv", "id,text\n1,a\n2\n3,b", /line 3: the row has 1 cell and/],
    ["a.csv", "id,text\n1,a\nid,text\n3,b", /line 3: the row repeats the header/],
    [
      "a.parquet",
      parquetOf({ text: [[97], [255], [98]].map((bytes) => Uint8Array.from(bytes)) }),
      /row 2: .*not UTF-8/,
    ],
  ])("in %s stops the job, or is skipped and counted", async (name, content, message) => {
    const at = filesOf({ [name]: content });
    const notices = [];
    const skipping = { skipBadRecords: true, cacheDir: at("cache"), onNotice: (notice) => notices.push(notice) };
    for (const _ of ["built", "cached"]) {
      expect(await read(at(name), skipping)).toMatchObject({ ids: tokensOf("a", "b"), skipped: 1 });
    }
    expect(notices.filter((notice) => !notice.includes("metadata"))).toEqual([expect.stringMatching(message)]);
    const stopping = read(at(name), { cacheDir: at("cache") });
    await expectRefusal(stopping, message);
    await expectRefusal(stopping, /`skipBadRecords`/);
  });

  test.each([
    ["a.json", '[{"text": "a"},\n{"text": "b"}', /line 2: the JSON is cut off/],
    ["a.json", '[{"text": "a"},\n{"text": "b},\n{"text": "c"}]', /line 2: a string is not closed/],
    ["a.csv", 'id,text\n1,a\n2,"b\n3,c', /line 3: a cell opens with a quote/],
    ["a.csv", 'id,text\n1,a\n2,"b\n3,c "d" e\n4,f', /line 3: a cell opens with a quote/],
    ["a.csv", "text,text\na,b", /line 1: two columns are named "text"/],
    ["a.parquet", PARQUET.subarray(0, -9), /cut-off Parquet/],
    ["a.jsonl", '{"text": 1}', /no text but in bad records.*line 1/],
  ])("is not skipped in %s if the rest cannot be trusted", async (name, content, message) => {
    await expectRefusal(readFile(name, content, { skipBadRecords: true }), message);
  });
});

test("a bad example in Parquet is named by its row", async () => {
  const content = parquetOf({ prompt: ["hi", "hi"], completion: ["ho", ""] });
  const reading = readExamples({ tokenizer, endTokens: new Set() }, "a.parquet", content);
  await expectRefusal(reading, /a\.parquet, row 2: its completion is empty/);
});

test("readRecords gives every field of every format, and nothing for plain text", async () => {
  const messages = [{ role: "user", content: "hi" }];
  const at = filesOf({
    "a.jsonl": `\n${JSON.stringify({ messages })}\noops`,
    "b.csv": "Title\nprompt;completion\nhi;ho",
    "c.parquet": parquetOf({ prompt: ["hi"], completion: ["ho"] }),
    "d.txt": "plain",
  });
  const [skips, notices] = [[], []];
  const named = (name) => expect.objectContaining({ path: at(name) });
  const hooks = { onSkip: (skip) => skips.push(skip), onNotice: (notice) => notices.push(notice) };
  expect(await collect(recordsIn({ paths: [at()], skipBadRecords: true, ...hooks }))).toEqual([
    { file: named("a.jsonl"), line: 2, fields: { messages } },
    { file: named("b.csv"), line: 3, fields: { prompt: "hi", completion: "ho" } },
    { file: named("c.parquet"), line: 1, fields: { prompt: "hi", completion: "ho" } },
  ]);
  expect(skips).toEqual([expect.stringContaining(`${at("a.jsonl")}, line 3: `)]);
  expect(notices).toEqual([expect.stringMatching(/b\.csv: the header is on line 2/)]);
  await expectRefusal(collect(recordsIn({ paths: [at()] })), /a\.jsonl, line 3/);
});

test.each([
  ["d/*.txt", "14"],
  ["d/**/*.txt", "134"],
  ["d/**", "1234"],
  ["d/{a,c}.txt", "14"],
  ["*/b (1)/?.md", "2"],
  ["d/b (1)/*.md", "2"],
])("the pattern %s gives each file once, in order, and none of a run", async (pattern, texts) => {
  const run = { "d/run/run.json": "{}", "d/run/metrics.jsonl": "", "d/run/x.txt": "9" };
  const at = filesOf({ "d/c.txt": "4", "d/a.txt": "1", "d/b (1)/y.txt": "3", "d/b (1)/x.md": "2", ...run });
  expect((await read(at(pattern))).ids).toEqual(tokensOf(...texts));
});

test("standard input can be read twice, and its copy goes with the process", () => {
  const at = filesOf();
  const script = `
    import { listFiles } from "${new URL("../dist/files/listing.js", import.meta.url)}";
    import { readRecords } from "${new URL("../dist/records/records.js", import.meta.url)}";
    for (const _ of [1, 2]) {
      const { files } = await listFiles({ paths: ["-"], cacheDir: process.argv[1] });
      for await (const { file, line, fields } of readRecords(files, {})) {
        console.log(file.path, line, fields.text);
      }
    }`;
  const input = gzipSync(jsonLines("a", "b"));
  const output = execFileSync(process.execPath, ["--input-type=module", "-e", script, at()], { input });
  expect(`${output}`).toBe("standard input 1 a\nstandard input 2 b\n".repeat(2));
  expect(readdirSync(at("spool"))).toEqual([]);
});
