// The entry point of a thread that makes examples.

import { deserializeTokenizer, type JsonRecord } from "@offramp/tokenizer";
import { Tinypool } from "tinypool";
import { type Outcome, outcomesOf } from "./record.js";

const { tokenizer, endTokens, settings } = Tinypool.workerData;
const model = { tokenizer: await deserializeTokenizer(tokenizer), endTokens };

export default (records: JsonRecord[]): Outcome[] => outcomesOf(records, model, settings);
