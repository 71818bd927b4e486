import { backendSettings, weightTypeSetting } from "@offramp/kernels/settings";
import { modelSourceSettings } from "@offramp/models/settings";
import {
  BACKEND_FLAGS,
  type Command,
  DATA_FLAGS,
  defineCommand,
  EXAMPLE_FLAGS,
  jsonSetting,
  MODEL_SOURCE_FLAGS,
} from "@offramp/terminal";
import { generationSettings } from "@offramp/text-generation/settings";
import { dataSettings, exampleSettings } from "@offramp/trainer/settings";
import { z } from "zod";

export const evalCommand: Command = defineCommand({
  name: "eval",
  summary: "Score every exit of a model on text, or its replies against references",
  examples: [
    "offramp eval runs/demo --data held-out.txt",
    "offramp eval runs/tuned --data chats.jsonl --threshold 0.5,0.7,0.9 --predictions replies.jsonl",
  ],
  argument: { name: "MODEL", key: "model" },
  schema: z.strictObject({
    ...modelSourceSettings,
    ...dataSettings,
    ...exampleSettings,
    splitFile: z
      .string()
      .min(1)
      .optional()
      .describe(
        "Score only what a run's split file holds out of the data: its test split, or else its validation split",
      ),
    seqLength: z.int().min(1).optional().describe("Tokens in a window. Default: the model's context, up to 1024"),
    exits: z
      .array(z.int().min(0))
      .optional()
      .describe("The exits to score or, of a model that has none, layers to read its own head at. Default: all"),
    predictions: z
      .string()
      .min(1)
      .optional()
      .describe("Write each exit's top token and loss at every position, or each reply, here"),
    mode: generationSettings.mode.describe("For replies: the one mode to score. Default: all that the model can run"),
    thresholds: z
      .array(z.number().min(0))
      .min(1)
      .optional()
      .describe("For replies: those at which to score early-exit. Default: the calibrated one"),
    maxTokens: z
      .int()
      .min(1)
      .optional()
      .describe("For replies: most tokens in one. Default: twice the longest reference"),
    weightType: weightTypeSetting.describe(
      "What weights are rounded to, as in generate. Default: as stored if that is rounded, or else fp32 for text and the served type for replies",
    ),
    ...backendSettings,
    ...jsonSetting,
  }),
  flags: {
    Input: {
      ...DATA_FLAGS,
      ...EXAMPLE_FLAGS,
      "--split-file FILE": "splitFile",
      "--seq-length N": "seqLength",
      ...MODEL_SOURCE_FLAGS,
    },
    Decoding: {
      "--weight-type TYPE": "weightType",
      "--exits LIST": "exits",
      "--mode NAME": "mode",
      "--threshold LIST": "thresholds",
      "--max-tokens N": "maxTokens",
    },
    Output: { "--predictions FILE": "predictions" },
    General: { ...BACKEND_FLAGS, "--json": "json" },
  },
  async run({ model, json: _, splitFile, ...options }, context) {
    await (await import("./eval-run.js")).runEval(model, { ...options, heldOutBy: splitFile }, context);
  },
});
