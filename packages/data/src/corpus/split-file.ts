// A saved split: for each corpus, the hash of its tokens and the spans of them that are held out.

import { checkFormatVersion, InputError, isCount, readJsonFile, writeFileAtomically } from "@offramp/base";
import { explainFileError } from "../common/messages.js";
import { type Span, spansOutside } from "../tokens/spans.js";
import type { HeldOut } from "./split.js";

const FORMAT_VERSION = 1;
const START_AGAIN = "Name another `splitFile` to make a new split.";

export interface CorpusIdentity {
  readonly name: string;
  readonly hash: string;
  readonly tokens: number;
}

export type CorpusSplit = CorpusIdentity & HeldOut;

export async function writeSplitFile(path: string, corpora: readonly CorpusSplit[]): Promise<void> {
  const json = JSON.stringify({ formatVersion: FORMAT_VERSION, corpora }, null, 2);
  await writeFileAtomically(path, `${json}\n`).catch((error) => {
    // Another run is saving its split, and has deleted this one's temporary file.
    if (error.cause?.code === "ENOENT" && error.cause.syscall === "rename") return;
    throw explainFileError(error, `${path} cannot be written`, "Choose another place with `splitFile`.");
  });
}

/** The saved split of each of `corpora`, in their order. It refuses a file that was made for other tokens. */
export async function readSplitFile(path: string, corpora: readonly CorpusIdentity[]): Promise<CorpusSplit[]> {
  const json = await readJsonFile(path).catch((error) => {
    if (error.fault === "file") throw error;
  });
  const { formatVersion, corpora: listed } = Object(json);
  if (formatVersion > FORMAT_VERSION) checkFormatVersion(path, formatVersion, FORMAT_VERSION);
  if (formatVersion !== FORMAT_VERSION || !Array.isArray(listed) || !listed.every(isSound))
    throw new InputError(`${path} is not a split file, or is damaged. ${START_AGAIN}`);
  const saved: CorpusSplit[] = listed;
  return corpora.map((corpus) => {
    const split = saved.find(({ hash, tokens }) => hash === corpus.hash && tokens === corpus.tokens);
    // A run's hash covers the spans as JSON, so the order of their keys must not depend on the file's.
    const spans = (part: readonly Span[]): Span[] => part.map(({ start, length }) => ({ start, length }));
    if (split) return { ...corpus, validation: spans(split.validation), test: spans(split.test) };
    throw new InputError(
      `${path} splits other tokens than those of ${corpus.name}: it was made for ` +
        `${saved.map(({ name }) => name).join(", ")}. Give the same data and tokenizer. Or: ${START_AGAIN}`,
    );
  });
}

function isSound(split: unknown): boolean {
  const { name, tokens, validation, test } = Object(split);
  if (typeof name !== "string" || ![validation, test].every(Array.isArray)) return false;
  const spans = [...validation, ...test];
  const isSpan = (span: Span | null): boolean => isCount(span?.start) && isCount(span.length) && span.length > 0;
  return spans.every(isSpan) && spansOutside(tokens, spans).every(({ length }) => length >= 0);
}
