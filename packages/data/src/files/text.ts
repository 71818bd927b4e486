import { InputError } from "@offramp/base";
import { brokenAt } from "../common/messages.js";
import { encodingNamed, type OnBytes } from "../common/options.js";
import { type FileName, peek, readUnpacked } from "./chunks.js";
import { refuseUnsupported } from "./unsupported.js";

/** Stands for bytes that are not text. Text never holds it. */
export const DAMAGE = "\0";

export const NOT_TEXT =
  "the text is not valid UTF-8, or holds a zero byte. If all of the file is in another encoding, name that with `encoding`: " +
  "Excel's CSV is often windows-1252. Otherwise mend this place.";

/** At the start of a file. A single zero byte further on is damage. */
const BINARY = /^[^\n]*\0|\0[^\0]*\0/;
const REPLACEMENT_MARK = "\ufffd";
const SPELT_MARK: Buffer = Buffer.from(REPLACEMENT_MARK);

/** A file's text in chunks, with no byte order mark and with every line end as "\n". */
export async function* readText(file: FileName, encoding?: string, onBytes?: OnBytes): AsyncGenerator<string> {
  let line = 1;
  for await (const text of decodeText(file.path, readUnpacked(file, onBytes), encoding)) {
    const damage = text.indexOf(DAMAGE);
    if (damage >= 0) throw brokenAt(file.path, line + countLineEnds(text.slice(0, damage)), NOT_TEXT);
    line += countLineEnds(text);
    yield text;
  }
}

/** As `readText`, but it leaves `DAMAGE` in the text, so that a bad byte costs only the record that holds it. */
export async function* decodeText(
  path: string,
  bytes: AsyncGenerator<Buffer>,
  encoding?: string,
): AsyncGenerator<string> {
  const { head, whole } = await peek<Buffer>(bytes, 512, Buffer.concat);
  const decode = decoderOf(markedEncoding(head) ?? encoding ?? "utf-8", path);
  let afterCarriageReturn = false;
  let isFirst = true;
  for await (const chunk of whole) {
    if (isFirst) refuseUnsupported(path, head);
    const raw = decode(chunk);
    if (isFirst && head.includes(0) && BINARY.test(raw.slice(0, 512))) throw binary(path);
    isFirst = false;
    yield raw
      .slice(afterCarriageReturn && raw.startsWith("\n") ? 1 : 0)
      .replaceAll("\r\n", "\n")
      .replaceAll("\r", "\n");
    if (raw !== "") afterCarriageReturn = raw.endsWith("\r");
  }
  yield decode();
}

/** Takes each chunk in turn, and then none. */
function decoderOf(label: string, path: string): (chunk?: Buffer) => string {
  const encoding = encodingNamed(label);
  if (!encoding)
    throw new InputError(`\`encoding\` ${label} is not known. Give a name such as windows-1252 or shift_jis.`);
  const decoder = new TextDecoder(encoding, { fatal: encoding !== "utf-8" });
  // Always as a stream: otherwise some versions of Node read windows-1252 as Latin-1, and lose ’ and €.
  const decode = (chunk?: Buffer): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch (cause) {
      throw new InputError(`${path} is not valid ${encoding.toUpperCase()}. Check \`encoding\`, or save it as UTF-8.`, {
        cause,
      });
    }
  };
  if (encoding !== "utf-8") return decode;

  // A replacement mark is damage, unless the file itself spells it, as text from the web often does.
  const marked = (text: string): string => text.replaceAll(REPLACEMENT_MARK, DAMAGE);
  let tail: Buffer = Buffer.alloc(0);
  return (chunk) => {
    if (!chunk) return marked(decode());
    const bytes = Buffer.concat([tail, chunk]);
    let text = "";
    let done = tail.length;
    for (let at = bytes.indexOf(SPELT_MARK); at >= 0; at = bytes.indexOf(SPELT_MARK, done)) {
      text += marked(decode(bytes.subarray(done, at + SPELT_MARK.length)).slice(0, -1)) + REPLACEMENT_MARK;
      done = at + SPELT_MARK.length;
    }
    tail = bytes.subarray(1 - SPELT_MARK.length);
    return text + marked(decode(bytes.subarray(done)));
  };
}

export function countLineEnds(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

/** A byte order mark outranks `encoding`, as it does any label on the web. */
function markedEncoding(head: Buffer): string | undefined {
  const start = head.toString("hex", 0, 3);
  if (start === "efbbbf") return "utf-8";
  return start.startsWith("fffe") ? "utf-16le" : start.startsWith("feff") ? "utf-16be" : undefined;
}

function binary(path: string): InputError {
  return new InputError(
    `${path} is a binary file, not text: it holds zero bytes. Leave it out or, if it is UTF-16 with no byte order ` +
      "mark, give `encoding` utf-16le.",
  );
}
