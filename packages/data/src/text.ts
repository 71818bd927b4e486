import { isUtf8 } from "node:buffer";
import { InputError } from "@offramp/tokenizer/internal";
import { type FileName, peek, readUnpacked } from "./chunks.js";
import type { OnBytes } from "./progress.js";
import { refuseUnsupported } from "./unsupported.js";

const LINE_FEED = 0x0a;

/** A file's text in chunks, with no byte order mark and with every line end as "\n". */
export function readText(file: FileName, onBytes?: OnBytes): AsyncGenerator<string> {
  return decodeText(file.path, readUnpacked(file, onBytes));
}

export async function* decodeText(path: string, bytes: AsyncGenerator<Buffer>): AsyncGenerator<string> {
  const { head, whole } = await peek<Buffer>(bytes, 512, Buffer.concat);
  const encoding = encodingOf(head);
  const decoder = new TextDecoder(encoding, { fatal: true });
  let line = 1;
  let previous: Buffer = Buffer.alloc(0);
  let afterCarriageReturn = false;

  const decode = (chunk?: Buffer): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch (cause) {
      if (encoding !== "utf-8") {
        throw new InputError(`${path} is not valid UTF-16, on or after line ${line}. Save it as UTF-8.`, { cause });
      }
      if (chunk?.includes(0)) throw binary(path);
      const badLine = line + (chunk ? validLines(previous, chunk) : 0);
      throw new InputError(
        `${path}, line ${badLine}: the text is not valid UTF-8. Save the file as UTF-8; ` +
          "for Windows or Latin-1 text, `iconv -f WINDOWS-1252 -t UTF-8` does that.",
        { cause },
      );
    }
  };

  let isFirst = true;
  for await (const chunk of whole) {
    if (isFirst) refuseUnsupported(path, head);
    isFirst = false;
    const raw = decode(chunk);
    if (raw.includes("\0")) throw binary(path);
    const text = raw.slice(afterCarriageReturn && raw.startsWith("\n") ? 1 : 0).replace(/\r\n?/g, "\n");
    if (raw !== "") afterCarriageReturn = raw.endsWith("\r");
    line += countLineEnds(text);
    previous = chunk;
    yield text;
  }
  decode();
}

export function countLineEnds(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

function encodingOf([first, second]: Buffer): string {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  return first === 0xfe && second === 0xff ? "utf-16be" : "utf-8";
}

function binary(path: string): InputError {
  return new InputError(
    `${path} is a binary file, not text: it holds zero bytes. Leave it out or, if it is UTF-16 with no byte order ` +
      "mark, save it as UTF-8.",
  );
}

/** How many lines end in `chunk` before the first invalid one. A character may have begun in `previous`. */
function validLines(previous: Buffer, chunk: Buffer): number {
  const lastCharacter = previous.findLastIndex((byte) => (byte & 0xc0) !== 0x80);
  const carried = previous.subarray(lastCharacter);
  let rest = Buffer.concat(carried[0] === LINE_FEED ? [chunk] : [carried, chunk]);
  for (let lines = 0; ; lines++) {
    const end = rest.indexOf(LINE_FEED);
    if (end < 0 || !isUtf8(rest.subarray(0, end))) return lines;
    rest = rest.subarray(end + 1);
  }
}
