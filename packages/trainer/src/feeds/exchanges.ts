// Reading files of prompts and replies.
import {
  type DataRecord,
  type Exchange,
  exchangeOf,
  isExchange,
  type RecordOptions,
  readRecords,
} from "@offramp/data/internal";
import { InputError } from "@offramp/kernels/internal";

export interface Reading {
  readonly cacheDir?: string | undefined;
  readonly skipBadRecords?: boolean | undefined;
  /** Records that name one are text, whatever else they hold. */
  readonly textField?: string | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onNotice?: ((message: string) => void) | undefined;
}

const SAMPLED_RECORDS = 100;
/** Of records that are surely examples, but not in a layout that is read. */
const ASKING_FIELDS: readonly string[] = ["prompt", "completion", "instruction", "question", "conversations"];

/** Whether any of the first records is a conversation, or a prompt and its completion. It refuses other layouts of those. */
export async function holdsExchanges(paths: readonly string[], { textField, cacheDir }: Reading): Promise<boolean> {
  if (textField !== undefined) return false;
  const sample: DataRecord[] = [];
  for await (const record of readRecords({ paths, cacheDir, skipBadRecords: true })) {
    if (isExchange(record.fields)) return true;
    if (sample.push(record) === SAMPLED_RECORDS) break;
  }
  const names = Object.keys(sample[0]?.fields ?? {});
  const has = (wanted: string): boolean => names.some((name) => name.trim().toLowerCase() === wanted);
  if (has("text") || !ASKING_FIELDS.some(has)) return false;
  throw new InputError(
    `${sample[0]?.path} has the fields ${JSON.stringify(names.slice(0, 30))}. For prompts and replies, name them "prompt" and ` +
      '"completion", or give "messages". To read one as plain text, name it with --text-field.',
  );
}

/** What `use` makes of each record. It may refuse one with an `InputError`, which is then told with its place, or skipped. */
export async function readExchanges<Item>(
  paths: readonly string[],
  reading: Reading & Pick<RecordOptions, "heldOut">,
  use: (exchange: Exchange) => Item,
): Promise<{ items: Item[]; skipped: number }> {
  const items: Item[] = [];
  let skipped = 0;
  let firstProblem = "";
  const onSkip = ({ message }: { message: string }): void => {
    if (skipped++ === 0) firstProblem = message;
  };
  const onOtherFile = (path: string, inFolder: boolean): void => {
    const problem = `${path} holds no prompts and replies, as the other data does.`;
    if (!inFolder) throw new InputError(`${problem} Leave it out, or use it in a run of its own.`);
    reading.onNotice?.(`${problem} It is left out.`);
  };
  for await (const { fields, path, line } of readRecords({ ...reading, paths, onSkip, onOtherFile })) {
    reading.signal?.throwIfAborted();
    try {
      items.push(use(exchangeOf(fields)));
    } catch (cause) {
      if ((cause as Error).name !== "InputError") throw cause;
      const message = `${path}, line ${line}: ${(cause as Error).message}`;
      if (!reading.skipBadRecords)
        throw new InputError(`${message} --skip-bad-records leaves such records out.`, { cause });
      onSkip({ message });
    }
  }
  if (items.length > 0) return { items, skipped };
  const why = skipped > 0 ? ` All ${skipped} were skipped, such as ${firstProblem}` : "";
  throw new InputError(`${paths.join(", ")} holds no record that can be used.${why}`);
}
