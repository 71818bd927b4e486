// A worker thread of `Encoders`.
import { parentPort } from "node:worker_threads";
import { packError } from "@offramp/base";
import { type EncodedType, encodeRows } from "./encode-rows.js";

parentPort?.on("message", ({ values, type }: { values: Float32Array; type: EncodedType }) => {
  try {
    parentPort?.postMessage({ bytes: encodeRows(values, type) });
  } catch (error) {
    parentPort?.postMessage({ error: packError(error) });
  }
});
