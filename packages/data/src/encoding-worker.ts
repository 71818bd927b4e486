// The entry point of a thread that tokenizes. It answers each list of texts in turn.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { deserializeTokenizer } from "@offramp/tokenizer";
import { encodeTexts } from "./encoding-job.js";
import { type DocumentTokenizer, documentTokenizer } from "./special-tokens.js";

const port = parentPort as MessagePort;
const tokenizer: DocumentTokenizer = documentTokenizer(deserializeTokenizer(workerData[0]), workerData[1]);

port.on("message", (texts: string[]) => {
  const encoded = encodeTexts(tokenizer, texts);
  port.postMessage(encoded, [encoded.ids.buffer, encoded.ends.buffer]);
});
