import { checkExportTarget, exportModel, locateModel, modelSourceSettings } from "@offramp/models";
import { type Command, defineCommand, downloadProgress, jsonSetting, printable } from "@offramp/terminal";
import { z } from "zod";
import { COMMON_FLAGS, unusedBackendSettings } from "./unused-settings.js";

export const exportCommand: Command = defineCommand({
  name: "export",
  summary: "Write a self-contained Hugging Face model with its exits",
  examples: ["offramp export runs/demo --out demo-model", "offramp export runs/demo --cut-at 4 --out demo-4-layers"],
  argument: { name: "MODEL", key: "model" },
  schema: z.strictObject({
    ...modelSourceSettings,
    out: z.string().min(1).describe("The folder to write, which must be absent or empty"),
    cutAt: z.int().min(1).optional().describe("Write a plain model that ends at the exit on this layer"),
    ...unusedBackendSettings,
    ...jsonSetting,
  }),
  flags: {
    Export: { "--out DIR": "out", "--cut-at N": "cutAt", "--checkpoint WHICH": "checkpoint", "--base PATH": "base" },
    General: COMMON_FLAGS,
  },
  async run({ model, base, checkpoint, cacheDir, out, cutAt, json }, { stdout, progress, onNotice }) {
    // Before a download that may take minutes.
    await checkExportTarget(out);
    const folder = await locateModel(model, {
      base,
      checkpoint,
      cacheDir,
      onNotice,
      onDownload: downloadProgress(progress),
    }).finally(() => progress.finish());
    const result = await exportModel(folder, out, { cutAt });
    const [exits, parameters] = [result.exits.join(",") || "none", result.parameters.toLocaleString("en-US")];
    const sentence = `Wrote ${out}. layers: ${result.layers}, exits: ${exits}, parameters: ${parameters}`;
    stdout.write(`${json ? JSON.stringify({ out, ...result }) : printable(sentence)}\n`);
    return 0;
  },
});
