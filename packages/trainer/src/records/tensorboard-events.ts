// TensorBoard's file format: a series of TFRecords, each holding one `Event` in protocol buffer encoding.

/** A tag, such as "train/loss", and its value. TensorBoard groups plots by what comes before the first slash. */
export type Scalar = readonly [tag: string, value: number];

// A field starts with a key: its number times 8, plus its wire type.
const VARINT: number = 0;
const FIXED_64: number = 1;
const SIZED: number = 2;
const FIXED_32: number = 5;
const EVENT_WALL_TIME: number = 1 * 8 + FIXED_64;
const EVENT_STEP: number = 2 * 8 + VARINT;
const EVENT_FILE_VERSION: number = 3 * 8 + SIZED;
const EVENT_SUMMARY: number = 5 * 8 + SIZED;
const EVENT_SESSION_LOG: number = 7 * 8 + SIZED;
const SUMMARY_VALUE: number = 1 * 8 + SIZED;
const VALUE_TAG: number = 1 * 8 + SIZED;
const VALUE_SIMPLE_VALUE: number = 2 * 8 + FIXED_32;
const SESSION_LOG_STATUS: number = 1 * 8 + VARINT;
const STATUS_START: number = 1;

/** The CRC-32C of each byte. */
const CRC_TABLE: Readonly<Uint32Array> = Uint32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ 0x82f63b78 : crc >>> 1;
  return crc;
});

/**
 * What a file starts with: its version, and a restart at step 0, which makes a TensorBoard that is already running
 * forget the files before this one. Wall times are in seconds since 1970.
 */
export function encodeFileStart(wallTime: number): Buffer {
  return Buffer.concat([
    encodeEvent(wallTime, 0, EVENT_FILE_VERSION, Buffer.from("brain.Event:2")),
    encodeEvent(wallTime, 0, EVENT_SESSION_LOG, Buffer.of(SESSION_LOG_STATUS, STATUS_START)),
  ]);
}

/** Values are rounded to fp32. */
export function encodeScalars(wallTime: number, step: number, scalars: readonly Scalar[]): Buffer {
  // Written in place, because resuming encodes every step of the run again. A character takes at most 3 bytes.
  const summary = Buffer.allocUnsafe(scalars.reduce((size, [tag]) => size + 3 * tag.length + 17, 0));
  let offset = 0;
  for (const [tag, value] of scalars) {
    const tagBytes = Buffer.byteLength(tag);
    const tagFieldBytes = 1 + varintBytes(tagBytes) + tagBytes;
    offset = writeKeyed(summary, offset, SUMMARY_VALUE, tagFieldBytes + 1 + Float32Array.BYTES_PER_ELEMENT);
    offset = writeKeyed(summary, offset, VALUE_TAG, tagBytes);
    offset += summary.write(tag, offset);
    offset = summary.writeFloatLE(value, summary.writeUInt8(VALUE_SIMPLE_VALUE, offset));
  }
  return encodeEvent(wallTime, step, EVENT_SUMMARY, summary.subarray(0, offset));
}

function encodeEvent(wallTime: number, step: number, contentKey: number, content: Buffer): Buffer {
  // At most 9 bytes of time, 9 of step, and 6 of the content's key and length.
  const event = Buffer.allocUnsafe(24 + content.length);
  let offset = event.writeDoubleLE(wallTime, event.writeUInt8(EVENT_WALL_TIME));
  if (step > 0) offset = writeKeyed(event, offset, EVENT_STEP, step);
  offset = writeKeyed(event, offset, contentKey, content.length);
  offset += content.copy(event, offset);
  return frameRecord(event.subarray(0, offset));
}

/** A TFRecord: the length in 8 bytes, its checksum in 4, the data, and its checksum in 4. */
function frameRecord(data: Buffer): Buffer {
  const record = Buffer.allocUnsafe(data.length + 16);
  record.writeBigUInt64LE(BigInt(data.length));
  record.writeUInt32LE(maskedCrc(record.subarray(0, 8)), 8);
  data.copy(record, 12);
  record.writeUInt32LE(maskedCrc(data), 12 + data.length);
  return record;
}

function maskedCrc(bytes: Uint8Array): number {
  let crc = -1;
  for (let index = 0; index < bytes.length; index++) {
    crc = (CRC_TABLE[(crc ^ (bytes[index] as number)) & 0xff] as number) ^ (crc >>> 8);
  }
  crc = ~crc;
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
}

/** Writes a key and then an integer, 7 bits to a byte, and returns the offset after them. */
function writeKeyed(bytes: Buffer, start: number, key: number, integer: number): number {
  let offset = start;
  bytes[offset++] = key;
  let rest = integer;
  for (; rest >= 128; rest = Math.floor(rest / 128)) bytes[offset++] = (rest % 128) + 128;
  bytes[offset++] = rest;
  return offset;
}

function varintBytes(integer: number): number {
  return integer < 128 ? 1 : 1 + varintBytes(Math.floor(integer / 128));
}
