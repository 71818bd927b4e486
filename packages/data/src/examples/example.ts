import type { Tokenizer } from "@offramp/tokenizer";

/** Only replies count in the loss. */
export interface Example {
  readonly tokens: Int32Array;
  /** For each token, 1 if it is part of a reply or ends one. */
  readonly isReply: Uint8Array;
}

export function exampleOf(prompt: readonly number[], reply: readonly number[]): Example {
  const tokens = Int32Array.from([...prompt, ...reply]);
  return { tokens, isReply: new Uint8Array(tokens.length).fill(1, prompt.length) };
}

/** Each run of tokens that has a loss. `end` is past its last. */
export function learntSpans({ isReply }: Example): { start: number; end: number }[] {
  const spans: { start: number; end: number }[] = [];
  for (let start = isReply.indexOf(1); start >= 0; ) {
    const next = isReply.indexOf(0, start);
    const end = next < 0 ? isReply.length : next;
    spans.push({ start, end });
    start = isReply.indexOf(1, end);
  }
  return spans;
}

/** The span that is scored, and asked for in generation. */
export function lastReplyOf(example: Example): { start: number; end: number } {
  return learntSpans(example).at(-1) as { start: number; end: number };
}

/** Adds `next`, in the place of the last example if it goes on from that, and then with that one's replies too. */
export function append(examples: Example[], next: Example): void {
  const last = examples.at(-1);
  if (last?.tokens.every((id, at) => id === next.tokens[at])) next.isReply.set((examples.pop() as Example).isReply);
  examples.push(next);
}

/** An example as the model will read it, for people to check. */
export interface ShownExample {
  /** With special tokens spelt out. */
  readonly text: string;
  /** Each span that has a loss. */
  readonly learnt: string[];
}

/** Of each end of a long part, in characters. */
const SHOWN_ENDS = 200;

/** The text in parts, of which the odd ones are learnt. Each is decoded behind the last, so spaces stay as they are. */
function partsOf(tokenizer: Tokenizer, example: Example): string[] {
  const decoder = tokenizer.streamDecoder();
  const cuts = [0, ...learntSpans(example).flatMap(({ start, end }) => [start, end])];
  return cuts.map((cut, at) => Array.from(example.tokens.subarray(cut, cuts[at + 1]), decoder.push).join(""));
}

export function shownExample(tokenizer: Tokenizer, example: Example): ShownExample {
  const parts = partsOf(tokenizer, example);
  return { text: parts.join(""), learnt: parts.filter((_, at) => at % 2 === 1) };
}

/** On one line, with brackets around what is learnt, and without the middle of a long part. */
export function markedExample(tokenizer: Tokenizer, example: Example): string {
  const marked = partsOf(tokenizer, example).map((text, at) => {
    const short = text.length > 3 * SHOWN_ENDS ? `${text.slice(0, SHOWN_ENDS)} … ${text.slice(-SHOWN_ENDS)}` : text;
    return at % 2 === 1 ? `⟦${short}⟧` : short;
  });
  return `${JSON.stringify(marked.join(""))}, of which ⟦this⟧ is learnt`;
}
