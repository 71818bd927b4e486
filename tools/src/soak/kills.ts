import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { randomKey, randomUniform } from "@offramp/kernels";
import { assertSameOutcome, type Command, finish, newPlace, pretraining, STEPS, tuning } from "./faulty-run.js";

const SEED = 1;
const MOST_ROUNDS = 20;
const WATCHED_FOLDERS = ["run", "run/checkpoints", "run/model", "cache/tokenizers", "cache/datasets"];
const CACHE_DRAFT = /^cache\/.*\.tmp$/;
const PARTIAL = /\.partial-/;

type Phase = "starting" | "preparing data" | "training" | "saving" | "finishing";

/** What one start of the command has done so far. */
interface Traces {
  /** Paths that were not there when it started. */
  readonly added: readonly string[];
  /** The last in the metrics, once it has opened them. */
  readonly step: number | undefined;
}

/** A kill comes at a random time of up to `within` milliseconds after `hasCome` first holds. */
interface Moment {
  hasCome(traces: Traces): boolean;
  readonly within: number;
}

function pathsIn(place: string, folders: readonly string[]): string[] {
  return folders.flatMap((folder) => {
    try {
      return readdirSync(join(place, folder)).map((name) => `${folder}/${name}`);
    } catch {
      // It is not there yet, or is being replaced.
      return [];
    }
  });
}

function tracer(place: string): () => Traces {
  const list = (): string[] => pathsIn(place, [...WATCHED_FOLDERS, "run/tensorboard"]);
  const before = new Set(list());
  return () => {
    const added = list().filter((path) => !before.has(path));
    // An event file is started just after the metrics have been cut back.
    if (!added.some((path) => path.startsWith("run/tensorboard/"))) return { added, step: undefined };
    const steps = readFileSync(join(place, "run", "metrics.jsonl"), "utf8").matchAll(/"step":(\d+),/g);
    return { added, step: Number([...steps].at(-1)?.[1] ?? 0) };
  };
}

/** Judged by what the dead process left on the disk, not by what was aimed at. */
function phaseOf(place: string, { added, step }: Traces): Phase {
  if (added.some((path) => PARTIAL.test(path))) return "saving";
  if (step !== undefined)
    return existsSync(join(place, "run", "checkpoints", `step-${STEPS}`)) ? "finishing" : "training";
  return added.some((path) => CACHE_DRAFT.test(path) || path.startsWith("run/states-")) ? "preparing data" : "starting";
}

function onceThereIs(pattern: RegExp, within: number, fromStep: number = 0): Moment {
  return { hasCome: ({ added, step = 0 }) => step >= fromStep && added.some((path) => pattern.test(path)), within };
}

/** In the order in which a run meets them, since each start goes on from the one before. */
function momentsOf(preparing: readonly Moment[], inLoop: number, random: () => number): Moment[] {
  const steps = Array.from({ length: inLoop }, () => 1 + Math.floor(random() * (STEPS - 8))).sort((a, b) => a - b);
  return [
    random() < 0.5 ? { hasCome: () => true, within: 300 } : onceThereIs(/lock/, 10),
    ...preparing,
    ...steps.map(
      (from, at): Moment =>
        at % 2 === 0 ? onceThereIs(PARTIAL, 12, from) : { hasCome: ({ step = 0 }) => step >= from, within: 30 },
    ),
    onceThereIs(/^run\/\.model\.partial-/, 40),
  ];
}

/** Gives `undefined` if the run finished first. */
async function killAt(command: Command, place: string, moment: Moment, share: number): Promise<Phase | undefined> {
  const trace = tracer(place);
  const [program, ...args] = command(place) as [string, ...string[]];
  const child = spawn(program, args, { stdio: ["ignore", "ignore", "pipe"], timeout: 300_000, killSignal: "SIGKILL" });
  let told = "";
  child.stderr.on("data", (chunk) => {
    told += chunk;
  });
  const closed = once(child, "close");
  try {
    while (child.exitCode === null && child.signalCode === null && !moment.hasCome(trace())) await sleep(1);
    assert.equal(child.signalCode, null, `The run hung or crashed:\n${told}`);
    await sleep(share * moment.within);
  } finally {
    child.kill("SIGKILL");
  }
  const [status] = await closed;
  assert.ok(!status, `A restart failed:\n${told}`);
  assert.doesNotMatch(told, /damaged|another machine/);
  return status === 0 ? undefined : phaseOf(place, trace());
}

/** Breaks new runs until there have been so many kills, and finishes each. Gives the place of the unbroken one. */
async function breakRuns(
  scratch: string,
  command: Command,
  plan: { name: string; kills: number; least: number; preparing: readonly Moment[]; inLoop: number },
): Promise<string> {
  const { name, kills, least } = plan;
  let draws = 0;
  const random = (): number => randomUniform(randomKey(SEED, "kills", name), draws++, 0);
  const unbroken = newPlace(scratch, name);
  await finish(command(unbroken));
  const phases: Phase[] = [];
  const countOf = (phase: Phase): number => phases.filter((one) => one === phase).length;
  // Where a kill lands also depends on the machine's speed.
  const isEnough = (): boolean =>
    phases.length >= kills && Math.min(countOf("saving"), countOf("preparing data")) >= least;
  let round = 0;
  while (!isEnough()) {
    assert.ok(++round <= MOST_ROUNDS, `Too few kills fell in saves or in preparing data: ${phases.join(", ")}`);
    const place = newPlace(scratch, `${name}-${round}`);
    for (const moment of momentsOf(plan.preparing, plan.inLoop, random)) {
      const phase = isEnough() ? undefined : await killAt(command, place, moment, random());
      if (!phase) break;
      phases.push(phase);
    }
    await finish(command(place));
    assertSameOutcome(place, unbroken);
  }
  const counts = [...new Set(phases)].map((phase) => `${countOf(phase)} ${phase}`).join(", ");
  console.log(`${name}: ${phases.length} kills in ${round} runs (${counts}); each ended as the unbroken one did`);
  return unbroken;
}

/** However often it is killed, a run must end with the same files as one that never was, and with no others. */
export async function checkKills(scratch: string): Promise<void> {
  const preparing = [onceThereIs(CACHE_DRAFT, 100), onceThereIs(/^cache\/datasets\/.*\.tmp$/, 100)];
  const command = await pretraining(scratch);
  const base = await breakRuns(scratch, command, { name: "pretrain", kills: 50, least: 5, preparing, inLoop: 6 });
  const states = [onceThereIs(/^run\/states-/, 1000)];
  await breakRuns(scratch, tuning(scratch, base), {
    name: "tune-exits",
    kills: 10,
    least: 1,
    preparing: states,
    inLoop: 2,
  });
}
