import { InputError } from "@offramp/base";

/** A frame's magic number, or that of a skippable frame, with which pzstd begins. */
export function isZstd(head: Buffer): boolean {
  const magic = head.length < 4 ? 0 : head.readUInt32LE();
  return magic === 0xfd2fb528 || magic >>> 4 === 0x184d2a5;
}

/** Node 20 has no zstd, so this is libzstd in WebAssembly, which also verifies checksums. */
export async function* unpackZstd(path: string, chunks: AsyncGenerator<Buffer>): AsyncGenerator<Buffer> {
  const { ZSTDDecoder } = await import("zstddec/stream");
  const decoder = new ZSTDDecoder();
  await decoder.init();

  // The decoder takes its input synchronously, at most one chunk for each that it gives, so one is kept waiting.
  let waiting: Buffer | undefined;
  /** On damage the decoder makes no progress, for ever. A sound step that gives nothing uses up at least a byte. */
  let idleStepsLeft = 0;
  function* input(): Generator<Buffer> {
    for (let chunk = waiting; chunk; chunk = waiting) {
      waiting = undefined;
      idleStepsLeft = chunk.length;
      yield chunk;
    }
  }
  const output = decoder.decodeStreaming(input());
  /** Undefined at the end of the file. */
  const step = (): Uint8Array | undefined | "damaged" => {
    try {
      const { value } = output.next();
      return value?.length === 0 && --idleStepsLeft < 0 ? "damaged" : value;
    } catch {
      return "damaged";
    }
  };

  try {
    for (;;) {
      waiting ??= (await chunks.next()).value;
      const bytes = step();
      if (bytes === undefined) return;
      if (bytes === "damaged") {
        throw new InputError(
          `${path} is a damaged or cut-off zstd file. Copy or download it again or, if it was packed with a --long ` +
            "above 27, unpack it first.",
        );
      }
      if (bytes.length > 0) yield Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    }
  } finally {
    // The decoder frees its memory only when its input ends.
    waiting = undefined;
    while (step() instanceof Uint8Array);
    await chunks.return(undefined);
  }
}
