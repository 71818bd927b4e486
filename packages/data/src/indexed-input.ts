// Indexed datasets that the user brings. They may be far too large to read through before a run starts.
import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type { Tokenizer } from "@offramp/tokenizer";
import { documentLengths, openIndexed } from "./indexed-reader.js";
import type { IndexedWriter } from "./indexed-writer.js";
import { textBytes } from "./text-bytes.js";
import type { TokenStream } from "./token-stream.js";
import type { DatasetCounts } from "./tokenize.js";

const PROBES = 64;
const TOKENS_A_PROBE = 1024;
const TOKENS_A_COPY = 1 << 20;

/** `path` is that of PREFIX.bin. The hash is of the length and of probes spread over the tokens, whose ids are checked. */
export function openIndexedInput(
  path: string,
  tokenizer: Tokenizer,
): { stream: TokenStream; documents: number; hash: string } {
  const stream = openIndexed(prefixOf(path), tokenizer.vocabSize);
  try {
    const hash = createHash("sha256").update(`${tokenizer.hash} ${stream.length}`);
    const count = Math.min(TOKENS_A_PROBE, stream.length);
    for (let probe = 0; probe < PROBES; probe++) {
      hash.update(stream.read(Math.floor(((stream.length - count) * probe) / (PROBES - 1)), count));
    }
    return { stream, documents: stream.documents, hash: hash.digest("hex") };
  } catch (error) {
    stream.close();
    throw error;
  }
}

/** Appends every document to `writer` as it is, and counts the empty ones as skipped. */
export async function copyIndexedInput(
  path: string,
  tokenizer: Tokenizer,
  writer: IndexedWriter,
): Promise<DatasetCounts> {
  const stream = openIndexed(prefixOf(path), tokenizer.vocabSize);
  try {
    let [documents, skipped, tokens, sinceTurn] = [0, 0, 0, 0];
    for (const length of documentLengths(prefixOf(path))) {
      for (const end = tokens + length; tokens < end; ) {
        const count = Math.min(end - tokens, TOKENS_A_COPY);
        writer.append(stream.read(tokens, count));
        tokens += count;
        sinceTurn += count;
        if (sinceTurn >= TOKENS_A_COPY) sinceTurn = await setImmediate(0);
      }
      if (length === 0) skipped++;
      else {
        writer.endDocument();
        documents++;
      }
    }
    return { documents, tokens, skipped, bytes: textBytes(stream, tokenizer) };
  } finally {
    stream.close();
  }
}

function prefixOf(path: string): string {
  return path.slice(0, -".bin".length);
}
