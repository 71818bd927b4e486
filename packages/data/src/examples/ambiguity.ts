// A field that passes for metadata is part of the prompt after all, if nothing else tells the records' prompts apart.

import { InputError } from "@offramp/base";
import type { JsonRecord } from "@offramp/tokenizer";
import { isKind } from "../common/metadata.js";
import { hashJson } from "../files/hashing.js";
import type { Exchange } from "./exchange.js";
import { type ExampleFields, isListed, type Layout } from "./layout.js";

export class Ambiguity {
  /** The first record with each prompt. */
  private readonly firsts: Map<string, { reply: string; kinds: JsonRecord }> = new Map();
  /** Of the later ones, how many differ from it in their reply and in each field. */
  private readonly clashes: Map<string, number> = new Map();

  add(fields: JsonRecord, layout: Layout, { messages }: Exchange, given: ExampleFields): void {
    const settled = [Object.values(layout).flat(), given.ignoreFields].flat().filter((name) => name !== undefined);
    const kinds = Object.entries(fields).filter(([name]) => isKind(name) && !isListed(name, settled));
    if (kinds.length === 0 || (given.promptField && given.replyField)) return;
    const [prompt, reply] = [hashJson(messages.slice(0, -1)), hashJson(messages.at(-1))];
    const first = this.firsts.get(prompt);
    if (!first) this.firsts.set(prompt, { reply, kinds: Object.fromEntries(kinds) });
    if (!first || first.reply === reply) return;
    for (const [name, value] of kinds)
      if (String(first.kinds[name]) !== String(value)) this.clashes.set(name, (this.clashes.get(name) ?? 0) + 1);
  }

  check(records: number): void {
    const [name, count] = [...this.clashes].find(([, count]) => 2 * count >= records) ?? [];
    if (name === undefined) return;
    throw new InputError(
      `${count} of ${records} records repeat a prompt with another reply and another ${JSON.stringify(name)}, which the ` +
        `model would not see. Add it to \`promptField\`, make it the \`systemField\`, or give \`ignoreFields\` ${JSON.stringify(name)}.`,
    );
  }
}
