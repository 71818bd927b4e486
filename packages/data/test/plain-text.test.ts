import { readFileSync, writeFileSync } from "node:fs";
import { loadTokenizer, trainTokenizer } from "@offramp/tokenizer";
import { describe, expect, test } from "vitest";
import { openCorpus } from "../src/index.js";
import { expectRefusal, filesOf, jsonLines, read, readAll, tokensOf } from "./helpers.js";

const END = "<|endoftext|>";

async function readFile(name, content, options = {}) {
  const notices = [];
  const dataset = await read(filesOf({ [name]: content })(name), { ...options, onNotice: (one) => notices.push(one) });
  return { ...dataset, notices };
}

describe("the spelling of a special token", () => {
  test.each([
    ["a.txt", `the cat${END}dog${END}`, /a\.txt spells the special token <\|endoftext\|>/],
    ["a.jsonl", jsonLines(`the cat${END}dog${END}`), /1 of 1 records spell .* in .*a\.jsonl, line 1/],
  ])("in %s is asked about, and then read either way", async (name, content, finding) => {
    await expectRefusal(readFile(name, content), finding);
    await expectRefusal(readFile(name, content, { skipBadRecords: true }), /`specialTokens` tokens/);
    const cacheDir = filesOf()();
    const idsAs = async (specialTokens) => (await readFile(name, content, { specialTokens, cacheDir })).ids;
    expect(await idsAs("tokens")).toEqual(tokensOf("the cat", "dog"));
    expect(await idsAs("text")).toEqual(tokensOf(`the cat${END}dog${END}`));
  });

  test("stays text if it is rare, and is counted even when the tokens are cached", async () => {
    const texts = ["the cat", `a ${END}`, "dog"];
    const cacheDir = filesOf()();
    for (const _ of ["built", "cached"]) {
      const { ids, notices } = await readFile("a.jsonl", jsonLines(...texts), { cacheDir });
      expect(ids).toEqual(tokensOf(...texts));
      expect(notices).toEqual([expect.stringMatching(/^1 record spells a special token/)]);
    }
  });

  test("is that token wherever a long text is cut, and no part of a new vocabulary", async () => {
    const stories = `the cat${END}`.repeat(8000);
    const corpus = await openCorpus({
      ...{ paths: [filesOf({ "a.txt": stories })()], validationPaths: [filesOf({ "b.txt": "123456" })()] },
      ...{ tokenizer: { vocabSize: 300 }, specialTokens: "tokens", sequenceLength: 4, seed: 1, cacheDir: filesOf()() },
    });
    expect(readAll(corpus.train).join()).toBe(corpus.tokenizer.encode(stories).join());
    expect(corpus.tokenizer.encodeDocument("endoftext").length).toBeGreaterThan(7);
    corpus.close();
  });
});

describe("a tokenizer's start token", () => {
  async function startingWith(token) {
    const at = filesOf();
    await (await trainTokenizer(["the cat"], { vocabSize: 270, specialTokens: ["<s>"] })).save(at());
    const json = JSON.parse(readFileSync(at("tokenizer.json"), "utf8"));
    const { id } = json.added_tokens.find(({ content }) => content === token);
    const single = [{ SpecialToken: { id: token, type_id: 0 } }, { Sequence: { id: "A", type_id: 0 } }];
    const special_tokens = { [token]: { id: token, ids: [id], tokens: [token] } };
    const post_processor = { type: "TemplateProcessing", single, pair: single, special_tokens };
    writeFileSync(at("tokenizer.json"), JSON.stringify({ ...json, post_processor }));
    return loadTokenizer(at());
  }
  const textOf = async (tokenizer, texts, options) =>
    tokenizer.decode((await readFile("a.jsonl", jsonLines(...texts), { tokenizer, ...options })).ids);

  test("opens each document, once", async () => {
    const llama = await startingWith("<s>");
    expect(await textOf(llama, ["a", "b"])).toBe(`<s>a${END}<s>b${END}`);
    expect(await textOf(llama, ["<s>a", "b"], { specialTokens: "tokens" })).toBe(`<s>a${END}<s>b${END}`);
    expect(await textOf(await startingWith(END), ["a", "b"])).toBe(`${END}a${END}b${END}`);
    expect(await textOf(llama, ["a", "b"], { rules: 1 })).toBe(`a${END}b${END}`);
  });

  test("is not [CLS], which BERT's objective adds", async () => {
    const bert = await trainTokenizer(["the cat"], { vocabSize: 270, specialTokens: ["[CLS]", "[SEP]"] });
    expect(await textOf(bert, ["a"])).toBe(`a${END}`);
  });

  test("stands for no bytes of text", async () => {
    const llama = await startingWith("<s>");
    const paths = [filesOf({ a: jsonLines(...Array.from({ length: 50 }, (_, at) => `cat ${at}`)) })()];
    const options = { tokenizer: llama, sequenceLength: 8, validationFraction: 0.3, seed: 1, cacheDir: filesOf()() };
    const corpus = await openCorpus({ paths, ...options });
    expect(corpus.validationBytes).toBe(llama.decode(readAll(corpus.validation)).replace(/<.*?>/g, "").length);
    corpus.close();
  });
});

describe("a record's other fields", () => {
  test.each([
    ["a.csv", "input,output\nName the colour of the sky.,blue", "input", "output"],
    ["a.csv", "ID,Ticket,Category\n1,The export button does nothing.,bug", "Ticket", "Category"],
    ["a.csv", "problem,answer\nWhat is six times seven?,42", "problem", "answer"],
    ["a.jsonl", '{"text": "I looked at the sky.", "summary": "Sky."}', "text", "summary"],
    ["a.jsonl", '{"text": "Hello", "turns": [{"says": "Hi"}]}', "text", "turns"],
    ["late.jsonl", `${jsonLines("a").repeat(200)}{"text": "b", "reply": "c"}`, "text", "reply"],
  ])("in %s stop the command, unless the text's is named", async (name, content, textField, lost) => {
    const message = new RegExp(`"${lost}" would be lost.*\`textField\` "${textField}"`);
    await expectRefusal(readFile(name, content, { skipBadRecords: true }), message);
    expect((await readFile(name, content, { textField })).notices).toEqual([]);
  });

  test("are named once if they are plainly metadata", async () => {
    const record = { id: "a-1", url: "https://a.example", title: "On cats", text: "the cat", stars: 5, note: "" };
    const at = filesOf({ "a.jsonl": JSON.stringify(record), "b.jsonl": JSON.stringify(record) });
    const notices = [];
    await read(at(), { onNotice: (notice) => notices.push(notice) });
    expect(notices).toEqual([expect.stringMatching(/metadata, and not read: "id", "url", "title", "stars"\.$/)]);
  });
});

describe("a table", () => {
  const TEXTS = ["The owl slept, all day.", "The fox ran."];

  test.each([
    'id, text\n1, "The owl slept, all day."\n2, The fox ran.\n',
    'id,text\n1,"The owl slept, all day."\n2, "The fox ran."\n',
    'id ; text                    ; n\n1  ; The owl slept, all day. ; 1\n2  ; "The fox ran."          ; 2\n',
    'Details,,,Values\nid,title,text,score\n1,Owls,"The owl slept, all day.",1.5\n2,Foxes,The fox ran.,2\n',
    'Details,Details,Values\nid,text,score\n1,"The owl slept, all day.",1.5\n2,The fox ran.,2\n',
    'Details,,Values\nid,story,stars\n1,"The owl slept, all day.",1.5\n2,The fox ran.,2\n',
  ])("gives its cells' text from %j", async (content) => {
    expect((await readFile("a.csv", content)).ids).toEqual(tokensOf(...TEXTS));
  });

  test.each([
    ["a.tsv", 'id\ttext\n1\t"Come in.\n2\tIt was open.\n3\tIt is 12"\n4\tIt rained.\n'],
    ["a.tsv", 'text\tsource\n"Come in.\tbook\nIt is 12"\tshop\n'],
    ["a.csv", 'id,text\n1,"Come in, she said.\n2,It is 12"\n'],
  ])("stops where two stray quotes would join the rows of %s", async (name, content) => {
    await expectRefusal(readFile(name, content, { skipBadRecords: true }), /line 2: a quote opens a cell/);
  });

  test.each([
    ["a.csv", ",", "Dear Bob\nThanks, and bye"],
    ["a.tsv", "\t", "def f():\n\treturn 1"],
  ])("keeps a cell of several lines in %s", async (name, delimiter, text) => {
    expect((await readFile(name, `id${delimiter}text\n1${delimiter}"${text}"\n`)).ids).toEqual(tokensOf(text));
  });
});

test("records that a field divides into splits are not read as one", async () => {
  const table = "text,split\nthe cat,train\ndog,validation\n";
  await expectRefusal(readFile("a.csv", table), /line 3: .* both "train" and "validation".*`textField` "text"/);
  expect((await readFile("a.csv", table, { textField: "text" })).ids).toEqual(tokensOf("the cat", "dog"));
});
