// Special tokens in plain text: those that the text spells, and the one that starts each document.

import { formatCount, InputError } from "@offramp/base";
import { createDocumentEncoder, type Tokenizer } from "@offramp/tokenizer";
import type { ReadOptions } from "../common/options.js";
import { follows } from "../common/rules.js";
import { TOKENS_A_READ, type TokenStream } from "./stream.js";

export type TokenizingOptions = ReadOptions & { readonly tokenizer: Tokenizer };

/** What the tokenizer puts before every prompt. BERT's and GLM's objectives put `[CLS]` before each sample themselves. */
export function startIdsOf(options: TokenizingOptions): number[] {
  const { tokenizer } = options;
  if (!follows(options, "specialTokens") || tokenizer.specialId("[CLS]") !== undefined) return [];
  const [first] = tokenizer.encode("a");
  return first === undefined || first === tokenizer.encode("a", { addSpecialTokens: false })[0] ? [] : [first];
}

/** The tokens around documents, which stand for no text. */
export function boundaryIds(options: TokenizingOptions): ReadonlySet<number | undefined> {
  return new Set([options.tokenizer.endOfTextId, ...startIdsOf(options)]);
}

export type DocumentTokenizer = Pick<Tokenizer, "encodeDocument" | "documentEncoder">;

export function documentTokenizer({ tokenizer, specialTokens }: TokenizingOptions): DocumentTokenizer {
  if (specialTokens !== "tokens") return tokenizer;
  const encodeDocument = (text: string): number[] => tokenizer.encode(text, { addSpecialTokens: false });
  return { encodeDocument, documentEncoder: () => createDocumentEncoder(encodeDocument) };
}

/** A file is judged after this many records too, so that a large one stops early. */
const EARLY_VERDICT = 1000;

/** Counts the documents that spell a special token, and stops where they are too many to be chance. */
export class SpellingCheck {
  /** In all the files. */
  spelt: number = 0;
  private documents: number = 0;
  private inFile = { spelt: 0, documents: 0 };
  private example: string = "";
  private spells: boolean = false;

  constructor(private readonly tokenizer: Tokenizer) {}

  /** `line` is the record's, if the file has records. */
  add(text: string, endsDocument: boolean, path: string, line: number | undefined): void {
    const token = this.spells ? undefined : this.tokenizer.specialTokenIn(text);
    if (token !== undefined) {
      if (line === undefined) throw undecided(`${path} spells the special token ${token}`);
      if (this.inFile.spelt === 0) this.example = `${token} in ${path}, line ${line}`;
      this.spells = true;
      this.inFile.spelt++;
      this.spelt++;
    }
    if (!endsDocument) return;
    this.spells = false;
    this.documents++;
    if (++this.inFile.documents === EARLY_VERDICT) this.judge(this.inFile.spelt, EARLY_VERDICT);
  }

  /** One record says little of a file that may be one of thousands. */
  endFile(): void {
    if (this.inFile.spelt > 1) this.judge(this.inFile.spelt, this.inFile.documents);
    this.inFile = { spelt: 0, documents: 0 };
  }

  end(): void {
    this.judge(this.spelt, this.documents);
  }

  private judge(spelt: number, documents: number): void {
    if (2 * spelt <= documents) return;
    const count = `${formatCount(spelt)} of ${formatCount(documents)} records`;
    throw undecided(`${count} spell a special token, such as ${this.example}`);
  }
}

function undecided(finding: string): InputError {
  return new InputError(
    `${finding}. Give \`specialTokens\` tokens if it stands for that token, as in text that has been through a chat ` +
      "template, or `specialTokens` text if it is only text.",
  );
}

export function speltNotice(spelt: number): string {
  const records = spelt === 1 ? "1 record spells" : `${formatCount(spelt)} records spell`;
  return `${records} a special token, which stays plain text. \`specialTokens\` tokens reads it as that token.`;
}

/** The UTF-8 length of the text that a stream stands for. It reads the whole stream. */
export function textBytes(stream: TokenStream, options: TokenizingOptions): number {
  const [{ tokenizer }, boundaries] = [options, boundaryIds(options)];
  const counts = new Float64Array(tokenizer.vocabSize);
  for (let start = 0; start < stream.length; start += TOKENS_A_READ) {
    for (const id of stream.read(start, Math.min(TOKENS_A_READ, stream.length - start))) (counts[id] as number)++;
  }
  const isText = (id: number): boolean => !boundaries.has(id);
  return counts.reduce((sum, count, id) => (count > 0 && isText(id) ? sum + count * tokenizer.byteLength(id) : sum), 0);
}
