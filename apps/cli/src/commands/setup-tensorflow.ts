import { type Command, defineCommand, jsonSetting } from "@offramp/terminal";
import { z } from "zod";

export const setupTensorflowCommand: Command = defineCommand({
  name: "setup-tensorflow",
  summary: "Build the tensorflow backend's binding for a libtensorflow that you have installed",
  examples: ["offramp setup-tensorflow --libtensorflow ~/libtensorflow"],
  schema: z.strictObject({
    libtensorflow: z.string().min(1).describe("The folder that holds libtensorflow's lib/ and include/"),
    ...jsonSetting,
  }),
  flags: { General: { "--libtensorflow DIR": "libtensorflow", "--json": "json" } },
  async run({ libtensorflow }, { print }) {
    const built = await (await import("@offramp/kernels")).buildTensorflowBinding({ libtensorflow });
    print(built, `Built the binding for TensorFlow ${built.version}. Use it with --backend tensorflow.`);
  },
});
