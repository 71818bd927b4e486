import { readFile } from "node:fs/promises";
import { writeDemoCorpus } from "../../demo-corpus.js";
import type { Request } from "./protocol.js";

const NEW_TOKENS = 128;
export const ROW_COUNTS: readonly number[] = [1, 2, 4, 8];
export const REQUEST_COUNTS: readonly number[] = [1, 8];

const DECODE_PROMPT_TOKENS = 64;
const ROWS_CONTEXT_TOKENS = 128;
const REQUEST_PROMPT_TOKENS = 32;

export type RequestOf<Kind extends Request["kind"]> = Extract<Request, { kind: Kind }>;

export async function readDemoText(scratch: string): Promise<string> {
  const lines = (await readFile((await writeDemoCorpus(scratch)).validation, "utf8")).trim().split("\n");
  return lines.map((line) => (JSON.parse(line) as { text: string }).text).join("\n");
}

/** Cuts requests from real text. Each gets the next passage, so that no cache of earlier prompts can help with it. */
export class Workload {
  readonly #ids: readonly number[];
  #position: number = 0;

  constructor(ids: readonly number[]) {
    this.#ids = ids;
  }

  #passage(length: number): number[] {
    // After a very long run it starts again, at a place that shifts the passages.
    if (this.#position + length > this.#ids.length) this.#position = 1 + (this.#position % (ROWS_CONTEXT_TOKENS - 1));
    this.#position += length;
    return this.#ids.slice(this.#position - length, this.#position);
  }

  rows(rows: number): RequestOf<"rows"> {
    return { kind: "rows", ids: this.#passage(ROWS_CONTEXT_TOKENS), rows };
  }

  requests(count: number): RequestOf<"requests"> {
    const prompts = Array.from({ length: count }, () => this.#passage(REQUEST_PROMPT_TOKENS));
    return { kind: "requests", prompts, tokens: NEW_TOKENS };
  }

  calls(): RequestOf<"calls"> {
    return { kind: "calls", ids: this.#passage(DECODE_PROMPT_TOKENS) };
  }
}
