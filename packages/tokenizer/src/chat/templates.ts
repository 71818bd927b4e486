import { InputError } from "@offramp/base";
import type { Settings } from "../pipeline/definition.js";
import type { Render } from "./jinja.js";
import type { JsonRecord } from "./messages.js";

const RECENT_RENDERINGS = 8;

/** A tokenizer's templates, by name. Each is compiled on first use, so a broken one does not stop plain prompts. */
export class ChatTemplates {
  private readonly sources: ReadonlyMap<unknown, unknown>;
  private readonly compiled: Map<string, Render> = new Map();
  /** The latest renderings, since making an example asks for the same ones several times. */
  private readonly recent: Map<string, string> = new Map();
  /** `bos_token` and the like. A role with no token stays undefined, as in transformers. */
  private readonly specialTokens: JsonRecord;

  /** Jinja is loaded only if there is a template. */
  static async of(settings: Settings): Promise<ChatTemplates> {
    return new ChatTemplates(settings, settings.chat_template ? await import("./jinja.js") : undefined);
  }

  private constructor(
    settings: Settings,
    private readonly jinja: typeof import("./jinja.js") | undefined,
  ) {
    const given = settings.chat_template;
    const named = Array.isArray(given) ? given : [{ name: "default", template: given }];
    this.sources = new Map(named.map((entry) => [entry?.name, entry?.template]));
    this.specialTokens = Object.fromEntries(
      Object.entries(settings).filter(([key, token]) => key.endsWith("_token") && token !== null),
    );
  }

  get hasDefault(): boolean {
    return this.sourceOf("default") !== undefined;
  }

  mention(text: string): boolean {
    return [...this.sources.values()].some((source) => typeof source === "string" && source.includes(text));
  }

  /** Only with a fixed date is a rendering sure to be the same again. */
  render(variables: JsonRecord, now?: Date, asFirstReleased?: boolean): string {
    if (!now) return this.interpret(variables, now, asFirstReleased);
    const key = JSON.stringify([variables, now, asFirstReleased]);
    const text = this.recent.get(key) ?? this.interpret(variables, now, asFirstReleased);
    this.recent.set(key, text);
    if (this.recent.size > RECENT_RENDERINGS) this.recent.delete(this.recent.keys().next().value as string);
    return text;
  }

  private interpret(variables: JsonRecord, now?: Date, asFirstReleased?: boolean): string {
    const source = (variables.tools ? this.sourceOf("tool_use") : undefined) ?? this.sourceOf("default");
    if (source === undefined || !this.jinja) {
      throw new InputError(
        "This model has no default chat template, so it cannot take chat messages. Give it a plain prompt, use the " +
          "model's instruct version, or put a chat_template.jinja in its folder.",
      );
    }
    try {
      const render = this.compiled.get(source) ?? this.jinja.compileTemplate(source);
      this.compiled.set(source, render);
      return render({ ...this.specialTokens, tools: null, documents: null, ...variables }, now, asFirstReleased);
    } catch (cause) {
      const reason = (cause as Error).message.slice(0, 500).replace(/\.$/, "");
      throw new InputError(
        cause instanceof this.jinja.TemplateRefusal
          ? `The model's chat template refuses these messages: ${reason}. Change the messages to suit it.`
          : `The model's chat template failed: ${reason}. Give a plain prompt, or put a working chat_template.jinja ` +
              "in the model's folder.",
        { cause },
      );
    }
  }

  private sourceOf(name: string): string | undefined {
    const source = this.sources.get(name);
    return typeof source === "string" && source !== "" ? source : undefined;
  }
}
