import { writeFileSync } from "node:fs";
import { parentPort } from "node:worker_threads";

const BEAT_MILLISECONDS: number = 1000;

let paths: readonly string[] = [];
parentPort?.on("message", (latest: string[]) => {
  paths = latest;
});

setInterval(() => {
  for (const path of paths) {
    try {
      // A write takes its time from the file server's clock. This one repeats the first byte, and never makes the file.
      writeFileSync(path, "{", { flag: "r+" });
    } catch {
      // The holder finds a lost claim for itself, and any other fault may be over by the next beat.
    }
  }
}, BEAT_MILLISECONDS);
