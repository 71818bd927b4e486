// The one reader of examples, for training and for scoring.

import { InputError, isInputError } from "@offramp/base";
import type { JsonRecord } from "@offramp/tokenizer";
import { listNames } from "../common/field-names.js";
import { listQuoted, listSome } from "../common/messages.js";
import { isMetadata, wordsOf } from "../common/metadata.js";
import type { ReadOptions } from "../common/options.js";
import { follows } from "../common/rules.js";
import type { DataFile, Listing } from "../files/listing.js";
import { splitFieldCheck } from "../records/other-fields.js";
import { type DataRecord, placeOf, readRecords, rejectRecord, SAMPLED_RECORDS } from "../records/records.js";
import { checkOtherFields, FieldError } from "./accounting.js";
import { Ambiguity } from "./ambiguity.js";
import { chatExamples, completionExample, type Encoding } from "./encode.js";
import type { Example } from "./example.js";
import { type Exchange, exchangeOf, isWeighted } from "./exchange.js";
import { examplesByFirstRules, isExampleByFirstRules } from "./first-rules.js";
import { type Label, labelOf } from "./labels.js";
import {
  type ExampleFields,
  hasPartOfExample,
  isEmpty,
  isListed,
  isMessage,
  layoutOf,
  NAME_THE_FIELDS,
  withInnerFields,
} from "./layout.js";
import { withReply } from "./unanswered.js";

export interface ExampleOptions extends ExampleFields, Omit<ReadOptions, "onProgress">, Pick<Encoding, "now"> {
  /** Whether a prompt and its reply go through the chat template. Default: if there is one. */
  readonly format?: "chat" | "completion" | undefined;
  /** Whether a prompt may lack its reply, which is then a stand-in. */
  readonly repliesOptional?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface ExampleRecord {
  /** Several if the template rewrites earlier turns. */
  readonly examples: Example[];
  /** The last reply that is learnt, if it is only text. */
  readonly reference: string | undefined;
  /** If its reply could be one. */
  readonly label?: Label | undefined;
}

/** No vocabulary's tokens are longer on average, so a text of more cannot fit and need not be encoded. */
const MOST_CHARACTERS_A_TOKEN = 256;
const TEXT_NAME = /^(text|contents?|body|document|raw content)$/;
const CLASS_NAME = /(^| )(labels?|class|category|intent|sentiment)$/;

/** A stored run keeps its rules, unless it is told to read its data in a way that they lack, which makes it another run. */
export function usesFirstRules(options: ExampleOptions): boolean {
  const { format, promptField, replyField, systemField } = options;
  return !follows(options, "exampleLayouts") && format !== "chat" && !(promptField ?? replyField ?? systemField);
}

/** Whether the first records are examples, and not text. Where they could be examples by other names, it asks. */
export async function holdsExamples(files: readonly DataFile[], options: ExampleOptions): Promise<boolean> {
  const { textField, promptField, replyField, systemField, ignoreFields } = options;
  const isNamed = (promptField ?? replyField ?? systemField) !== undefined;
  if (isNamed && textField !== undefined)
    throw new InputError(
      "`textField` reads plain text, and `promptField`, `replyField` and `systemField` read examples. Give one kind.",
    );
  if (isNamed || textField !== undefined) return isNamed;
  const sample: DataRecord[] = [];
  for await (const record of readRecords(files, { ...options, skipBadRecords: true, onNotice: undefined })) {
    const fields = options.repliesOptional ? withReply(record.fields, options) : record.fields;
    if (usesFirstRules(options) ? isExampleByFirstRules(fields) : layoutOf(fields, options)) return true;
    if (sample.push(record) === SAMPLED_RECORDS) break;
  }
  const filled = sample.flatMap(({ fields }) => Object.keys(fields).filter((name) => !isEmpty(fields[name])));
  const names = [...new Set(filled)].filter(
    (name) => !isMetadata(name) && !isListed(name, ignoreFields) && !/^column \d+$/.test(name),
  );
  const has = (pattern: RegExp): boolean => names.some((name) => pattern.test(wordsOf(name)));
  const couldBe = has(TEXT_NAME)
    ? has(CLASS_NAME) || hasPartOfExample(names)
    : names.length > 1 || hasPartOfExample(names);
  if (sample.length === 0 || usesFirstRules(options)) return false;
  const { file, fields } = sample[0] as DataRecord;
  if (sample.every((record) => isMessage(record.fields)))
    throw new InputError(
      `${file.path} has a record for each message. Write one for each conversation, as {"messages": [...]}, or read the ` +
        "messages as plain text with `textField`.",
    );
  if (!couldBe) return false;
  throw new InputError(
    `${file.path} could hold examples or plain text. ${listNames(Object.keys(fields))}. ${NAME_THE_FIELDS}, or the one ` +
      "column of plain text with `textField`.",
  );
}

/** Reads any number of files, and then says once what it left out of them. */
export class ExampleReader {
  skipped: number = 0;
  private readonly encoding: Encoding;
  private readonly leftOut: Set<string> = new Set();
  private readonly ambiguity: Ambiguity = new Ambiguity();
  private records: number = 0;
  /** The places of the records that spell a special token, and of those whose prompt is empty. */
  private readonly spelling: string[] = [];
  private readonly unprompted: string[] = [];
  private firstSkipped: string = "";

  constructor(
    model: Pick<Encoding, "tokenizer" | "endTokens">,
    private readonly options: ExampleOptions & Pick<Encoding, "longest">,
  ) {
    const { tokenizer, endTokens } = model;
    const { longest, now = new Date(), specialTokens, format } = options;
    if (format === "chat" && !tokenizer.hasChatTemplate)
      throw new InputError(
        "`format` chat needs a chat template, and the model has none. Use an instruct model, or `format` completion.",
      );
    const onLeftOut = (name: string): void => void this.leftOut.add(name);
    this.encoding = { tokenizer, endTokens, longest, now, specialTokens, onLeftOut };
  }

  /** `check` may refuse a record with an `InputError`, which is then told with its place, or skipped. */
  async read({ paths, files }: Listing, check?: (record: ExampleRecord) => void): Promise<ExampleRecord[]> {
    const { options } = this;
    const found: ExampleRecord[] = [];
    const skippedBefore = this.skipped;
    const onSkip = (message: string): void => {
      if (this.skipped++ === skippedBefore) this.firstSkipped = message;
    };
    const onOtherFile = ({ path, inFolder }: DataFile): void => {
      const problem = `${path} holds no prompts and replies, as the other data does.`;
      if (!inFolder) throw new InputError(`${problem} Leave it out, or use it in a run of its own.`);
      options.onNotice?.(`${problem} It is left out.`);
    };
    const isFirst = usesFirstRules(options);
    const reading = { ...options, textField: options.replyField, asWritten: !isFirst, onSkip };
    const checkSplit = splitFieldCheck("`ignoreFields` FIELD");
    for await (const { fields, file, line } of readRecords(files, reading, onOtherFile)) {
      options.signal?.throwIfAborted();
      const place = placeOf(file, line);
      const heeded = Object.entries(fields).filter(([name]) => !isFirst && !isListed(name, options.ignoreFields));
      checkSplit(Object.fromEntries(heeded), place);
      try {
        const record = this.recordOf(fields, place);
        if (record) check?.(record);
        if (record) found.push(record);
      } catch (cause) {
        if (!isInputError(cause)) throw cause;
        if (cause instanceof FieldError) throw new InputError(`${place}: ${cause.message}`, { cause });
        rejectRecord(file, line, cause.message, reading);
      }
    }
    if (found.length > 0) return found;
    const skipped = this.skipped - skippedBefore;
    const why = skipped > 0 ? ` All ${skipped} were skipped, such as ${this.firstSkipped}` : "";
    throw new InputError(`${paths.join(", ")} holds no record that can be used.${why}`);
  }

  /** Judges what only all the records together show. */
  finish(): void {
    const { records, spelling, unprompted, leftOut, skipped } = this;
    const { specialTokens, onNotice } = this.options;
    if (records > 0 && unprompted.length === records)
      throw new InputError(
        `Every prompt is empty, from ${unprompted[0]} on. Name the prompts' column with \`promptField\`.`,
      );
    this.ambiguity.check(records);
    if (2 * spelling.length > records && specialTokens === undefined) {
      throw new InputError(
        `${spelling.length} of ${records} records spell a special token, such as ${spelling[0]}. Give \`specialTokens\` tokens if that means ` +
          "the token, with `format` completion if the prompts are laid out already, or `specialTokens` text if it is only text.",
      );
    }
    if (spelling.length > 0 && specialTokens === undefined)
      onNotice?.(
        `${spelling.length} of ${records} records spell a special token, which stays text: ${listSome(spelling)}.`,
      );
    if (unprompted.length > 0)
      onNotice?.(`${unprompted.length} of ${records} records have an empty prompt: ${listSome(unprompted)}.`);
    if (leftOut.size > 0) onNotice?.(`Left out of the examples: ${listQuoted([...leftOut])}.`);
    if (skipped > 0) onNotice?.(`Bad records skipped: ${skipped}, such as ${this.firstSkipped}`);
  }

  private recordOf(record: JsonRecord, place: string): ExampleRecord | undefined {
    const { options, encoding } = this;
    if (usesFirstRules(options)) return { examples: examplesByFirstRules(record, encoding), reference: undefined };
    const flat = withInnerFields(record, options, encoding.onLeftOut);
    const given = options.repliesOptional ? withReply(flat, options) : flat;
    const layout = layoutOf(given, options);
    if (!layout)
      throw new InputError(
        `it needs "messages", or a prompt and a reply. ${listNames(Object.keys(given))}. ${NAME_THE_FIELDS}.`,
      );
    const isWeight = (name: string): boolean =>
      wordsOf(name) === "weight" &&
      !Object.values(layout).flat().includes(name) &&
      !options.replyField &&
      !isListed(name, options.ignoreFields);
    const fields = Object.fromEntries(Object.entries(given).filter(([name]) => !isWeight(name)));
    if (Object.keys(given).some((name) => isWeight(name) && !isWeighted(name, given[name]))) {
      this.leftOut.add("records whose weight is 0");
      return undefined;
    }
    const exchange = exchangeOf(fields, layout, options.ignoreFields);
    checkOtherFields(fields, layout, exchange, options, encoding.onLeftOut);
    const isChat = encoding.tokenizer.hasChatTemplate && options.format !== "completion";
    const format = exchange.isPair && !isChat ? "completion" : "chat";
    const examples = this.encode(exchange, format);
    this.count(exchange, place);
    this.ambiguity.add(fields, layout, exchange, options);
    const last = exchange.messages[exchange.isLearnt.lastIndexOf(true)];
    return { examples, reference: last?.tool_calls ? undefined : last?.content, label: labelOf(exchange, format) };
  }

  private encode(exchange: Exchange, format: Label["format"]): Example[] {
    const { tokenizer, longest } = this.encoding;
    const characters = exchange.messages.reduce((sum, { content }) => sum + content.length, 0);
    if (characters > MOST_CHARACTERS_A_TOKEN * longest)
      throw new InputError(`it has ${characters} characters, but a sequence holds ${longest} tokens. Shorten it.`);
    if (format === "completion") return [completionExample(exchange, this.encoding)];
    if (tokenizer.hasChatTemplate) return chatExamples(exchange, this.encoding);
    throw new InputError(
      'it has messages, but the model has no chat template. Use an instruct model, or {"prompt", "completion"} records.',
    );
  }

  private count({ messages }: Exchange, place: string): void {
    this.records++;
    const spelt = this.encoding.tokenizer.specialTokenIn(messages.map(({ content }) => content).join("\n"));
    if (spelt !== undefined) this.spelling.push(`${spelt} at ${place}`);
    const prompts = messages.filter(({ role }) => role === "user");
    if (prompts.length > 0 && prompts.every(({ content }) => isEmpty(content))) this.unprompted.push(place);
  }
}
