// Ranks that do as they are told. Each has an object, and a call runs the same method on all of them. So whatever
// depends on files, clocks or signals is decided in one place, and no rank can decide otherwise.

import { InputError } from "@offramp/base";
import { Communicator } from "./communicator.js";
import { describeThrown, errorOf, type Thrown } from "./errors.js";
import type { Job, JobEvents, Port, RankContext } from "./job.js";
import { launch } from "./launch.js";
import { joinMpi } from "./mpi/join.js";
import type { Venue } from "./settings.js";
import { CallWatch } from "./watchdog.js";

type Method<Member, Name extends keyof Member> = Extract<Member[Name], (...args: never[]) => unknown>;

export interface Crew<Member> {
  /** Gives rank 0's result. One call at a time, and none after a call has failed on several ranks. */
  call<Name extends keyof Member & string>(
    name: Name,
    ...args: Parameters<Method<Member, Name>>
  ): Promise<Awaited<ReturnType<Method<Member, Name>>>>;
  /** Says that there will be no more calls, so that ranks which were started for this crew can go. */
  dismiss(): Promise<void>;
}

export interface CrewOptions<Member> {
  /** Makes a rank's object. */
  readonly create: (context: RankContext) => Member;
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

function crewOf<Member>(
  perform: (call: Call) => Promise<unknown>,
  dismiss = async (): Promise<void> => {},
): Crew<Member> {
  return { call: (name, ...args) => perform({ name, args }) as never, dismiss };
}

async function invoke(member: unknown, { name, args }: Call): Promise<unknown> {
  return Reflect.apply(Reflect.get(member as object, name), member, args);
}

/** How the leader of a joined job came to an end. */
type Outcome = { readonly result: unknown } | { readonly thrown: Thrown };

/** Does what rank 0 says, until it says no more. */
async function follow(world: Communicator, member: unknown): Promise<Outcome> {
  for (;;) {
    const order = world.broadcastValue<Call | Outcome>(undefined);
    if (!("name" in order)) return order;
    await invoke(member, order);
  }
}

/** The `RankMain` of a crew's module. */
export function crewMain(create: (context: RankContext) => unknown): (context: RankContext, port?: Port) => unknown {
  return (context, port) => {
    const member = create(context);
    if (!port) return follow(context.world, member);
    return port.listen(async (call) => {
      port.post(await invoke(member, context.world.broadcastValue(call as Call)));
    });
  };
}

async function leadLaunched<Member, Result>(
  { module, venue, onSignal }: CrewOptions<Member>,
  lead: (crew: Crew<Member>) => Promise<Result>,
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
  const perform = (call: Call): Promise<unknown> => watch.time(call.name, send(call), events.failed);
  const dismiss = async (): Promise<void> => job?.stop();
  try {
    return await lead(crewOf(perform, dismiss));
  } finally {
    await dismiss();
  }
}

/** Rank 0 leads, and is a member too. */
async function joinCrew<Member, Result>(
  { create, venue }: CrewOptions<Member>,
  lead: (crew: Crew<Member>) => Promise<Result>,
): Promise<Result | Followed<Result>> {
  const membership = await joinMpi({ watcher: "neighbour", timeoutSeconds: venue.timeoutSeconds });
  const { world } = membership;
  if (world.size !== venue.size) {
    throw new InputError(
      `The launcher started ${venue.size} processes, but Open MPI finds ${world.size}. Start them with Open MPI's own ` +
        "mpirun, or with srun --mpi=pmix.",
    );
  }
  const member = create(membership);
  let failure: Error | undefined;
  const inStep = async (work: () => Promise<unknown>): Promise<unknown> => {
    if (failure) throw failure;
    return work().catch((error: unknown) => {
      failure = errorOf(describeThrown(world.rank, error));
      throw failure;
    });
  };
  membership.isAwaited = true;
  if (world.rank > 0) {
    const outcome = (await inStep(() => follow(world, member))) as Outcome;
    membership.isAwaited = false;
    if ("result" in outcome) return new Followed(world.rank, outcome.result as Result);
    throw Object.assign(errorOf(outcome.thrown), { isReportedElsewhere: true });
  }
  const announce = (outcome: Outcome): void => {
    // After a failure the others are in the middle of a call, and only this process's exit can end them.
    if (failure) return;
    world.broadcastValue(outcome);
    membership.isAwaited = false;
  };
  const crew = crewOf<Member>((call) => inStep(() => invoke(member, world.broadcastValue(call))));
  const result = await lead(crew).catch((error: unknown) => {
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
export function withCrew<Member, Result>(
  options: CrewOptions<Member>,
  lead: (crew: Crew<Member>) => Promise<Result>,
): Promise<Result | Followed<Result>> {
  const { create, venue } = options;
  if (venue.kind === "joined") return joinCrew(options, lead);
  if (venue.kind !== "alone") return leadLaunched(options, lead);
  const member = create({ world: Communicator.alone(), localRank: 0, ranksOnCpus: 1 });
  return lead(crewOf((call) => invoke(member, call)));
}
