// The entry point of a thread that tokenizes.

import { deserializeTokenizer } from "@offramp/tokenizer";
import { Tinypool } from "tinypool";
import { documentTokenizer } from "../tokens/special-tokens.js";
import { type Encoded, encodeTexts } from "./encoding-pool.js";

const { workerData } = Tinypool;
const tokenizer = await deserializeTokenizer(workerData.tokenizer);
const encoder = documentTokenizer({ ...workerData, tokenizer });

export default (texts: string[]): Encoded => encodeTexts(encoder, texts);
