import { argv } from "zx";
import { benchTrain } from "./bench/train.js";

const BENCHMARKS: Readonly<Record<string, (models: readonly string[]) => Promise<void>>> = { train: benchTrain };

const [name = "", ...models] = argv._;
const benchmark = Object.hasOwn(BENCHMARKS, name) ? BENCHMARKS[name] : undefined;
if (benchmark) {
  await benchmark(models);
} else {
  console.error(`Usage: pnpm bench NAME [MODEL...], where NAME is one of: ${Object.keys(BENCHMARKS).join(", ")}`);
  process.exitCode = 2;
}
