// The entry point of the thread behind `startHeartbeat`.
import { writeFileSync } from "node:fs";
import { parentPort } from "node:worker_threads";

const timers: Map<string | number, NodeJS.Timeout> = new Map();

function beat(target: string | number, text: string): void {
  try {
    writeFileSync(target, text, { flag: "r+" });
  } catch {
    // A full pipe has beats enough in it, and any other fault may be over by the next.
  }
}

parentPort?.on("message", ([target, text, milliseconds]: [string | number, string?, number?]) => {
  clearInterval(timers.get(target));
  if (text === undefined) timers.delete(target);
  else timers.set(target, setInterval(beat, milliseconds, target, text));
});
