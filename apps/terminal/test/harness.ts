import { z } from "zod";
import { defineCommand, runCommand } from "../src/index.js";

export function recorder(traits = {}) {
  const stream = {
    ...traits,
    text: "",
    write(text) {
      stream.text += text;
    },
  };
  return stream;
}

export function trainCommand(run = async (config, { stdout }) => void stdout.write(JSON.stringify(config))) {
  return defineCommand({
    name: "train",
    summary: "Trains a model",
    examples: ["offramp train --data notes.txt"],
    argument: { name: "MODEL", key: "base" },
    schema: z.strictObject({
      base: z.string().optional().describe("Where to start"),
      data: z.array(z.string()).min(1).optional().describe("Text files"),
      prompt: z.string().optional(),
      json: z.boolean().optional(),
      lookup: z.boolean().optional().describe("Draft from the prompt"),
      model: z
        .strictObject({
          arch: z.enum(["llama", "gpt2"]).optional().describe("The family"),
          exits: z.array(z.int().min(1)).optional(),
          kvHeads: z
            .int()
            .refine((heads) => heads % 2 === 0, "must be even")
            .optional()
            .describe("Heads for <k|v>"),
        })
        .optional(),
      training: z
        .strictObject({
          steps: z.int().min(1).default(600).describe("How long"),
          learningRate: z.union([z.number().positive(), z.literal("auto")]).optional(),
          saveEvery: z.union([z.int(), z.string().regex(/^\d+m$/)]).optional(),
        })
        .prefault({}),
    }),
    flags: {
      Data: { "--data PATH...": "data", "--prompt TEXT": "prompt", "--json": "json", "--no-lookup": "lookup" },
      Model: { "--arch NAME": "model.arch", "--exits LIST": "model.exits" },
      Training: { "--steps N": "training.steps", "--lr RATE": "training.learningRate" },
    },
    run,
  });
}

export async function invoke(argv, command = trainCommand()) {
  const streams = { stdout: recorder(), stderr: recorder() };
  const status = await runCommand(command, { name: "train", version: "1.2.3" }, argv, streams);
  return { status, stdout: streams.stdout.text, stderr: streams.stderr.text };
}

export async function configFrom(argv) {
  const { status, stdout, stderr } = await invoke(argv);
  if (status !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}
