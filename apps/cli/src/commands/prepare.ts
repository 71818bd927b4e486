import { prepareDataset } from "@offramp/data";
import { openTokenizer } from "@offramp/models";
import {
  type Command,
  dataProgress,
  defineCommand,
  downloadProgress,
  jsonSetting,
  Progress,
  printable,
} from "@offramp/terminal";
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
    tokenizer: z.string().min(1).describe("A run, a model folder, a Hugging Face id or a tokenizer.json"),
    out: z.string().min(1).describe("Writes PREFIX.bin and PREFIX.idx"),
    ...unusedBackendSettings,
    cacheDir: dataSettings.cacheDir.describe("Downloads go to its hub folder. Default: the Hugging Face cache"),
    ...jsonSetting,
  }),
  flags: {
    Data: {
      "--data PATH...": "data",
      "--text-field NAME": "textField",
      "--tokenizer MODEL": "tokenizer",
      "--out PREFIX": "out",
    },
    General: COMMON_FLAGS,
  },
  async run({ data: paths, textField, tokenizer: source, out: prefix, cacheDir, json }, { stdout, stderr }) {
    const progress = new Progress(stderr);
    const tokenizer = await openTokenizer(source, {
      cacheDir,
      onDownload: downloadProgress(progress),
      onNotice: (message) => progress.log(message),
    }).finally(() => progress.finish());
    const { documents, tokens, skipped } = await prepareDataset({
      ...{ paths, textField, tokenizer, prefix },
      onProgress: dataProgress(progress),
    }).finally(() => progress.finish());
    const sentence = `Wrote ${prefix}.bin and ${prefix}.idx. documents: ${documents}, tokens: ${tokens}, skipped: ${skipped}`;
    stdout.write(`${json ? JSON.stringify({ documents, tokens, skipped }) : printable(sentence)}\n`);
    return 0;
  },
});
