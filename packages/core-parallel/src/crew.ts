// Ranks that do as they are told. Each has a worker object, and a call runs the same method on all of them. So whatever
// depends on files, clocks or signals is decided in one place, and no rank can decide otherwise.
// birpc and Comlink match answers to calls and send errors back. Here one call is open at a time, and an error must end
// every rank, since the others wait for it in a collective.

import { InputError } from "@offramp/base";
import { Communicator } from "./collectives/communicator.js";
import { describeThrown, errorOf, type Thrown } from "./job/errors.js";
import { CallWatch } from "./job/hangs.js";
import type { Job, JobEvents, Port, RankContext, Venue } from "./job/job.js";
import { joinMpi } from "./mpi/join.js";
import { launch } from "./venue.js";

type Method<Worker, Name extends keyof Worker> = Extract<Worker[Name], (...args: never[]) => unknown>;

export interface Crew<Worker> {
  /** Gives rank 0's result. One call at a time, and none after a call has failed on several ranks. */
  call<Name extends keyof Worker & string>(
    name: Name,
    ...args: Parameters<Method<Worker, Name>>
  ): Promise<Awaited<ReturnType<Method<Worker, Name>>>>;
  /** Says that there will be no more calls, so that ranks which were started for this crew can go. */
  dismiss(): Promise<void>;
}

export interface CrewOptions<Worker> {
  /** Makes a rank's worker. */
  readonly create: (context: RankContext) => Worker;
  /** A module whose default export is `crewMain(create)`. */
  readonly module: URL;
  readonly venue: Venue;
  /** Called when ranks that `mpirun` was started for get SIGINT or SIGTERM. They run on. */
  readonly onSignal?: () => void;
}

interface Call {
  readonly name: string;
  readonly args: readonly unknown[];
}

/** For ranks that were not started for the crew. */
const dismiss = async (): Promise<void> => {};

const invoke = async (worker: unknown, { name, args }: Call): Promise<unknown> =>
  Reflect.apply(Reflect.get(worker as object, name), worker, args);

/** How the leader of a joined job came to an end. */
type Outcome = { readonly result: unknown } | { readonly thrown: Thrown };

/** Does what rank 0 says, until it says no more. */
async function follow(world: Communicator, worker: unknown): Promise<Outcome> {
  for (;;) {
    const order = world.broadcastValue<Call | Outcome>(undefined);
    if (!("name" in order)) return order;
    await invoke(worker, order);
  }
}

/** The `RankMain` of a crew's module. */
export function crewMain(create: (context: RankContext) => unknown): (context: RankContext, port?: Port) => unknown {
  return (context, port) => {
    const worker = create(context);
    if (!port) return follow(context.world, worker);
    return port.listen(async (call) => {
      port.post(await invoke(worker, context.world.broadcastValue(call as Call)));
    });
  };
}

async function leadLaunched<Worker, Result>(
  { module, venue, onSignal }: CrewOptions<Worker>,
  lead: (crew: Crew<Worker>) => Promise<Result>,
): Promise<Result> {
  let open: { resolve(result: unknown): void; reject(error: Error): void } | undefined;
  let failure: Error | undefined;
  let job: Job | undefined;
  const events: JobEvents = {
    message: (result) => open?.resolve(result),
    signalled: onSignal,
    failed: (error) => {
      failure = error;
      open?.reject(error);
    },
  };
  const watch = new CallWatch(venue.timeoutSeconds, () => job?.busyRanks() ?? []);
  const send = (call: Call): Promise<unknown> =>
    new Promise((resolve, reject) => {
      open = { resolve, reject };
      // Not before the first call, so that a leader who finds a mistake at once has not waited for it.
      job ??= launch(module, venue, events);
      if (failure) reject(failure);
      else job.post(call);
    });
  const crew: Crew<Worker> = {
    call: (name, ...args) => watch.time(name, send({ name, args }), events.failed) as never,
    dismiss: async () => job?.stop(),
  };
  try {
    return await lead(crew);
  } finally {
    await crew.dismiss();
  }
}

/** Rank 0 leads, and works too. */
async function joinCrew<Worker, Result>(
  { create, venue }: CrewOptions<Worker>,
  lead: (crew: Crew<Worker>) => Promise<Result>,
): Promise<Result | Followed<Result>> {
  const self = await joinMpi({ watcher: "neighbour", timeoutSeconds: venue.timeoutSeconds });
  const { world } = self;
  if (world.size !== venue.size) {
    throw new InputError(
      `The launcher started ${venue.size} processes, but Open MPI finds ${world.size}. Start them with Open MPI's own ` +
        "mpirun, or with srun --mpi=pmix.",
    );
  }
  const worker = create(self);
  let failure: Error | undefined;
  const inStep = async (work: () => Promise<unknown>): Promise<unknown> => {
    if (failure) throw failure;
    return work().catch((error: unknown) => {
      failure = errorOf(describeThrown(world.rank, error));
      throw failure;
    });
  };
  self.isAwaited = true;
  if (world.rank > 0) {
    const outcome = (await inStep(() => follow(world, worker))) as Outcome;
    self.isAwaited = false;
    if ("result" in outcome) return new Followed(world.rank, outcome.result as Result);
    throw Object.assign(errorOf(outcome.thrown), { isReportedElsewhere: true });
  }
  const announce = (outcome: Outcome): void => {
    // After a failure the others are in the middle of a call, and only this process's exit can end them.
    if (failure) return;
    world.broadcastValue(outcome);
    self.isAwaited = false;
  };
  const call: Crew<Worker>["call"] = (name, ...args) =>
    inStep(() => invoke(worker, world.broadcastValue({ name, args }))) as never;
  const result = await lead({ call, dismiss }).catch((error: unknown) => {
    announce({ thrown: describeThrown(0, error) });
    throw error;
  });
  announce({ result });
  return result;
}

/** What the other ranks of a joined job get: a copy of the leader's result. */
export class Followed<Result> {
  constructor(
    readonly rank: number,
    readonly result: Result,
  ) {}
}

/** Runs `lead` once, in this process unless that is a rank above 0 of a joined job, and then ends the crew. */
export function withCrew<Worker, Result>(
  options: CrewOptions<Worker>,
  lead: (crew: Crew<Worker>) => Promise<Result>,
): Promise<Result | Followed<Result>> {
  const { create, venue } = options;
  if (venue.kind === "joined") return joinCrew(options, lead);
  if (venue.kind !== "alone") return leadLaunched(options, lead);
  const worker = create({ world: Communicator.alone(), localRank: 0, ranksOnCpus: 1 });
  return lead({ call: (name, ...args) => invoke(worker, { name, args }) as never, dismiss });
}
