// Our side of `pnpm bench train`, `tune` and `lora`: an ordinary run of the command given, paused between turns.
import { createInterface } from "node:readline";
import { openBackend } from "@offramp/kernels";
import { loadGenerator } from "@offramp/text-generation";
import {
  dryRun,
  dryRunFinetuning,
  dryRunTuning,
  finetune,
  pretrain,
  type TrainRecord,
  type TuningSettings,
  tuneExits,
} from "@offramp/trainer";
import { counter } from "./counts.js";
import type { Turn } from "./train-turn.js";

const COMMANDS = {
  pretrain: [dryRun, pretrain],
  finetune: [dryRunFinetuning, finetune],
  "tune-exits": [dryRunTuning, tuneExits],
} as const;
const [plan, run] = COMMANDS[process.argv[2] as keyof typeof COMMANDS];
const settings = JSON.parse(process.argv[3] as string) as TuningSettings &
  Parameters<typeof pretrain>[0] &
  Parameters<typeof finetune>[0];
const requests: AsyncIterator<string> = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

async function nextRequest(): Promise<number> {
  const { value, done } = await requests.next();
  return done ? process.exit(0) : Number(value);
}

const { parameters } = await plan(settings);
const { backend, device, threads } = settings;
// The torch backends of a thread share their device, so this one sees what the run's does.
const watched = backend === "torch" ? await openBackend({ backend, device, threads }) : undefined;
const countSince = watched && counter(watched);
const marker = watched?.variable([1]);
let wanted: number = await nextRequest();
let detail: string = "";
let records: TrainRecord[] = [];
let seconds: number[] = [];
let stepStart: number = performance.now();

await run(settings, {
  loadGenerator,
  onStart: ({ facts }) => {
    detail = facts.Device ?? "";
  },
  onStep: async (record) => {
    const counts = countSince?.();
    const endsTurn = records.push(record) === wanted;
    // A step's update may still be queued on the device, and a read waits for it.
    if (endsTurn && marker) watched?.read(marker);
    // From hook to hook, so that logging and the rest of the loop count too.
    seconds.push((performance.now() - stepStart) / 1000);
    if (endsTurn) {
      const phases = Object.keys(record.time) as (keyof TrainRecord["time"])[];
      const time = Object.fromEntries(
        phases.map((phase) => [phase, records.reduce((sum, one) => sum + one.time[phase], 0)]),
      );
      const turn: Turn = {
        seconds,
        loss: record.loss,
        peakMemoryBytes: watched?.memory?.()?.peak ?? record.peakMemoryBytes,
        parameters,
        detail,
        time,
        ranks: record.ranks,
        counts,
      };
      console.log(JSON.stringify(turn));
      [records, seconds] = [[], []];
      wanted = await nextRequest();
      countSince?.();
    }
    stepStart = performance.now();
  },
});
