import type { Communicator, Mesh } from "@offramp/core-parallel";
import type { Activity, RankTimeline, TrainRecord } from "@offramp/report";

type Measured = Pick<TrainRecord, "seconds" | "time" | "peakMemoryBytes" | "ranks">;

/** Measures one step on one rank. */
export class Stopwatch {
  readonly #start: number = performance.now();
  readonly #trafficBefore: Communicator["traffic"];
  readonly #activities: Activity[] = [];

  constructor(private readonly mesh: Mesh) {
    this.#trafficBefore = mesh.world.traffic;
  }

  now(): number {
    return (performance.now() - this.#start) / 1000;
  }

  /** Records an activity that began at `start`, and has just ended. */
  record(kind: Activity["kind"], microBatch: number | undefined, start: number): void {
    this.#activities.push({ kind, microBatch, start, end: this.now() });
  }

  /** Every rank must. Times are this rank's, and memory and traffic those of the rank that has most. */
  finish(stateBytes: number): Measured & { readonly timelines: RankTimeline[] | undefined } {
    const { world, tensor, data, pipeline } = this.mesh;
    const time = { data: 0, forward: 0, backward: 0, optimizer: 0 };
    for (const { kind, start, end } of this.#activities) time[kind] += end - start;
    const peakMemoryBytes = process.resourceUsage().maxRSS * 1024;
    if (world.size === 1) return { seconds: this.now(), time, peakMemoryBytes, timelines: undefined };

    const all = world.gatherValues({
      peakMemoryBytes,
      stateBytes,
      timeline: {
        place: { tensor: tensor.rank, data: data.rank, pipeline: pipeline.rank },
        bytesSent: world.traffic.bytesSent - this.#trafficBefore.bytesSent,
        waitSeconds: world.traffic.seconds - this.#trafficBefore.seconds,
        activities: this.#activities,
      },
    });
    const most = (measure: (rank: (typeof all)[number]) => number): number => Math.max(...all.map(measure));
    return {
      seconds: this.now(),
      time,
      peakMemoryBytes: most((rank) => rank.peakMemoryBytes),
      ranks: {
        bytesSent: most(({ timeline }) => timeline.bytesSent),
        waitSeconds: most(({ timeline }) => timeline.waitSeconds),
        stateBytes: most((rank) => rank.stateBytes),
      },
      timelines: all.map(({ timeline }) => timeline),
    };
  }
}
