import { EarlyExitModel } from "@offramp/early-exit";
import { randomKey, randomNormal } from "@offramp/kernels";
import { scratchFolder } from "../../../checkpoint/test/scratch.js";
import { adaptingOf, describeAdapter, identifyBase, openFrozen, writeAdapterWeights } from "../../dist/index.js";

/** A folder with an adapter of ours for the model at `base`. `options` has any of `LoraConfig`'s fields. */
export async function randomAdapter(base, seed = 0, { folder = scratchFolder(), ...options } = {}) {
  const { config, close } = await openFrozen(base);
  await close();
  const lora = { rank: 2, alpha: 3, dropout: 0, rankStabilised: false, ...options };
  const { adapterParameters } = new EarlyExitModel(config, undefined, undefined, adaptingOf(config, lora)).backbone;
  const tensorOf = ({ name, shape, size }) => ({
    name,
    shape,
    read: () => randomNormal(randomKey(seed, name), 1, size, 0.2),
  });
  await writeAdapterWeights(folder, adapterParameters.map(tensorOf));
  await describeAdapter(folder, config, lora, await identifyBase(base, base));
  return folder;
}
