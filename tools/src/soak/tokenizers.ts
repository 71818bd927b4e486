import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { locateModel } from "@offramp/models";
import { loadTokenizer, TOKENIZER_KINDS, type Tokenizer, trainTokenizer } from "@offramp/tokenizer";
import { $ } from "zx";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython, pythonScript } from "../python.js";
import { checkGgufTokenizers } from "./gguf-tokenizers.js";
import { variedTexts } from "./varied-texts.js";

const BERTS: readonly string[] = ["google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"];
const REAL_TOKENIZERS: readonly string[] = [...BERTS, "google-t5/t5-small", "FacebookAI/xlm-roberta-base"];
const SAVED_AGAIN = ", saved again";
const VOCAB_SIZE = 8192;
/** How many tokens we may need on held-out text, for each that Hugging Face's trainer needs. */
const WORST_RATIO = 1.01;

interface PeerReport {
  readonly readings: Record<string, { ids: number[][]; pairTypes: number[] | null; maskToken: string | null }>;
  readonly heldOutTokens: Record<string, number>;
}

async function documentsIn(file: string): Promise<string[]> {
  const lines = (await readFile(file, "utf8")).trimEnd().split("\n");
  return lines.map((line) => JSON.parse(line).text);
}

/** Real and trained tokenizers must give transformers' ids, and ours must compress as Hugging Face's trainers do. */
export async function checkTokenizers(scratch: string): Promise<void> {
  const python = await findPython();
  const corpus = await writeDemoCorpus(scratch);
  const [train, validation] = [await documentsIn(corpus.train), await documentsIn(corpus.validation)];
  const texts = [...variedTexts(), ...validation];

  const folders: Record<string, string> = {};
  const tokenizers: Record<string, Tokenizer> = {};
  const newFolder = (name: string): string => {
    folders[name] = join(scratch, String(Object.keys(folders).length));
    return folders[name];
  };
  const keep = (name: string, tokenizer: Tokenizer): Promise<void> => {
    tokenizers[name] = tokenizer;
    return tokenizer.save(newFolder(name));
  };
  for (const id of REAL_TOKENIZERS) {
    folders[id] = await locateModel(id, { tokenizerOnly: true });
    tokenizers[id] = await loadTokenizer(folders[id]);
    await keep(id + SAVED_AGAIN, tokenizers[id]);
  }
  const vocabularyFolders = Object.fromEntries(BERTS.map((id) => [id, newFolder(`${id}, from vocab.txt`)]));
  const seconds: Record<string, number> = {};
  for (const kind of TOKENIZER_KINDS) {
    const start = performance.now();
    const forBert = await trainTokenizer(train, {
      vocabSize: VOCAB_SIZE,
      kind,
      specialTokens: ["[CLS]", "[SEP]", "[MASK]"],
    });
    seconds[kind] = (performance.now() - start) / 1000;
    await keep(kind, forBert);
    const options = { vocabSize: 2000, kind, specialTokens: ["[CLS]", "[MASK]", "[gMASK]"] };
    await keep(`${kind}, trained on many scripts`, await trainTokenizer(texts.slice(0, 500), options));
  }

  const input = JSON.stringify({ texts, folders, vocabularyFolders, kinds: TOKENIZER_KINDS, ...corpus });
  const peer = await $({ input })`${python} ${pythonScript("read_tokenizers.py")}`.quiet();
  const { readings, heldOutTokens } = JSON.parse(peer.stdout) as PeerReport;

  const failures: string[] = [];
  for (const [name, { ids, pairTypes, maskToken }] of Object.entries(readings)) {
    const tokenizer = tokenizers[name] ?? (await loadTokenizer(folders[name] as string));
    const wrong = texts.filter((text, at) => tokenizer.encode(text).join() !== ids[at]?.join());
    console.log(`${name}: transformers' ids on ${texts.length - wrong.length} of ${texts.length} texts`);
    // transformers' generic class reads a Unigram score's last digit inexactly, which reorders pieces whose paths tie.
    const isReordered = (text: string): boolean =>
      name.endsWith(SAVED_AGAIN) &&
      tokenizer.encode(text).sort().join() === ids[texts.indexOf(text)]?.toSorted().join();
    const unexplained = wrong.find((text) => !isReordered(text));
    if (unexplained !== undefined) failures.push(`${name} differs on ${JSON.stringify(unexplained.slice(0, 200))}`);
    else if (wrong.length > 0) console.log("  The others have the same ids in another order.");
    if (tokenizer.specialId("[SEP]") === undefined) continue;
    assert.deepEqual({ name, pairTypes, maskToken }, { name, pairTypes: [0, 0, 0, 1, 1], maskToken: "[MASK]" });
  }
  for (const [kind, theirs] of Object.entries(heldOutTokens)) {
    const ours = validation.flatMap((text) => (tokenizers[kind] as Tokenizer).encodeDocument(text)).length;
    console.log(
      `${kind}: trained in ${seconds[kind]?.toFixed(1)} s; ${ours} held-out tokens, against ${theirs} from ` +
        "Hugging Face's trainer",
    );
    if (ours > WORST_RATIO * theirs) failures.push(`${kind} compresses worse`);
  }
  assert.deepEqual(failures, []);
  const exportable = Object.entries(tokenizers).filter(([name]) => /^(byte-bpe|wordpiece$|.*-uncased$)/.test(name));
  await checkGgufTokenizers(scratch, Object.fromEntries(exportable));
}
