// What is done with a stored run, both when its results are recorded and when they are compared. `root` holds a copy
// of one version's fixtures.
import { join } from "node:path";
import { evaluate, finetune, pretrain, tuneExits } from "../dist/index.js";

const COMMANDS = { pretrain, finetune, tuneExits };

export function placed(root, settings) {
  const paths = ["out", "cacheDir", "splitFile", "model"].filter((key) => typeof settings[key] === "string");
  return {
    ...settings,
    ...Object.fromEntries(paths.map((key) => [key, join(root, settings[key])])),
    data: settings.data.map((path) => join(root, path)),
  };
}

/** The loss of each head of the run's model, on all of the text. */
export async function outputsOf(root, { command, settings }) {
  const { out, data, cacheDir, model } = placed(root, settings);
  const base = command === "tuneExits" ? model : undefined;
  const { exits } = await evaluate(out, { data, cacheDir, base, seqLength: 8, threads: 1 });
  return exits.map(({ loss }) => loss);
}

/** Runs the command again for more steps, in one process. `told` has any notices, and says if states were made anew. */
export async function extend(root, { command, settings }) {
  const [steps, losses, told] = [[], [], []];
  const { parallel, training, calibration, ...rest } = placed(root, settings);
  const { status } = await COMMANDS[command](
    {
      ...rest,
      training: { ...training, steps: training.steps + 3 },
      calibration: { ...calibration, measureSeconds: 0 },
    },
    {
      onNotice: (notice) => told.push(notice),
      onStates: () => told.push("made states"),
      onStep: ({ step, loss }) => {
        steps.push(step);
        losses.push(loss);
      },
    },
  );
  return { status, steps, losses, told };
}
