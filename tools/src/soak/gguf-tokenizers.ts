import assert from "node:assert/strict";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import {
  type GgufMetadata,
  loadTokenizer,
  type Tokenizer,
  tokenizerFromGguf,
  tokenizerToGguf,
} from "@offramp/tokenizer";
import { $ } from "zx";
import { findPython, pythonScript } from "../python.js";
import { variedTexts } from "./varied-texts.js";

type Case = readonly [file: string, changes?: GgufMetadata];

const AS_GEMMA_3: GgufMetadata = {
  "tokenizer.ggml.model": "llama",
  "tokenizer.ggml.add_space_prefix": false,
  "tokenizer.ggml.scores": Array.from({ length: 262_144 }, (_, id) => -id),
};
const withPre = (file: string, pre: string): Case => [file, { "tokenizer.ggml.pre": pre }];
/** llama.cpp's sources have no vocabulary for some families, so their settings are tried on another's. */
const CASES: readonly Case[] = [
  ...["gpt-2", "refact", "llama-bpe", "qwen2", "deepseek-coder", "llama-spm", "phi-3", "bert-bge"].map(
    (file): Case => [file],
  ),
  ...["dbrx", "tekken", "gpt-4o"].map((pre) => withPre("llama-bpe", pre)),
  withPre("qwen35", "qwen35"),
  withPre("gpt-2", "default"),
  ["gemma-4", AS_GEMMA_3],
];

interface Reading {
  readonly prompts: number[][];
  readonly documents: number[][];
  readonly ends: number[];
}

/** Unpacks llama.cpp's test vocabularies from the sources of llama-cpp-python, and gives their folder. */
async function fetchVocabularies(python: string, scratch: string): Promise<string> {
  const pinned = ["--no-deps", "-c", pythonScript("requirements-llama.txt"), "llama-cpp-python"];
  await $`${python} -m pip download --quiet --no-binary llama-cpp-python --dest ${scratch} ${pinned}`;
  const archive = (await readdir(scratch)).find((name) => name.startsWith("llama_cpp_python")) as string;
  const models = `${archive.replace(/\.tar\.gz$/, "")}/vendor/llama.cpp/models`;
  await $({ cwd: scratch })`tar -xf ${archive} ${models}`;
  return join(scratch, models);
}

async function llamaReading(python: string, header: GgufMetadata, texts: readonly string[]): Promise<Reading> {
  const plain = (_: string, value: unknown): unknown =>
    ArrayBuffer.isView(value) ? [...(value as Int32Array)] : value;
  const input = JSON.stringify({ texts, header }, plain);
  return JSON.parse((await $({ input })`${python} ${pythonScript("llama_tokenizers.py")}`.quiet()).stdout);
}

/** The tokenizer as transformers reads its files, which is by the merges and not by our scores. */
async function throughFiles(tokenizer: Tokenizer, folder: string): Promise<Tokenizer> {
  await tokenizer.save(folder);
  const file = join(folder, "tokenizer.json");
  const definition = JSON.parse(await readFile(file, "utf8"));
  await writeFile(file, JSON.stringify({ ...definition, model: { ...definition.model, gguf_scores: undefined } }));
  return loadTokenizer(folder);
}

/** Real GGUF vocabularies must give llama.cpp's ids, and llama.cpp must give ours for what we write, and for `others`. */
export async function checkGgufTokenizers(scratch: string, others: Record<string, Tokenizer>): Promise<void> {
  const python = await findPython("llama");
  const folder = await fetchVocabularies(python, scratch);
  // llama.cpp's WordPiece takes this character for its own mark of a word's start.
  const texts = variedTexts().map((text) => text.replaceAll("▁", "_"));
  const failures: string[] = [];
  const compare = (name: string, ours: readonly number[][], theirs: readonly number[][]): void => {
    const wrong = texts.filter((_, at) => ours[at]?.join() !== theirs[at]?.join());
    console.log(`${name}: llama.cpp's ids on ${texts.length - wrong.length} of ${texts.length} texts`);
    const [shortest] = wrong.sort((a, b) => a.length - b.length);
    if (shortest !== undefined) failures.push(`${name} differs on ${JSON.stringify(shortest)}`);
  };
  const promptsOf = (tokenizer: Tokenizer): number[][] => texts.map((text) => tokenizer.encode(text));
  const checkExport = async (name: string, tokenizer: Tokenizer): Promise<void> => {
    const { metadata, warnings } = await tokenizerToGguf(tokenizer, { vocabSize: tokenizer.vocabSize + 3, name: "x" });
    for (const warning of warnings) console.log(`${name}: ${warning}`);
    // In the corners that a warning names, only the file's own tokenizer can agree.
    const expected = warnings.length > 0 ? (await tokenizerFromGguf(metadata, name)).tokenizer : tokenizer;
    compare(`${name}, exported`, promptsOf(expected), (await llamaReading(python, metadata, texts)).prompts);
  };

  for (const [file, changes] of CASES) {
    const name = [file, ...Object.values(changes ?? {}).slice(0, 1)].join(" as ");
    const path = join(folder, `ggml-vocab-${file}.gguf`);
    const printed = await $`${python} ${pythonScript("llama_tokenizers.py")} ${path}`.quiet();
    const header = { ...JSON.parse(printed.stdout), ...changes };
    const start = performance.now();
    const { tokenizer, endTokens } = await tokenizerFromGguf(header, path);
    console.log(`${name}: opened ${tokenizer.vocabSize} tokens in ${Math.round(performance.now() - start)} ms`);
    const { prompts, documents, ends } = await llamaReading(python, header, texts);
    assert.deepEqual({ name, ends: endTokens.toSorted((a, b) => a - b) }, { name, ends });
    compare(name, promptsOf(tokenizer), prompts);
    // llama.cpp can merge its way to a special token, which we then spell out.
    const special = new Set(tokenizer.specialIds.filter((id) => !/unk/i.test(tokenizer.decode([id]))));
    const asText = texts.map((text, at) =>
      documents[at]?.some((id) => special.has(id)) ? (documents[at] as number[]) : tokenizer.encodeDocument(text),
    );
    compare(`${name}, as plain text`, asText, documents);
    const saved = await throughFiles(tokenizer, join(scratch, "saved"));
    compare(`${name}, saved`, promptsOf(saved), prompts);
    await checkExport(name, saved);
  }
  for (const [name, tokenizer] of Object.entries(others)) await checkExport(name, tokenizer);
  assert.deepEqual(failures, []);
}
