import { backendSettings, weightTypeSetting } from "@offramp/kernels";
import { modelSourceSettings } from "@offramp/models";
import {
  BACKEND_FLAGS,
  type Command,
  DATA_FLAGS,
  dataProgress,
  defineCommand,
  downloadProgress,
  formatScores,
  jsonSetting,
  Progress,
} from "@offramp/terminal";
import { dataSettings, evaluate } from "@offramp/trainer";
import { z } from "zod";

export const evalCommand: Command = defineCommand({
  name: "eval",
  summary: "Score every exit of a model on text",
  examples: ["offramp eval runs/demo --data held-out.txt"],
  argument: { name: "MODEL", key: "model" },
  schema: z.strictObject({
    ...modelSourceSettings,
    ...dataSettings,
    seqLength: z.int().min(1).optional().describe("Tokens in a window. Default: the model's context, up to 1024"),
    exits: z
      .array(z.int().min(0))
      .optional()
      .describe("The exits to score or, of a model that has none, layers to read its own head at. Default: all"),
    predictions: z.string().min(1).optional().describe("Write each exit's top token and loss at every position here"),
    weightType: weightTypeSetting.describe("What weights are rounded to, as in generate. Default: fp32"),
    ...backendSettings,
    ...jsonSetting,
  }),
  flags: {
    Input: { ...DATA_FLAGS, "--seq-length N": "seqLength", "--checkpoint WHICH": "checkpoint", "--base PATH": "base" },
    Decoding: { "--weight-type TYPE": "weightType", "--exits LIST": "exits" },
    Output: { "--predictions FILE": "predictions" },
    General: { ...BACKEND_FLAGS, "--json": "json" },
  },
  async run({ model, json, ...options }, { stdout, stderr }) {
    const progress = new Progress(stderr);
    const result = await evaluate(model, {
      ...options,
      onNotice: (message) => progress.log(message),
      onDownload: downloadProgress(progress),
      onData: dataProgress(progress),
      onProgress: (done, total) => progress.update({ label: "scoring", done, total }),
    }).finally(() => progress.finish());
    const [documents, tokens, bytes] = [result.documents, result.tokens, result.bytes].map((n) =>
      n.toLocaleString("en-US"),
    );
    const table = `documents: ${documents}, tokens: ${tokens}, bytes: ${bytes}\n${formatScores(result.exits)}`;
    stdout.write(`${json ? JSON.stringify(result) : table}\n`);
    return 0;
  },
});
