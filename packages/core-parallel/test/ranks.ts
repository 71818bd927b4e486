import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { afterAll, beforeEach } from "vitest";
import { withCrew } from "../dist/index.js";

const lacksMpi = !process.env.OFFRAMP_REQUIRE_ALL && spawnSync("mpirun", ["--version"]).status !== 0;

export const skipWithoutMpi = ({ skip }, transport = "mpi") =>
  skip(transport === "mpi" && lacksMpi, "mpirun is not on PATH");

export const venueOf = (transport, size) => ({ kind: transport === "mpi" ? "mpirun" : "threads", size });

/** Ranks that the tests of one `describe` share, since starting them takes longer than most tests. */
export function sharedCrew(module, transport, size) {
  let [crew, release, ended] = [];
  beforeEach((context) => {
    skipWithoutMpi(context, transport);
    ended ??= withCrew({ module, venue: venueOf(transport, size) }, (started) => {
      crew = started;
      return new Promise((resolve) => {
        release = resolve;
      });
    });
  });
  afterAll(() => {
    release?.();
    return ended;
  });
  return (name, ...args) => crew.call(name, ...args);
}

/** The living processes that `ancestor` has started, directly or not, each with its MPI rank if it has one. */
export function processesBelow(ancestor = process.pid) {
  const all = readdirSync("/proc").flatMap((name) => {
    try {
      const [state, parent] = readFileSync(`/proc/${name}/stat`, "utf8").split(") ").at(-1).split(" ");
      const rank = /OMPI_COMM_WORLD_RANK=(\d+)/.exec(readFileSync(`/proc/${name}/environ`, "utf8"))?.[1];
      return state === "Z" ? [] : [{ pid: Number(name), parent: Number(parent), rank: rank && Number(rank) }];
    } catch {
      return [];
    }
  });
  const below = (pid) => all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...below(child.pid)]);
  return below(ancestor);
}

export function isAlive(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
