// Our side of `pnpm bench train` and `tune`: an ordinary run of the command and settings given, paused between turns.
import { createInterface } from "node:readline";
import { loadGenerator } from "@offramp/text-generation";
import { dryRun, dryRunTuning, pretrain, type TrainRecord, type TuningSettings, tuneExits } from "@offramp/trainer";
import type { Turn } from "./train-turn.js";

const [plan, run] = process.argv[2] === "pretrain" ? [dryRun, pretrain] : [dryRunTuning, tuneExits];
const settings = JSON.parse(process.argv[3] as string) as TuningSettings & Parameters<typeof pretrain>[0];
const requests: AsyncIterator<string> = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

async function nextRequest(): Promise<number> {
  const { value, done } = await requests.next();
  return done ? process.exit(0) : Number(value);
}

const { parameters } = await plan(settings);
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
    // From hook to hook, so that logging and the rest of the loop count too.
    seconds.push((performance.now() - stepStart) / 1000);
    if (records.push(record) === wanted) {
      const phases = Object.keys(record.time) as (keyof TrainRecord["time"])[];
      const time = Object.fromEntries(
        phases.map((phase) => [phase, records.reduce((sum, one) => sum + one.time[phase], 0)]),
      );
      const turn: Turn = {
        seconds,
        peakMemoryBytes: record.peakMemoryBytes,
        parameters,
        detail,
        time,
        ranks: record.ranks,
      };
      console.log(JSON.stringify(turn));
      [records, seconds] = [[], []];
      wanted = await nextRequest();
    }
    stepStart = performance.now();
  },
});
