// One side of `pnpm bench against`. It runs the packages of the checkout that it is given, through their public API.
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import type { GenerationOptions, GeneratorOptions } from "@offramp/text-generation";
import type { FinetuningSettings } from "@offramp/trainer";
import type { Job, Opening, Refusal, Step, Written } from "./sides.js";

const [checkout = "", jobText = ""] = process.argv.slice(2);
const job = JSON.parse(jobText) as Job;
const requests: AsyncIterator<string> = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const secondsSince = (then: number): number => (performance.now() - then) / 1000;
let hasOpened: boolean = false;

function importFromCheckout<Package>(name: string): Promise<Package> {
  return import(pathToFileURL(createRequire(join(checkout, "tools", "package.json")).resolve(name)).href);
}

function refusalOf(error: unknown): Refusal {
  if ((error as Error).name !== "InputError") throw error;
  return { refusal: (error as Error).message };
}

/** Prints a reply, and sleeps until the next request. */
async function exchange<Request>(reply: Opening | Written | Step | Refusal): Promise<Request> {
  hasOpened = true;
  console.log(JSON.stringify(reply));
  const { value, done } = await requests.next();
  return done ? process.exit(0) : JSON.parse(value);
}

async function generate(model: string, options: GeneratorOptions): Promise<never> {
  const { loadGenerator } =
    await importFromCheckout<typeof import("@offramp/text-generation")>("@offramp/text-generation");
  const generator = await loadGenerator(model, { device: "cpu", ...options });
  for (let reply: Opening | Written | Refusal = { device: generator.device }; ; ) {
    const { prompt, ...settings }: GenerationOptions & { prompt: string } = await exchange(reply);
    const start = performance.now();
    let first: number | undefined;
    const noteToken = (): void => {
      first ??= performance.now();
    };
    reply = await generator.generate(prompt, settings, noteToken).then(
      (generation) => ({
        ...generation,
        seconds: secondsSince(start),
        secondsAfterFirst: secondsSince(first ?? start),
      }),
      refusalOf,
    );
  }
}

/** An ordinary run, which is paused after each step. The first step says whether it has opened. */
async function train(settings: FinetuningSettings): Promise<void> {
  const { finetune } = await importFromCheckout<typeof import("@offramp/trainer")>("@offramp/trainer");
  let [device, start] = ["", 0];
  await finetune(
    { device: "cpu", ...settings },
    {
      onStart: ({ facts }) => {
        device = facts.Device ?? "";
      },
      onStep: async ({ loss, exitLoss, gradNorm }) => {
        // From hook to hook, so that logging and the rest of the loop count too.
        const step: Step = { losses: { ...exitLoss, last: loss }, gradNorm, seconds: secondsSince(start) };
        if (!hasOpened) await exchange({ device });
        await exchange(step);
        start = performance.now();
      },
    },
  );
}

try {
  await (job.kind === "generate" ? generate(job.model, job.options) : train(job.settings));
} catch (error) {
  if (hasOpened) throw error;
  await exchange(refusalOf(error));
}
