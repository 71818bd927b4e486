import type { LogitRequest, Logits, ScoredPlace } from "@offramp/kernels";
import { Reply } from "./reply.js";
import type { GeneratedToken } from "./results.js";
import type { Origin, Row } from "./row.js";
import { type Request, Sequence, type SequenceContext } from "./sequence.js";

/** A prompt for BERT, which reads it both ways and fills each of its masks with one token, all in one pass. */
export class MaskedSequence extends Sequence {
  readonly readable: number;
  readonly firstNeeded: number = 0;
  readonly onlyFills: boolean = false;
  /** The positions of those that are to be filled, and how many the prompt has. */
  readonly #masks: readonly number[];
  readonly #allMasks: number;
  /** The position of the token that ends the first segment, if the model tells segments apart. */
  readonly #boundary: number;
  readonly #filled: Map<number, GeneratedToken> = new Map();

  constructor(context: SequenceContext, request: Request, hasSegments: boolean) {
    const { promptIds: ids, settings } = request;
    super(context, request, ids.length);
    const { tokenizer } = context;
    const masks = [...ids.keys()].filter((at) => ids[at] === tokenizer.specialId("[MASK]"));
    this.readable = ids.length;
    this.#masks = masks.slice(0, settings.maxTokens);
    this.#allMasks = masks.length;
    this.#boundary = hasSegments ? ids.indexOf(tokenizer.specialId("[SEP]") as number) : -1;
    this.#replyOnceFilled();
  }

  get openRows(): readonly Row[] {
    return this.rows.filter(({ position }) => this.#masks.includes(position) && !this.#filled.has(position));
  }

  positionsAt(index: number): readonly [first: number, second: number] {
    return [index, Number(this.#boundary >= 0 && index > this.#boundary)];
  }

  wantedRows(): readonly Row[] {
    return this.openRows;
  }

  mayWait(): boolean {
    return this.done;
  }

  requestFor({ position }: Row): LogitRequest {
    return { topCount: this.settings.topLogprobs, sampling: this.sampler.samplingAt(position) };
  }

  accept({ position }: Row, logits: Logits, early?: Origin): void {
    const prediction = !this.done && this.predict(logits, (id) => this.context.tokenizer.decode([id]));
    if (!prediction) return;
    const { place: id, logit } = logits.draws()[0] as ScoredPlace;
    const origin: Origin = early ?? { source: "full", exit: null };
    const logprob = logit - prediction.normaliser;
    this.#filled.set(position, { id, text: "", logprob, ...origin, ...prediction.alternatives });
    this.passes = 1;
    this.#replyOnceFilled();
  }

  /** There is a token for each mask. It carries the prompt's text before it and, if it is the last, after it too. */
  #replyOnceFilled(): void {
    const [masks, { tokens: ids }, { tokenizer }] = [this.#masks, this, this.context];
    if (this.#filled.size < masks.length) return;
    const whole = ids.map((id, at) => this.#filled.get(at)?.id ?? id);
    const reply = new Reply(tokenizer.streamDecoder(), this.settings.stop);
    let copied = Number(ids[0] === tokenizer.specialId("[CLS]"));
    for (const at of masks) {
      const end = at === masks.at(-1) ? ids.length - Number(ids.at(-1) === tokenizer.specialId("[SEP]")) : at + 1;
      if (!reply.stopped)
        this.listener.tokens(reply.push(this.#filled.get(at) as GeneratedToken, whole.slice(copied, end)));
      copied = end;
    }
    this.listener.tokens(reply.finish());
    this.finish(masks.length < this.#allMasks && !reply.stopped ? "length" : "stop");
  }
}
