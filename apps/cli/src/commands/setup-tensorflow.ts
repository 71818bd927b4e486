import { buildTensorflowBinding } from "@offramp/kernels";
import { type Command, defineCommand, jsonSetting, printable } from "@offramp/terminal";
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
  async run({ libtensorflow, json }, { stdout }) {
    const built = await buildTensorflowBinding({ libtensorflow });
    const sentence = `Built the binding for TensorFlow ${built.version}. Use it with --backend tensorflow.`;
    stdout.write(`${json ? JSON.stringify(built) : printable(sentence)}\n`);
    return 0;
  },
});
