// The few functions of Open MPI that the transport needs. Its handles are the addresses of its own symbols.
import { InputError, requireFrom } from "@offramp/base";
import type Koffi from "koffi";

const LIBRARY_NAMES = ["libmpi.so.40", "libmpi.40.dylib", "libmpi.so", "libmpi.dylib"];
/** On Apple silicon, Homebrew installs where the loader does not look. */
const HOMEBREW_LIBRARY = "/opt/homebrew/lib/libmpi.dylib";
const SEARCH_PATH: string = process.platform === "darwin" ? "DYLD_LIBRARY_PATH" : "LD_LIBRARY_PATH";
/** More than Open MPI's MPI_Status takes. */
const STATUS_BYTES = 64;
const TRUNCATED = 15;
/** MPI_THREAD_SERIALIZED: any thread may call, but only one at a time. */
const SERIALIZED = 2;

export const GET_OPEN_MPI: string =
  process.platform === "win32"
    ? "Open MPI does not run on Windows: use WSL or `parallel.transport` threads"
    : "Install Open MPI (`apt install openmpi-bin`, or `brew install open-mpi`)";

export type Request = BigUint64Array;

export interface Mpi {
  readonly rank: number;
  readonly size: number;
  send(bytes: Uint8Array, to: number): Request;
  receive(bytes: Uint8Array, from: number): Request;
  /** False while it is under way. Then, for a receive, the bytes that came, or Infinity if they did not fit. */
  test(request: Request): number | false;
  finalize(): void;
  /** Ends every rank. */
  abort(status: number): void;
}

/**
 * The main thread opens it once, which initialises MPI. The heartbeat's thread may then open it too, and has a tag of
 * its own. The two take turns by `lock`, which is shared memory.
 */
export function openMpi(thread: "main" | "heartbeat", lock: Int32Array): Mpi {
  // Not an import, which a bundler would follow to an addon that it cannot hold.
  const koffi: typeof Koffi = requireFrom(import.meta.url)("koffi");
  const [library] = [...LIBRARY_NAMES, HOMEBREW_LIBRARY].flatMap((name) => {
    try {
      // Older builds look for the library's symbols from their plugins.
      const found = koffi.load(name, { global: true });
      return found.symbol("ompi_mpi_comm_world") ? [found] : [];
    } catch {
      return [];
    }
  });
  if (!library) throw new InputError(`Open MPI's library was not found. ${GET_OPEN_MPI}, or add it to ${SEARCH_PATH}.`);

  const handle = (name: string): bigint => koffi.address(library.symbol(name));
  const [world, byte] = [handle("ompi_mpi_comm_world"), handle("ompi_mpi_byte")];
  const bind = (name: string, ...types: string[]): ((...args: unknown[]) => number) => {
    const call = library.func(name, "int", types);
    return (...args) => {
      while (Atomics.exchange(lock, 0, 1) === 1) Atomics.wait(lock, 0, 1, 0.05);
      const code = call(...args) as number;
      // Nothing may be called after the end.
      if (name !== "MPI_Finalize") Atomics.store(lock, 0, 0);
      if (code !== 0 && code !== TRUNCATED) throw new Error(`${name} failed with MPI error ${code}`);
      return code;
    };
  };
  const [integer, status] = [new Int32Array(1), new Uint8Array(STATUS_BYTES)];
  const ask = (name: string): number => {
    bind(name, "uintptr_t", "void *")(world, integer);
    return integer[0] as number;
  };
  const starter = (name: string): Mpi["send"] => {
    const start = bind(name, "void *", "int", "uintptr_t", "int", "int", "uintptr_t", "void *");
    return (bytes, peer) => {
      const request = new BigUint64Array(1);
      start(bytes, bytes.length, byte, peer, thread === "main" ? 0 : 1, world, request);
      return request;
    };
  };
  const test = bind("MPI_Test", "void *", "void *", "void *");
  const count = bind("MPI_Get_count", "void *", "uintptr_t", "void *");

  if (thread === "main") {
    bind("MPI_Init_thread", "void *", "void *", "int", "void *")(null, null, SERIALIZED, integer);
    bind("MPI_Comm_set_errhandler", "uintptr_t", "uintptr_t")(world, handle("ompi_mpi_errors_return"));
  }
  return {
    rank: ask("MPI_Comm_rank"),
    size: ask("MPI_Comm_size"),
    send: starter("MPI_Isend"),
    receive: starter("MPI_Irecv"),
    test: (request) => {
      if (test(request, integer, status) === TRUNCATED) return Number.POSITIVE_INFINITY;
      if (integer[0] === 0) return false;
      count(status, byte, integer);
      return integer[0] as number;
    },
    finalize: () => void bind("MPI_Finalize")(),
    abort: (exitStatus) => void bind("MPI_Abort", "uintptr_t", "int")(world, exitStatus),
  };
}
