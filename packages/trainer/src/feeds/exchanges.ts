// Reading files of prompts and replies.
import { type Exchange, exchangeOf, isExchange, readRecords } from "@offramp/data";
import { InputError } from "@offramp/kernels";

export interface Reading {
  readonly cacheDir?: string | undefined;
  readonly skipBadRecords?: boolean | undefined;
  /** Records that name one are text, whatever else they hold. */
  readonly textField?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Whether the data's first record is a conversation, or a prompt and its completion. */
export async function holdsExchanges(paths: readonly string[], reading: Reading): Promise<boolean> {
  if (reading.textField !== undefined) return false;
  for await (const { fields } of readRecords({ ...reading, paths })) return isExchange(fields);
  return false;
}

/** What `use` makes of each record. It may refuse one with an `InputError`, which is then told with its place, or skipped. */
export async function readExchanges<Item>(
  paths: readonly string[],
  reading: Reading,
  use: (exchange: Exchange) => Item,
): Promise<{ items: Item[]; skipped: number }> {
  const items: Item[] = [];
  let skipped = 0;
  for await (const { fields, path, line } of readRecords({ ...reading, paths, onSkip: () => skipped++ })) {
    reading.signal?.throwIfAborted();
    try {
      items.push(use(exchangeOf(fields)));
    } catch (cause) {
      if ((cause as Error).name !== "InputError") throw cause;
      if (!reading.skipBadRecords)
        throw new InputError(
          `${path}, line ${line}: ${(cause as Error).message} --skip-bad-records leaves such records out.`,
          { cause },
        );
      skipped++;
    }
  }
  if (items.length > 0) return { items, skipped };
  throw new InputError(
    `${paths.join(", ")} holds no record that can be used${skipped > 0 ? `; ${skipped} were skipped` : ""}.`,
  );
}
