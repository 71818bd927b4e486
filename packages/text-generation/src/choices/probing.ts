// A model's exits on prompts, which answer only the question that they were tuned for.
import { isDeepStrictEqual } from "node:util";
import type { Probe, PromptExits, PromptTask } from "@offramp/early-exit";
import type { AskedChoice } from "../choice-settings.js";
import type { Prompt } from "../prompt.js";
import { probesAt } from "../prompt-exit-settings.js";
import type { Question, Questions } from "./question.js";

/** The layers at which a prompt's states are pooled. */
export interface Probing {
  /** One with no probe only records. */
  readonly stops: readonly { readonly layer: number; readonly probe?: Probe }[];
  /** The first tokens, which all such prompts share. They are not pooled, and so may come from the cache. */
  readonly unpooled: number;
  /** The choice of each of a probe's outputs. */
  readonly choices: readonly string[];
}

export class TunedQuestion {
  #framing: Question["framing"] | undefined;

  constructor(
    readonly exits: PromptExits,
    private readonly task: Extract<PromptTask, { kind: "choices" }>,
    private readonly questions: Questions,
  ) {}

  get choices(): readonly string[] {
    return this.task.question.choices;
  }

  /** A request with these choices, or with none, is by default asked as the exits' prompts were. */
  withDefaults(prompt: Prompt, asked: AskedChoice): AskedChoice {
    if (asked.choices && !this.#hasOurs(asked.choices)) return asked;
    const { choices, chat, system, chatVariables, wholeReply } = this.task.question;
    const isText = typeof prompt === "string";
    const [first] = prompt as readonly (number | { readonly role?: string })[];
    const takesSystem = isText ? asked.chat !== false : typeof first === "object" && first.role !== "system";
    return {
      ...asked,
      choices: asked.choices ?? choices,
      chat: asked.chat ?? (isText ? chat : undefined),
      system: asked.system ?? (takesSystem ? system : undefined),
      chatVariables: asked.chatVariables ?? chatVariables,
      wholeReply: asked.wholeReply ?? wholeReply,
    };
  }

  /** What the exits were tuned with, where a question has something else. */
  differenceFrom({ choices, framing }: Question): string | undefined {
    if (!this.#hasOurs(choices)) return `the choices ${this.choices.map((one) => JSON.stringify(one)).join(", ")}`;
    this.#framing ??= this.questions.encode("a", this.task.question)?.framing;
    if (!isDeepStrictEqual(framing.rest, this.#framing?.rest)) return "another `chat`, `chatVariables` or `wholeReply`";
    return this.task.anySystem || framing.system === this.#framing?.system ? undefined : "another `system`";
  }

  /** Undefined for a prompt that lacks the start of those that were tuned on, which may be their instruction. */
  probingFor(question: Question, layers: readonly number[] | undefined): Probing | undefined {
    const stops = probesAt(this.exits, layers).map((probe) => ({ layer: probe.layer, probe }));
    const unpooled = question.tokensOfStart(this.task.start);
    return unpooled === undefined ? undefined : { stops, unpooled, choices: this.choices };
  }

  #hasOurs(choices: readonly string[]): boolean {
    return isDeepStrictEqual(choices.toSorted(), this.choices.toSorted());
  }
}
