// The entry point of a thread that tokenizes.

import { deserializeTokenizer } from "@offramp/tokenizer";
import { Tinypool } from "tinypool";
import { type Encoded, textEncoder } from "./text-encoder.js";

const { workerData } = Tinypool;
const encoder = textEncoder({ ...workerData, tokenizer: await deserializeTokenizer(workerData.tokenizer) });

export default (texts: string[]): Encoded => encoder.encode(texts);
