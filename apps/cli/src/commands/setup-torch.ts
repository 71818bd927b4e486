import { type Command, defineCommand, jsonSetting } from "@offramp/terminal";
import { z } from "zod";

export const setupTorchCommand: Command = defineCommand({
  name: "setup-torch",
  summary: "Build the torch backend, which runs on GPUs, for a PyTorch that you have installed",
  examples: ["offramp setup-torch", "offramp setup-torch --python .venv/bin/python"],
  schema: z.strictObject({
    python: z
      .string()
      .min(1)
      .optional()
      .describe("The Python that has PyTorch. Default: the active venv or conda environment, python3 or python"),
    wheel: z.string().min(1).optional().describe("The installed torch folder, to use without running Python"),
    ...jsonSetting,
  }),
  flags: { General: { "--python PATH": "python", "--wheel DIR": "wheel", "--json": "json" } },
  async run({ python, wheel }, { hooks, spell, print }) {
    const found = await (await import("@offramp/kernels")).setupTorch({ python, wheel, onNotice: hooks.onNotice });
    const gpuProblem = found.gpuProblem && spell(found.gpuProblem);
    const lines = [
      `The torch backend is set up, with PyTorch ${found.version} from ${found.directory}.`,
      ...found.gpus.map((gpu, index) => `GPU ${index}: ${gpu}`),
      gpuProblem
        ? `It has no GPU to use here, so commands stay on the native backend. ${gpuProblem}`
        : `Commands now take a GPU, and train in ${found.precision}. --device cpu stays on the CPU.`,
    ];
    print({ ...found, gpuProblem }, lines.join("\n"));
  },
});
