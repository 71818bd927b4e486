import type { Communicator, Mesh } from "@offramp/core-parallel";
import type { Backend } from "@offramp/kernels";
import type { Activity, RankTimeline, TrainRecord } from "@offramp/report";

type Measured = Pick<TrainRecord, "seconds" | "time" | "peakMemoryBytes" | "device" | "ranks">;

/**
 * Measures one step on one rank, by the host's clock. A GPU runs behind the host, and waiting for it after each phase
 * would leave it idle. So there a phase is the time to queue its work, and the wait at the step's read is counted apart.
 */
export class Stopwatch {
  readonly #start: number = performance.now();
  readonly #trafficBefore: Communicator["traffic"];
  readonly #activities: Activity[] = [];
  #waitSeconds: number = 0;

  constructor(
    private readonly mesh: Mesh,
    private readonly ops: Pick<Backend, "onHost" | "memory">,
  ) {
    this.#trafficBefore = mesh.world.traffic;
  }

  now(): number {
    return (performance.now() - this.#start) / 1000;
  }

  /** Records an activity that began at `start`, and has just ended. */
  record(kind: Activity["kind"], microBatch: number | undefined, start: number): void {
    this.#activities.push({ kind, microBatch, start, end: this.now() });
  }

  /** Times a read, which is inside the optimizer's activity. */
  waitFor<Result>(read: () => Result): Result {
    const start = this.now();
    const result = read();
    if (!this.ops.onHost) this.#waitSeconds += this.now() - start;
    return result;
  }

  /** Every rank must. Times are this rank's, and memory and traffic those of the rank that has most. */
  finish(stateBytes: number): Measured & { readonly timelines: RankTimeline[] | undefined } {
    const { world, tensor, data, pipeline } = this.mesh;
    const time = { data: 0, forward: 0, backward: 0, optimizer: 0 };
    for (const { kind, start, end } of this.#activities) time[kind] += end - start;
    time.optimizer -= this.#waitSeconds;
    const [peakMemoryBytes, devicePeak] = [process.resourceUsage().maxRSS * 1024, this.ops.memory?.()?.peak];
    const ofDevice = (peak: number | undefined): Pick<Measured, "device"> =>
      this.ops.onHost ? {} : { device: { waitSeconds: this.#waitSeconds, peakMemoryBytes: peak } };
    if (world.size === 1)
      return { seconds: this.now(), time, peakMemoryBytes, ...ofDevice(devicePeak), timelines: undefined };

    const all = world.gatherValues({
      peakMemoryBytes,
      devicePeak,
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
      ...ofDevice(devicePeak && most((rank) => rank.devicePeak ?? 0)),
      ranks: {
        bytesSent: most(({ timeline }) => timeline.bytesSent),
        waitSeconds: most(({ timeline }) => timeline.waitSeconds),
        stateBytes: most((rank) => rank.stateBytes),
      },
      timelines: all.map(({ timeline }) => timeline),
    };
  }
}
