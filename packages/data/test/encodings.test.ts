import { parquetWriteBuffer } from "hyparquet-writer";
import { expect, test } from "vitest";
import { readPrompts } from "../src/index.js";
import { expectRefusal, filesOf, jsonLines, read, recordsIn, tokensOf } from "./helpers.js";

const latin1 = (text) => Buffer.from(text, "latin1");
/** UTF-8, with a stray byte for each "@". */
const damaged = (text) => Buffer.from(text).map((byte) => (byte === 0x40 ? 0x92 : byte));

async function fieldsIn(path, options = {}) {
  const records = [];
  for await (const { fields } of recordsIn({ paths: [path], ...options })) records.push(fields);
  return records;
}

test("Excel's CSV is refused with the flag that reads it", async () => {
  const path = filesOf({ "a.csv": latin1("id,text\r\n1,caf\xe9 isn\x92t \x805\r\n") })("a.csv");
  await expectRefusal(read(path), /a\.csv, line 2: .*`encoding`.*windows-1252/);
  expect((await read(path, { encoding: "windows-1252" })).ids).toEqual(tokensOf("café isn’t €5"));
  expect(await fieldsIn(path, { encoding: "cp1252" })).toEqual([{ id: "1", text: "café isn’t €5" }]);
  await expectRefusal(read(path, { encoding: "excel" }), /`encoding` excel is not known/);
});

test("a file in another encoding is not thinned out by skipping bad records", async () => {
  const path = filesOf({ "a.csv": latin1(`text\n${"plain\ncaf\xe9\n".repeat(3)}`) })("a.csv");
  await expectRefusal(read(path, { skipBadRecords: true }), /line 3: .*`encoding`/);
});

test("text and prompts take an encoding, unless a byte order mark gives theirs", async () => {
  const at = filesOf({
    "a.txt": latin1("\x93\xfa\x96\x7b"),
    "marked.txt": "\ufeff日本",
    "wide.txt": Buffer.from("text", "utf16le"),
    "prompts.jsonl": latin1('{"prompt": "isn\x92t"}'),
  });
  for (const name of ["a.txt", "marked.txt"]) {
    expect((await read(at(name), { encoding: "shift_jis" })).ids).toEqual(tokensOf("日本"));
  }
  expect((await read(at("wide.txt"), { encoding: "utf-16le" })).ids).toEqual(tokensOf("text"));
  expect(await readPrompts(at("prompts.jsonl"), "windows-1252")).toEqual([{ text: "isn’t", line: 1 }]);
});

test("prompts may be a JSON array", async () => {
  const path = filesOf({ "a.json": JSON.stringify([{ prompt: "a" }], null, 1) })("a.json");
  expect(await readPrompts(path)).toEqual([{ text: "a", line: 2 }]);
});

test("prompts may be a column of a table", async () => {
  const path = filesOf({ "a.csv": 'Id,Text\r\n1,"a\r\nb"\r\n2,c\r\n' })("a.csv");
  expect(await readPrompts(path, undefined, { field: "text" })).toEqual([
    { text: "a\nb", line: 2 },
    { text: "c", line: 4 },
  ]);
});

test("the cache tells encodings apart", async () => {
  const at = filesOf({ "a.txt": latin1("\xe9") });
  const idsIn = async (encoding) => (await read(at("a.txt"), { encoding, cacheDir: at("cache") })).ids;
  expect([await idsIn("windows-1252"), await idsIn("windows-1251")]).toEqual([tokensOf("é"), tokensOf("й")]);
});

test.each([
  ["a.jsonl", jsonLines("café \ufffd", "one @ byte", "fine"), 2],
  ["a.json", '[{"text": "café \ufffd"}, {"text": "one @ byte"}, {"text": "fine"}]', 1],
  ["zero.csv", "text\ncafé \ufffd\none \0 byte\nfine\n", 3],
  ["a.csv", 'text\ncafé \ufffd\n"one\n@ byte"\nfine\n', 3],
])("a bad byte in %s is one bad record", async (name, content, line) => {
  const path = filesOf({ [name]: damaged(content) })(name);
  await expectRefusal(read(path), new RegExp(`line ${line}: the text is not valid UTF-8.*\`skipBadRecords\``));
  expect(await read(path, { skipBadRecords: true })).toMatchObject({
    ids: tokensOf("café \ufffd", "fine"),
    skipped: 1,
  });
});

test("a replacement mark that the file spells is text, wherever chunks end", async () => {
  const text = "\ufffd".repeat(50_000);
  expect(await fieldsIn(filesOf({ "a.jsonl": jsonLines(text) })("a.jsonl"))).toEqual([{ text }]);
});

test("Parquet's values are plain, with every digit", async () => {
  const field = (name, type, more = {}) => ({ name, type, repetition_type: "OPTIONAL", ...more });
  const decimal = { converted_type: "DECIMAL", scale: 2, precision: 22, type_length: 10 };
  const schema = [
    { name: "root", num_children: 6 },
    field("big", "INT64"),
    field("day", "INT32", { converted_type: "DATE" }),
    field("moment", "INT64", { converted_type: "TIMESTAMP_MICROS" }),
    field("price", "FIXED_LEN_BYTE_ARRAY", decimal),
    field("missing", "DOUBLE"),
    field("turns", undefined, { converted_type: "LIST", num_children: 1 }),
    { name: "list", repetition_type: "REPEATED", num_children: 1 },
    field("element", undefined, { num_children: 2 }),
    field("weight", "INT64"),
    field("cost", "INT32", { converted_type: "DECIMAL", scale: 2, precision: 5 }),
  ];
  const row = {
    ...{ big: 2n ** 60n + 1n, day: 19_787, moment: 1_709_596_800_000_120n, price: -1234567890123456789012n },
    ...{ missing: Number.NaN, turns: [{ weight: 1n, cost: 5n }] },
  };
  const columnData = Object.entries(row).map(([name, value]) => ({ name, data: [value] }));
  const path = filesOf({ "a.parquet": Buffer.from(parquetWriteBuffer({ columnData, schema })) })("a.parquet");
  expect(await fieldsIn(path)).toEqual([
    {
      ...{ big: "1152921504606846977", day: "2024-03-05", moment: "2024-03-05T00:00:00.00012Z" },
      ...{ price: "-12345678901234567890.12", missing: null, turns: [{ weight: 1, cost: "0.05" }] },
    },
  ]);
});
