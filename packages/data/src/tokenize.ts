import { availableParallelism } from "node:os";
import { InputError } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";
import { type Piece, readDocuments, type TextFile } from "./documents.js";
import type { Encoded } from "./encoding-job.js";
import { EncodingPool } from "./encoding-pool.js";
import { requireInteger } from "./errors.js";
import type { IndexedWriter } from "./indexed-writer.js";
import { fewNotices } from "./notices.js";
import type { OnBytes } from "./progress.js";
import type { SourceOptions } from "./source.js";
import { documentTokenizer, SpellingCheck, startIdsOf } from "./special-tokens.js";
import { OVERLAP, Stitcher } from "./stitcher.js";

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
export type Tally = { -readonly [Key in keyof DatasetCounts | "spelt"]: number };

export interface TokenizingOptions extends Omit<SourceOptions, "paths"> {
  readonly tokenizer: Tokenizer;
}

/** A piece, behind the last `overlap` characters of the one before it in its document. */
interface Passage extends Piece {
  readonly overlap: number;
  readonly path: string;
}

const CHARACTERS_A_JOB = 2 ** 17;
const PASSAGES_A_JOB = 4096;

/** Appends the files' documents to `writer`, in order, each between any start token and the end-of-text token. */
export async function tokenizeFiles(
  files: readonly TextFile[],
  writer: IndexedWriter,
  options: TokenizingOptions,
  onBytes: OnBytes,
): Promise<Tally> {
  const { tokenizer, specialTokens, rules, threads = availableParallelism() } = options;
  requireInteger("`threads`", threads, 1);
  if (tokenizer.endOfTextId === undefined) {
    throw new InputError(
      "The tokenizer has no end-of-text token to put between documents. Set eos_token in its tokenizer_config.json.",
    );
  }
  const endOfText = Int32Array.of(tokenizer.endOfTextId);
  const counts: Tally = { documents: 0, tokens: 0, skipped: 0, bytes: 0, spelt: 0 };
  const [start] = startIdsOf(tokenizer, rules);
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
  const stitcher = new Stitcher(documentTokenizer(tokenizer, specialTokens), append);
  const write = (passages: readonly Passage[], { ids, ends }: Encoded): void => {
    passages.forEach(({ text, overlap, endsDocument, path, line }, at) => {
      try {
        stitcher.add(text, overlap, ids.subarray(at === 0 ? 0 : ends[at - 1], ends[at]));
      } catch (cause) {
        if (!(cause instanceof InputError)) throw cause;
        throw new InputError(`${path}${line === undefined ? "" : `, line ${line}`}: ${cause.message}`, { cause });
      }
      if (!endsDocument) return;
      stitcher.endDocument();
      if (!(specialTokens === "tokens" && isInDocument && last === tokenizer.endOfTextId)) append(endOfText);
      isInDocument = false;
      writer.endDocument();
      counts.documents++;
    });
  };

  const pool = new EncodingPool(tokenizer, specialTokens, threads);
  const underWay: { passages: Passage[]; encoded: Promise<Encoded> }[] = [];
  const writeAllBut = async (left: number): Promise<void> => {
    for (const job of underWay.splice(0, underWay.length - left)) write(job.passages, await job.encoded);
  };
  try {
    for await (const passages of readJobs(files, counts, options, onBytes)) {
      underWay.push({ passages, encoded: pool.encode(passages.map(({ text }) => text)) });
      await writeAllBut(pool.backlog);
    }
    await writeAllBut(0);
  } finally {
    await pool.close();
  }
  return counts;
}

/** Adds the bytes that it reads and the records that it leaves out to `counts`. */
async function* readJobs(
  files: readonly TextFile[],
  counts: Tally,
  options: TokenizingOptions,
  onBytes: OnBytes,
): AsyncGenerator<Passage[]> {
  const tell = fewNotices(options.onNotice, "More bad records are skipped, and only counted.");
  const onSkip = ({ message }: { message: string }): void => {
    counts.skipped++;
    tell(`Skipped ${message}`);
  };
  const { tokenizer, specialTokens, rules } = options;
  const spelling = specialTokens === undefined && rules !== 1 ? new SpellingCheck(tokenizer) : undefined;
  let job: Passage[] = [];
  let characters = 0;
  let before = "";
  for (const file of files) {
    for await (const pieces of readDocuments(file, { ...options, onBytes, onSkip })) {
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
  counts.spelt = spelling?.spelt ?? 0;
  if (job.length > 0) yield job;
}
