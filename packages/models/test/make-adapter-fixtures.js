// Stores an adapter as this version writes it, in adapter/fixtures/version-N. Run it once, after `pnpm build`, for each new
// version of offramp_adapter.json. The values are those of PEFT's fixture, so PEFT's logits hold for it.
import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { ADAPTER_WEIGHTS, describeAdapter, identifyBase, openFrozen } from "../dist/index.js";

const here = (...path) => join(import.meta.dirname, ...path);
const [base, folder] = [here("families/fixtures/qwen3"), here("adapter/fixtures", `version-${process.argv[2]}`)];
const { config, close } = await openFrozen(base);
await close();
const { hash } = await identifyBase(base, base);
mkdirSync(folder, { recursive: true });
copyFileSync(here("adapter/fixtures/qwen3", ADAPTER_WEIGHTS), join(folder, ADAPTER_WEIGHTS));
const lora = { rank: 2, alpha: 3, dropout: 0, rankStabilised: false };
await describeAdapter(folder, config, lora, { model: "acme/tiny", revision: "main", hash });
