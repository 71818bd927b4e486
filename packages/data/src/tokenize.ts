import { availableParallelism } from "node:os";
import { InputError, type Tokenizer } from "@offramp/tokenizer/internal";
import { type Piece, readDocuments, type TextFile } from "./documents.js";
import type { Encoded } from "./encoding-job.js";
import { EncodingPool } from "./encoding-pool.js";
import { requireInteger } from "./errors.js";
import type { IndexedWriter } from "./indexed-writer.js";
import { fewNotices } from "./notices.js";
import type { OnBytes } from "./progress.js";
import type { SourceOptions } from "./source.js";
import { OVERLAP, Stitcher } from "./stitcher.js";

export interface DatasetCounts {
  readonly documents: number;
  /** With each document's end-of-text token. */
  readonly tokens: number;
  /** Empty records and files, bad records if they are skipped, and the entries of folders that were left out. */
  readonly skipped: number;
  /** The documents' length in UTF-8. */
  readonly bytes: number;
}

export type Tally = { -readonly [Key in keyof DatasetCounts]: number };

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

/** Appends the files' documents to `writer`, in order, each followed by the end-of-text token. */
export async function tokenizeFiles(
  files: readonly TextFile[],
  writer: IndexedWriter,
  options: TokenizingOptions,
  onBytes: OnBytes,
): Promise<DatasetCounts> {
  const { tokenizer, threads = availableParallelism() } = options;
  requireInteger("--threads", threads, 1);
  if (tokenizer.endOfTextId === undefined) {
    throw new InputError(
      "The tokenizer has no end-of-text token to put between documents. Set eos_token in its tokenizer_config.json.",
    );
  }
  const endOfText = Int32Array.of(tokenizer.endOfTextId);
  const counts: Tally = { documents: 0, tokens: 0, skipped: 0, bytes: 0 };
  const append = (ids: Int32Array): void => {
    writer.append(ids);
    counts.tokens += ids.length;
  };
  const stitcher = new Stitcher(tokenizer, append);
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
      append(endOfText);
      writer.endDocument();
      counts.documents++;
    });
  };

  const pool = new EncodingPool(tokenizer, threads);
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
        job.push({ text, overlap: before.length, endsDocument, path: file.path, line });
        before = endsDocument ? "" : text.slice(-OVERLAP).replace(/^[\udc00-\udfff]/, "");
        characters += text.length;
        if (characters < CHARACTERS_A_JOB && job.length < PASSAGES_A_JOB) continue;
        yield job;
        job = [];
        characters = 0;
      }
    }
  }
  if (job.length > 0) yield job;
}
