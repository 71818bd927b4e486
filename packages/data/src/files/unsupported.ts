import { extname } from "node:path";
import { InputError } from "@offramp/base";

interface UnsupportedFormat {
  readonly name: string;
  readonly extensions: readonly string[];
  /** Tested on the first bytes, read as Latin-1. */
  readonly signature?: RegExp;
  readonly remedy: string;
}

const CONVERT = 'Convert it to plain text, or to JSON Lines with one {"text": …} record a line.';
const UNPACK = "Unpack it first; only gzip and zstd are read directly.";
const PAIR = "An indexed dataset is PREFIX.bin and PREFIX.idx, unpacked and in one folder.";

const UNSUPPORTED: readonly UnsupportedFormat[] = [
  { name: "an Arrow file", extensions: [".arrow", ".feather"], signature: /^ARROW1\0/, remedy: CONVERT },
  { name: "a PDF file", extensions: [".pdf"], signature: /^%PDF-\d/, remedy: CONVERT },
  { name: "an RTF file", extensions: [".rtf"], signature: /^\{\\rtf1/, remedy: CONVERT },
  { name: "an office document", extensions: [".doc", ".docx", ".odt", ".xls", ".xlsx", ".ods"], remedy: CONVERT },
  { name: "compressed with xz", extensions: [".xz"], signature: /^\xfd7zXZ/, remedy: UNPACK },
  { name: "compressed with bzip2", extensions: [".bz2"], signature: /^BZh\d1AY&SY/, remedy: UNPACK },
  { name: "a zip archive", extensions: [".zip"], signature: /^PK\p{Cc}{2}.\0/su, remedy: UNPACK },
  { name: "a tar archive", extensions: [".tar", ".tgz"], signature: /^.{256}\0ustar/s, remedy: "Unpack it first." },
  { name: "an index with no tokens beside it", extensions: [".idx"], signature: /^MMIDIDX\0/, remedy: PAIR },
  { name: "a binary file", extensions: [".bin"], remedy: PAIR },
  { name: "UTF-32 text", extensions: [], signature: /^(\xff\xfe\0\0|\0\0\xfe\xff)/, remedy: "Save it as UTF-8." },
  {
    name: "a Git LFS pointer",
    extensions: [],
    signature: /^version https:\/\/git-lfs/,
    remedy: "Fetch the file itself with `git lfs pull`.",
  },
];

/** In lower case, and that of the file inside if the name says that it is packed. */
export function extensionOf(path: string): string {
  return extname(path.toLowerCase().replace(/\.(gz|gzip|zst|zstd)$/, ""));
}

/** `head` is the start of the file, after any unpacking. */
export function refuseUnsupported(path: string, head: Buffer): void {
  const start = head.toString("latin1", 0, 512);
  const format =
    UNSUPPORTED.find(({ extensions }) => extensions.includes(extensionOf(path))) ??
    UNSUPPORTED.find(({ signature }) => signature?.test(start));
  if (format) throw new InputError(`${path} is ${format.name}, which is not supported. ${format.remedy}`);
}
