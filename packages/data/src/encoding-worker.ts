// The entry point of a thread that tokenizes. It answers each list of texts in turn.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { deserializeTokenizer, type Tokenizer } from "@offramp/tokenizer/internal";
import { encodeTexts } from "./encoding-job.js";

const port = parentPort as MessagePort;
const tokenizer: Tokenizer = deserializeTokenizer(workerData as string);

port.on("message", (texts: string[]) => {
  const encoded = encodeTexts(tokenizer, texts);
  port.postMessage(encoded, [encoded.ids.buffer, encoded.ends.buffer]);
});
