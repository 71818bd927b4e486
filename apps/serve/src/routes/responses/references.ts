// Unless it is told `store: false`, the AI SDK sends back only the id of each earlier item. This server keeps no items, so
// that client gets ids that carry them: NAME.1.ITEMS, where 1 is the format's version and ITEMS is JSON in base64url. An
// id grants nothing, since it can say only what its client could have sent in full.
import { z } from "zod";
import { refusal } from "../../errors.js";
import { type InputItem, inputItemSchema, type OutputItem } from "./items.js";

const VERSION = "1";
const MOST_CARRIED = 8;

/** An item with its parts as one text. */
const carriedSchema = inputItemSchema.pick({ type: true, role: true, call_id: true, name: true }).extend({
  id: z.string(),
  ...{ content: z.string().optional(), arguments: z.string().optional() },
});

export const isAiSdk = (userAgent: string | undefined): boolean => /\bai-sdk\//.test(userAgent ?? "");

/** An id that stands for the item called `name`, and that carries these items. */
export function idCarrying(name: string, items: readonly OutputItem[]): string {
  const carried = items.map((item) =>
    carriedSchema.parse("content" in item ? { ...item, content: item.content[0]?.text } : item),
  );
  return [name, VERSION, Buffer.from(JSON.stringify(carried)).toString("base64url")].join(".");
}

function carriedBy(id: string): InputItem[] {
  const [, version, encoded] = id.split(".", 3);
  if (version !== VERSION || !encoded) return [];
  try {
    const items: unknown[] = JSON.parse(Buffer.from(encoded, "base64url").toString());
    return items.length > MOST_CARRIED ? [] : items.map((item) => carriedSchema.parse(item));
  } catch {
    return [];
  }
}

const isReference = ({ type, id, role }: InputItem): boolean => type === "item_reference" || (!type && !role && !!id);

/** Puts in each reference's place the item that it stands for. */
export function withoutReferences(input: readonly InputItem[]): InputItem[] {
  const carried = input.filter(isReference).flatMap(({ id }) => carriedBy(id ?? ""));
  const byName = new Map(carried.map((item) => [item.id, item]));
  return input.map((item, at) => {
    const found = isReference(item) ? byName.get(item.id?.split(".", 1)[0]) : item;
    // Each is used once, or a small body could stand for a huge conversation.
    if (found && found !== item) byName.delete(found.id);
    if (found) return found;
    throw refusal(
      `input.${at}`,
      "this server stores no items, so it cannot follow an item_reference. Send the item itself: " +
        "in the AI SDK, set providerOptions: { openai: { store: false } }.",
    );
  });
}
