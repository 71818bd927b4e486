import type { Nccl, NcclCall } from "../nccl.js";
import type { Collectives, Handle } from "./addon.js";
import { viewOf } from "./combine.js";
import type { Device } from "./device.js";

/** In the order of `Kind` in native/torch/collectives.h. */
const KINDS = ["allReduce", "reduceScatter", "allGather", "reduce", "broadcast", "send", "receive"] as const;
/** The size of ncclUniqueId. */
const ID_BYTES = 128;

const made: WeakMap<Device, Nccl | undefined> = new WeakMap();

function ncclOver(device: Device, collectives: Collectives): Nccl {
  const code = collectives.version();
  let hasJoined = false;

  function start(communicator: number, calls: readonly NcclCall[]): number {
    const buffers = calls.map(({ source, target }) => {
      const read = source && viewOf(device, device.as(source.tensor), source);
      const written = target && viewOf(device, device.writable(target.tensor), target);
      return [read ?? written, written ?? read] as [Handle, Handle];
    });
    return collectives.start(
      communicator,
      calls.map(({ kind }) => KINDS.indexOf(kind)),
      calls.map(({ rank = 0 }) => rank),
      buffers.map(([source]) => source),
      buffers.map(([, target]) => target),
    );
  }

  return {
    version: [Math.floor(code / 10_000), Math.floor(code / 100) % 100, code % 100].join("."),
    uniqueId: () => {
      const id = new Int32Array(ID_BYTES / Int32Array.BYTES_PER_ELEMENT);
      collectives.uniqueId(id);
      return id;
    },
    join: (id, size, rank) => {
      const communicator = collectives.join(id, size, rank);
      // A process cannot end while one of its kernels waits for a rank that has gone.
      if (!hasJoined) process.once("exit", () => collectives.abort());
      hasJoined = true;
      return (calls) => {
        const work = device.run(() => start(communicator, calls));
        return () => collectives.wait(work);
      };
    },
  };
}

/** Undefined if the wheel has none. The backends on one device share it, and so its stream. */
export function ncclOf(device: Device): Nccl | undefined {
  if (!made.has(device)) {
    const collectives = device.session.collectives();
    made.set(device, collectives && ncclOver(device, collectives));
  }
  return made.get(device);
}
