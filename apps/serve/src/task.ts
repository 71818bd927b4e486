import { type InputError, isInputError } from "@offramp/base";
import { HttpError } from "./errors.js";
import type { Exchange } from "./exchange.js";
import type { Kind, Loaded, Model } from "./model.js";
import type { Service } from "./service.js";
import { unavailable } from "./supervisor.js";

/** What a request calls its prompts and the library's settings, for errors. */
export type Fields = { readonly prompt: string } & Readonly<Record<string, string>>;

/** Wider than a setting's key, since a step of it may be an index or a tool's name. */
const KEY = /`([\w.:-]+)`/g;

/** The library's refusal, in the words of the request. One that names none of its settings is about the prompt. */
export function refusalOf({ message, key = "", fault }: InputError, fields: Fields): HttpError {
  const fieldOf = (name: string): string | undefined => (Object.hasOwn(fields, name) ? fields[name] : undefined);
  const problem = message.replace(KEY, (written, name: string) => fieldOf(name) ?? written);
  if (fault === "prompt-too-long")
    return new HttpError(400, problem, { param: fields.prompt, code: "context_length_exceeded" });
  const field =
    fault === "cannot-score-prompt" ? "logprobs" : (fieldOf(key) ?? fieldOf(key.replace(/\..*/s, "")) ?? fields.prompt);
  return new HttpError(400, problem, { param: field.split(".")[0] });
}

/** What to answer for a failure that is not the client's fault. */
export async function explainFailure({ log }: Pick<Service, "log">, model: Loaded, error: unknown): Promise<unknown> {
  if (error instanceof HttpError) return error;
  if (error === (await Promise.race([model.engine.stopped, undefined]))) return unavailable("restarting");
  if (!isInputError(error)) return error;
  if (error.fault === "not-a-number") {
    model.isDamaged = true;
    log("error", error.message);
  }
  return new HttpError(500, error.message);
}

/** The faults of an `InputError` that no change to the request would have avoided. */
const SERVER_FAULTS: readonly unknown[] = ["not-a-number", "out-of-memory"];

/** A request's work that reads tokens and writes none. It has its places in the queue until the exchange ends. */
export class Task<Of extends Kind> {
  readonly model: Model<Of>;

  /** `sequences` are the places that it takes. An encoder's whole batch takes one. */
  constructor(
    private readonly service: Service<Of>,
    private readonly exchange: Exchange,
    private readonly order: { readonly sequences: number; readonly fields: Fields },
  ) {
    this.model = service.supervisor.model;
    service.queue.admit(exchange, order.sequences);
  }

  async run<Result>(work: (model: Model<Of>, signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const { service, model, order } = this;
    service.queue.open += order.sequences;
    try {
      const result = await work(model, this.exchange.signal);
      model.isDamaged = false;
      return result;
    } catch (error) {
      const isRefusal = isInputError(error) && !SERVER_FAULTS.includes(error.fault);
      throw isRefusal ? refusalOf(error, order.fields) : await explainFailure(service, model, error);
    } finally {
      service.queue.open -= order.sequences;
    }
  }

  /** For the log and the metrics. */
  count(promptTokens: number): void {
    this.service.metrics.countPrompt(promptTokens);
    if (this.exchange.logged) this.exchange.logged.promptTokens = promptTokens;
  }
}
