import { setImmediate } from "node:timers/promises";
import { InputError, isInputError } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";
import { fewNotices } from "../common/messages.js";
import type { OnBytes } from "../common/options.js";
import { follows } from "../common/rules.js";
import { type Piece, readDocuments, type TextFile } from "../records/documents.js";
import type { EntryOptions } from "../records/entries.js";
import { documentLengths } from "../tokens/indexed-reader.js";
import { type IndexedWriter, writeIndexed } from "../tokens/indexed-writer.js";
import { openPair, prefixOf } from "../tokens/pair.js";
import {
  documentTokenizer,
  SpellingCheck,
  startIdsOf,
  type TokenizingOptions,
  textBytes,
} from "../tokens/special-tokens.js";
import { TOKENS_A_READ } from "../tokens/stream.js";
import { encodeJobs } from "./encoding-pool.js";
import { runsOf, type SourceFile } from "./source.js";
import { OVERLAP, Stitcher } from "./stitcher.js";
import { textEncoder } from "./text-encoder.js";

export interface DatasetCounts {
  readonly documents: number;
  /** With each document's end-of-text token, and any start token. */
  readonly tokens: number;
  /** Empty records and files, bad records if they are skipped, and the entries of folders that were left out. */
  readonly skipped: number;
  /** The documents' length in UTF-8. */
  readonly bytes: number;
}

/** `spelt` counts the records that spell a special token, when no setting says what that means. */
type Tally = { -readonly [Key in keyof DatasetCounts | "spelt"]: number };

/** A piece, behind the last `overlap` characters of the one before it in its document. */
interface Passage extends Piece {
  readonly overlap: number;
  readonly path: string;
}

const CHARACTERS_A_JOB = 2 ** 17;
const PASSAGES_A_JOB = 4096;

/** Writes PREFIX.bin and PREFIX.idx. The counts depend on the files' content alone, and not on what listing left out. */
export async function writeDataset(
  files: readonly SourceFile[],
  prefix: string,
  options: TokenizingOptions,
  onBytes: OnBytes,
): Promise<Tally> {
  const counts: Tally = { documents: 0, tokens: 0, skipped: 0, bytes: 0, spelt: 0 };
  await writeIndexed(prefix, options.tokenizer.vocabSize, async (writer) => {
    for (const run of runsOf(files)) {
      if (run[0].isIndexed) await copyPair(run[0].path, writer, counts, options.tokenizer);
      else await tokenizeJobs(readJobs(run, counts, { ...options, onBytes }), writer, counts, options);
    }
  });
  return counts;
}

/** Appends every document as it is, and counts the empty ones as skipped. */
async function copyPair(path: string, writer: IndexedWriter, counts: Tally, tokenizer: Tokenizer): Promise<void> {
  const { stream } = await openPair(path, tokenizer);
  try {
    let [at, sinceTurn] = [0, 0];
    for (const length of documentLengths(prefixOf(path))) {
      for (const end = at + length; at < end; ) {
        const count = Math.min(end - at, TOKENS_A_READ);
        writer.append(stream.read(at, count));
        at += count;
        sinceTurn += count;
        if (sinceTurn >= TOKENS_A_READ) sinceTurn = await setImmediate(0);
      }
      if (length > 0) writer.endDocument();
      counts[length > 0 ? "documents" : "skipped"]++;
    }
    counts.tokens += at;
    counts.bytes += textBytes(stream, { tokenizer });
  } finally {
    stream.close();
  }
}

/** Appends the documents in order, each between any start token and the end-of-text token. */
async function tokenizeJobs(
  jobs: AsyncIterable<Passage[]>,
  writer: IndexedWriter,
  counts: Tally,
  options: TokenizingOptions,
): Promise<void> {
  const { tokenizer, specialTokens, threads } = options;
  if (tokenizer.endOfTextId === undefined) {
    throw new InputError(
      "The tokenizer has no end-of-text token to put between documents. Set eos_token in its tokenizer_config.json.",
    );
  }
  const endOfText = Int32Array.of(tokenizer.endOfTextId);
  const [start] = startIdsOf(options);
  let last: number | undefined;
  let isInDocument = false;
  const append = (ids: Int32Array): void => {
    if (ids.length === 0) return;
    // Neither token is doubled: the text may spell it, and some tokenizers start and end with the same one.
    if (!isInDocument) {
      isInDocument = true;
      if (start !== undefined && start !== last && start !== ids[0]) append(Int32Array.of(start));
    }
    writer.append(ids);
    counts.tokens += ids.length;
    last = ids.at(-1);
  };
  const stitcher = new Stitcher(documentTokenizer(options), append);
  for await (const [passages, { ids, ends }] of encodeJobs(jobs, textEncoder<Passage[]>(options), threads)) {
    passages.forEach(({ text, overlap, endsDocument, path, line }, at) => {
      try {
        stitcher.add(text, overlap, ids.subarray(ends[at - 1] ?? 0, ends[at]));
      } catch (cause) {
        if (!isInputError(cause)) throw cause;
        throw new InputError(`${path}${line === undefined ? "" : `, line ${line}`}: ${cause.message}`, { cause });
      }
      if (!endsDocument) return;
      stitcher.endDocument();
      if (!(specialTokens === "tokens" && isInDocument && last === tokenizer.endOfTextId)) append(endOfText);
      isInDocument = false;
      writer.endDocument();
      counts.documents++;
    });
  }
}

/** Adds the bytes that it reads and the records that it leaves out to `counts`. */
async function* readJobs(
  files: readonly TextFile[],
  counts: Tally,
  options: TokenizingOptions & EntryOptions,
): AsyncGenerator<Passage[]> {
  const tell = fewNotices(options, "More bad records are skipped, and only counted.");
  const onSkip = (message: string): void => {
    counts.skipped++;
    tell(`Skipped ${message}`);
  };
  const isChecked = options.specialTokens === undefined && follows(options, "specialTokens");
  const spelling = isChecked ? new SpellingCheck(options.tokenizer) : undefined;
  let job: Passage[] = [];
  let characters = 0;
  let before = "";
  for (const file of files) {
    for await (const pieces of readDocuments(file, { ...options, onSkip })) {
      for (const { text: fresh, endsDocument, line } of pieces) {
        if (fresh === "") {
          counts.skipped++;
          continue;
        }
        counts.bytes += Buffer.byteLength(fresh);
        const text = before + fresh;
        spelling?.add(text, endsDocument, file.path, line);
        job.push({ text, overlap: before.length, endsDocument, path: file.path, line });
        before = endsDocument ? "" : text.slice(-OVERLAP).replace(/^[\udc00-\udfff]/, "");
        characters += text.length;
        if (characters < CHARACTERS_A_JOB && job.length < PASSAGES_A_JOB) continue;
        yield job;
        job = [];
        characters = 0;
      }
    }
    spelling?.endFile();
  }
  spelling?.end();
  counts.spelt += spelling?.spelt ?? 0;
  if (job.length > 0) yield job;
}
