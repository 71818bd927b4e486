import { availableThreads } from "@offramp/base";
import { prepareDataset } from "@offramp/data";
import { backendSettings } from "@offramp/kernels";
import { openTokenizer } from "@offramp/models";
import { type Command, dataProgress, defineCommand, downloadProgress, jsonSetting, printable } from "@offramp/terminal";
import { dataSettings } from "@offramp/trainer";
import { z } from "zod";
import { COMMON_FLAGS, unusedBackendSettings } from "./unused-settings.js";

export const prepareCommand: Command = defineCommand({
  name: "prepare",
  summary: "Tokenize text into Megatron's indexed format",
  examples: ["offramp prepare --data corpus/ --tokenizer runs/demo --out corpus-tokens"],
  schema: z.strictObject({
    data: dataSettings.data,
    textField: dataSettings.textField,
    encoding: dataSettings.encoding,
    specialTokens: dataSettings.specialTokens,
    skipBadRecords: dataSettings.skipBadRecords,
    tokenizer: z.string().min(1).describe("A run, a model folder, a Hugging Face id or a tokenizer.json"),
    out: z.string().min(1).describe("Writes PREFIX.bin and PREFIX.idx"),
    backend: unusedBackendSettings.backend,
    threads: backendSettings.threads.describe("Threads that tokenize. Default: all that this process may use"),
    cacheDir: dataSettings.cacheDir.describe(
      "Where downloads and a copy of standard input go. Default: the user's caches",
    ),
    ...jsonSetting,
  }),
  flags: {
    Data: {
      "--data PATH...": "data",
      "--text-field NAME": "textField",
      "--encoding NAME": "encoding",
      "--special-tokens HOW": "specialTokens",
      "--skip-bad-records": "skipBadRecords",
      "--tokenizer MODEL": "tokenizer",
      "--out PREFIX": "out",
    },
    General: COMMON_FLAGS,
  },
  async run({ data: paths, tokenizer: source, out: prefix, json, ...reading }, { stdout, progress, onNotice }) {
    const { cacheDir, threads = availableThreads() } = reading;
    const tokenizer = await openTokenizer(source, {
      cacheDir,
      onDownload: downloadProgress(progress),
      onNotice,
    }).finally(() => progress.finish());
    const { documents, tokens, skipped } = await prepareDataset({
      ...{ ...reading, paths, tokenizer, prefix, threads, onNotice },
      onProgress: dataProgress(progress),
    }).finally(() => progress.finish());
    const sentence = `Wrote ${prefix}.bin and ${prefix}.idx. documents: ${documents}, tokens: ${tokens}, skipped: ${skipped}`;
    stdout.write(`${json ? JSON.stringify({ documents, tokens, skipped }) : printable(sentence)}\n`);
    return 0;
  },
});
