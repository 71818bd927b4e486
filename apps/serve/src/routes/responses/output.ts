import { randomUUID } from "node:crypto";
import type { ChatEvent, GeneratedToken } from "@offramp/text-generation";
import type { TypedEvent } from "../../exchange.js";
import type { Logprob } from "../logprobs.js";
import type { OutputItem } from "./items.js";
import { idCarrying } from "./references.js";

export const newId = (prefix: string): string => `${prefix}_${randomUUID().replaceAll("-", "")}`;

export interface OutputOptions {
  /** Whether thinking is given as its own summary too. */
  readonly summarizes: boolean;
  /** Undefined unless log-probabilities were asked for. */
  readonly logprobOf: ((token: GeneratedToken) => Logprob) | undefined;
  /** How ids carry items, if they do: each its own, or in a stream, whose ids come before their text, a last one all. */
  readonly carrier: "each" | "last" | undefined;
}

/** The reply so far of one kind. */
interface Run {
  readonly id: string;
  readonly kind: "text" | "reasoning" | "call";
  readonly call?: { readonly call_id: string; readonly name: string };
  text: string;
  readonly logprobs: Logprob[];
}

const PREFIXES = { text: "msg", reasoning: "rs", call: "fc" } as const;

/** Makes a reply's events into the Responses API's items, and into the events that stream them. */
export class Output {
  /** Those that are done. */
  readonly items: OutputItem[] = [];
  /** Tokens whose text has not come yet, since it might have begun a marker. */
  #held: GeneratedToken[] = [];
  #run: Run | undefined;
  #events: TypedEvent[] = [];

  constructor(private readonly options: OutputOptions) {}

  /** Takes what one token added, and gives the events to send. */
  add(events: readonly ChatEvent[], token?: GeneratedToken): TypedEvent[] {
    if (token && this.options.logprobOf) this.#held.push(token);
    for (const event of events) {
      if (event.type === "tool-call") this.#close("completed");
      else if (event.type === "tool-call-start") this.#open("call", { call_id: event.id, name: event.name });
      else {
        if (event.type !== "tool-call-arguments" && this.#run?.kind !== event.type) this.#open(event.type);
        this.#extend(event.text);
      }
    }
    if (events.length > 0) this.#held = [];
    return this.#events.splice(0);
  }

  /** A call that was cut short is never done, and is left out of the items, so that no client runs it. */
  end(status: "completed" | "incomplete"): TypedEvent[] {
    if (!this.#run && this.items.length === 0) this.#open("text");
    const isCallOpen = this.#run?.kind === "call";
    if (!isCallOpen) this.#close(status);
    const texts = this.items.filter(({ type }) => type !== "function_call");
    if (this.options.carrier === "last" && texts.length > 0) {
      const empty: OutputItem = { type: "reasoning", id: newId("rs"), status: "completed", content: [], summary: [] };
      const item = { ...empty, id: idCarrying(empty.id, [...texts, empty]) };
      const output_index = this.items.length + Number(isCallOpen);
      for (const step of ["added", "done"])
        this.#events.push({ type: `response.output_item.${step}`, output_index, item });
      this.items.push(item);
    }
    return this.#events.splice(0);
  }

  #itemOf({ id, kind, call, text, logprobs }: Run, status: OutputItem["status"]): OutputItem {
    if (call) return { type: "function_call", id, status, ...call, arguments: text };
    if (kind === "text") {
      const part = { type: "output_text" as const, text, annotations: [], logprobs: [...logprobs] };
      return { type: "message", id, status, role: "assistant", content: [part] };
    }
    const summary = this.options.summarizes ? [{ type: "summary_text" as const, text }] : [];
    return { type: "reasoning", id, status, content: [{ type: "reasoning_text", text }], summary };
  }

  /** Of the open item. */
  #emit(name: string, fields: object): void {
    const item_id = name.startsWith("output_item") ? undefined : this.#run?.id;
    this.#events.push({ type: `response.${name}`, item_id, output_index: this.items.length, ...fields });
  }

  #emitParts(step: "added" | "done", item: OutputItem): void {
    if (item.type === "function_call") return;
    this.#emit(`content_part.${step}`, { content_index: 0, part: item.content[0] });
    if (item.type === "reasoning" && this.options.summarizes)
      this.#emit(`reasoning_summary_part.${step}`, { summary_index: 0, part: item.summary[0] });
  }

  #emitText(step: "delta" | "done", { kind, call }: Run, text: string, logprobs: readonly Logprob[]): void {
    const fields = step === "delta" ? { delta: text } : call ? { name: call.name, arguments: text } : { text };
    if (kind === "call") this.#emit(`function_call_arguments.${step}`, fields);
    else if (kind === "text") this.#emit(`output_text.${step}`, { content_index: 0, ...fields, logprobs });
    else this.#emit(`reasoning_text.${step}`, { content_index: 0, ...fields });
    if (kind === "reasoning" && this.options.summarizes)
      this.#emit(`reasoning_summary_text.${step}`, { summary_index: 0, ...fields });
  }

  #open(kind: Run["kind"], call?: Run["call"]): void {
    this.#close("completed");
    this.#run = { id: newId(PREFIXES[kind]), kind, ...(call && { call }), text: "", logprobs: [] };
    const item = this.#itemOf(this.#run, "in_progress");
    const noParts = { ...("content" in item && { content: [] }), ...("summary" in item && { summary: [] }) };
    this.#emit("output_item.added", { item: { ...item, ...noParts } });
    this.#emitParts("added", item);
  }

  #extend(text: string): void {
    const run = this.#run as Run;
    const { logprobOf } = this.options;
    const logprobs = run.kind === "text" && logprobOf ? tokensSpelling(text, this.#held).map(logprobOf) : [];
    run.text += text;
    run.logprobs.push(...logprobs);
    this.#emitText("delta", run, text, logprobs);
  }

  #close(status: OutputItem["status"]): void {
    const run = this.#run;
    if (!run) return;
    const item = this.#itemOf(run, status);
    // The AI SDK takes a call's id from its last event, even in a stream.
    if (this.options.carrier === "each" || (this.options.carrier && run.call)) item.id = idCarrying(item.id, [item]);
    this.#emitText("done", run, run.text, run.logprobs);
    this.#emitParts("done", item);
    this.#emit("output_item.done", { item });
    this.items.push(item);
    this.#run = undefined;
  }
}

/** The last tokens, without those before them that spelt a marker or the space after it. */
function tokensSpelling(text: string, tokens: readonly GeneratedToken[]): readonly GeneratedToken[] {
  let start = tokens.length;
  for (let left = text.length; start > 0 && (left > 0 || tokens[start - 1]?.text === ""); start--)
    left -= (tokens[start - 1] as GeneratedToken).text.length;
  return tokens.slice(start);
}
