import { formatCount } from "@offramp/base";
import { modelSourceSettings } from "@offramp/models/settings";
import { type Command, defineCommand, jsonSetting, MODEL_SOURCE_FLAGS } from "@offramp/terminal";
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
    Export: { "--out DIR": "out", "--cut-at N": "cutAt", ...MODEL_SOURCE_FLAGS },
    General: COMMON_FLAGS,
  },
  async run({ model, base, checkpoint, cacheDir, out, cutAt }, { hooks, print }) {
    const { checkExportTarget, exportModel, locateModel } = await import("@offramp/models");
    // Before a download that may take minutes.
    await checkExportTarget(out);
    const result = await exportModel(await locateModel(model, { base, checkpoint, cacheDir, ...hooks }), out, {
      cutAt,
    });
    const [exits, parameters] = [result.exits.join(",") || "none", formatCount(result.parameters)];
    print({ out, ...result }, `Wrote ${out}. layers: ${result.layers}, exits: ${exits}, parameters: ${parameters}`);
  },
});
