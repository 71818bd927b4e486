import { type Exchange, encodeOpening } from "@offramp/data/internal";
import { InputError } from "@offramp/kernels/internal";
import { type LocateOptions, locateModel, openTokenizer } from "@offramp/models/internal";
import type { Tokenizer } from "@offramp/tokenizer";
import type { Reply, Request } from "../assessment/generator.js";
import { readExchanges } from "../feeds/exchanges.js";
import { PredictionsFile } from "../records/predictions.js";
import { isExactMatch, rougeL } from "./measures.js";

type Mode = Request["mode"];

/** What this needs of a `TextGenerator`. */
export interface Replier {
  readonly exits: readonly number[];
  readonly drafter: number | undefined;
  readonly threshold: number | undefined;
  readonly contextLength: number;
  generate(
    prompt: number[],
    request: Partial<Request>,
  ): Promise<Reply & { readonly text: string; readonly finishReason: string }>;
}

export interface RepliesOptions extends Omit<LocateOptions, "tokenizerOnly"> {
  /** Records with `messages`, of which the last reply is the reference, or with a `prompt` and a `completion`. */
  readonly data: readonly string[];
  readonly skipBadRecords?: boolean | undefined;
  /** Default: every one that the model can run. */
  readonly mode?: Mode | undefined;
  /** For `early-exit`. Default: the calibrated one. */
  readonly thresholds?: readonly number[] | undefined;
  /** Default: twice the longest reference. */
  readonly maxTokens?: number | undefined;
  /** A file to write every reply to. */
  readonly predictions?: string | undefined;
  readonly onProgress?: ((done: number, total: number) => void) | undefined;
}

export interface ModeScore {
  readonly mode: Mode;
  readonly threshold?: number | undefined;
  /** These two are means over the examples. */
  readonly exactMatch: number;
  readonly rougeL: number;
  /** The share of the tokens that an exit emitted, or drafted rightly. */
  readonly exitShare: number;
  /** Of one reply at a time, after its first token. */
  readonly tokensPerSecond: number;
}

export interface RepliesEvaluation {
  readonly examples: number;
  readonly skipped: number;
  readonly modes: ModeScore[];
}

function questionOf(tokenizer: Tokenizer, exchange: Exchange): { prompt: number[]; reference: string } {
  if ("prompt" in exchange)
    return { prompt: encodeOpening(tokenizer, exchange.prompt), reference: exchange.completion };
  const last = exchange.messages.findLastIndex(({ role }) => role === "assistant");
  return {
    prompt: tokenizer.encodeChat(exchange.messages.slice(0, last), { variables: exchange.variables }),
    reference: exchange.messages[last]?.content as string,
  };
}

function decodingsOf(
  { exits, drafter, threshold }: Replier,
  { mode, thresholds }: RepliesOptions,
): Pick<ModeScore, "mode" | "threshold">[] {
  if (thresholds && (mode ?? "early-exit") !== "early-exit")
    throw new InputError("--threshold needs --mode early-exit, or no --mode.");
  const early = (thresholds ?? [threshold]).map((one) => ({ mode: "early-exit", threshold: one }) as const);
  if (mode) return mode === "early-exit" ? early : [{ mode }];
  const canEmit = thresholds !== undefined || (threshold !== undefined && exits.some((layer) => layer !== drafter));
  return [{ mode: "full" }, ...(exits.length > 0 ? [{ mode: "speculative" } as const] : []), ...(canEmit ? early : [])];
}

/** Has `generator`, which is the model at `source`, answer each prompt greedily in each mode, and compares with the references. */
export async function evaluateReplies(
  source: string,
  generator: Replier,
  options: RepliesOptions,
): Promise<RepliesEvaluation> {
  const { data, signal, cacheDir, skipBadRecords, onNotice } = options;
  const tokenizer = await openTokenizer(await locateModel(source, { ...options, tokenizerOnly: true }));
  const { items: questions, skipped } = await readExchanges(
    data,
    { cacheDir, skipBadRecords, signal, onNotice },
    (exchange) => {
      const question = questionOf(tokenizer, exchange);
      if (question.prompt.length <= generator.contextLength) return question;
      throw new InputError(
        `its prompt has ${question.prompt.length} tokens, but the model reads at most ${generator.contextLength}.`,
      );
    },
  );
  const maxTokens =
    options.maxTokens ??
    2 * questions.reduce((most, { reference }) => Math.max(most, tokenizer.encodeDocument(reference).length), 8);
  const totals = decodingsOf(generator, options).map((decoding) => ({
    decoding,
    exact: 0,
    rouge: 0,
    tokens: 0,
    fromExits: 0,
    timed: 0,
    seconds: 0,
  }));
  const predictions = options.predictions ? await PredictionsFile.create(options.predictions, data) : undefined;
  try {
    // The modes take turns, so that a change in the machine's speed falls on all of them.
    for (const [index, { prompt, reference }] of questions.entries()) {
      for (const total of totals) {
        const { text, tokens, stats, finishReason } = await generator.generate(prompt, {
          ...total.decoding,
          temperature: 0,
          maxTokens,
          signal,
        });
        const scores = { exactMatch: isExactMatch(text, reference), rougeL: rougeL(text, reference) };
        total.exact += Number(scores.exactMatch);
        total.rouge += scores.rougeL;
        total.tokens += tokens.length;
        total.fromExits += tokens.filter(({ exit }) => exit !== null).length;
        // The time runs to the end token, if there was one.
        total.timed += Math.max(0, tokens.length - Number(finishReason === "length"));
        total.seconds += stats.decodeSeconds;
        await predictions?.write([
          {
            example: index + 1,
            ...total.decoding,
            prompt: tokenizer.decode(prompt),
            reference,
            prediction: text,
            finishReason,
            ...scores,
          },
        ]);
      }
      options.onProgress?.(index + 1, questions.length);
    }
  } finally {
    await predictions?.close();
  }
  const modes = totals.map(({ decoding, exact, rouge, tokens, fromExits, timed, seconds }) => ({
    ...{ ...decoding, exactMatch: exact / questions.length, rougeL: rouge / questions.length },
    ...{ exitShare: fromExits / Math.max(1, tokens), tokensPerSecond: timed && timed / seconds },
  }));
  return { examples: questions.length, skipped, modes };
}
