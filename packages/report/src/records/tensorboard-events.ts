// TensorBoard's file format: a series of TFRecords, each holding one `Event` in protocol buffer encoding.
import crc32c from "crc-32/crc32c.js";
import { PbfWriter } from "pbf";

/** A tag, such as "train/loss", and its value. TensorBoard groups plots by what comes before the first slash. */
export type Scalar = readonly [tag: string, value: number];

// The numbers of the fields, from TensorFlow's event.proto and summary.proto.
const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5, sessionLog: 7 };
const SUMMARY = { value: 1 };
const VALUE = { tag: 1, simpleValue: 2 };
const SESSION_LOG = { status: 1 };
const STATUS_START = 1;

/**
 * What a file starts with: its version, and a restart at step 0, which makes a TensorBoard that is already running
 * forget the files before this one. Wall times are in seconds since 1970.
 */
export function encodeFileStart(wallTime: number): Buffer {
  const writeStatus = (status: number, log: PbfWriter): void => log.writeVarintField(SESSION_LOG.status, status);
  return Buffer.concat([
    encodeEvent(wallTime, 0, (event) => event.writeStringField(EVENT.fileVersion, "brain.Event:2")),
    encodeEvent(wallTime, 0, (event) => event.writeMessage(EVENT.sessionLog, writeStatus, STATUS_START)),
  ]);
}

/** Values are rounded to fp32. */
export function encodeScalars(wallTime: number, step: number, scalars: readonly Scalar[]): Buffer {
  return encodeEvent(wallTime, step, (event) => event.writeMessage(EVENT.summary, writeSummary, scalars));
}

function writeSummary(scalars: readonly Scalar[], summary: PbfWriter): void {
  for (const scalar of scalars) summary.writeMessage(SUMMARY.value, writeValue, scalar);
}

function writeValue([tag, number]: Scalar, value: PbfWriter): void {
  value.writeStringField(VALUE.tag, tag);
  value.writeFloatField(VALUE.simpleValue, number);
}

/** As a TFRecord: the length in 8 bytes, its checksum in 4, the event, and its checksum in 4. */
function encodeEvent(wallTime: number, step: number, writeContent: (event: PbfWriter) => void): Buffer {
  const event = new PbfWriter();
  event.writeDoubleField(EVENT.wallTime, wallTime);
  if (step > 0) event.writeVarintField(EVENT.step, step);
  writeContent(event);
  const data = event.finish();
  const record = Buffer.allocUnsafe(data.length + 16);
  record.writeBigUInt64LE(BigInt(data.length));
  record.writeUInt32LE(maskedCrc(record.subarray(0, 8)), 8);
  record.set(data, 12);
  record.writeUInt32LE(maskedCrc(data), 12 + data.length);
  return record;
}

function maskedCrc(bytes: Uint8Array): number {
  const crc = crc32c.buf(bytes);
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
}
