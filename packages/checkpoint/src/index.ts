export { move, removeLeftovers, writeFileAtomically, writeFolderAtomically } from "./atomic.js";
export { fileError } from "./file-errors.js";
export { narrowToBf16, widenBf16 } from "./half-floats.js";
export { checkFormatVersion, readJsonFile } from "./json.js";
export { type FolderLock, lockFolder } from "./lock/folder-lock.js";
export { makeFolder } from "./make-folder.js";
export {
  openSafetensors,
  type SafetensorsFile,
  type StoredTensor,
  type TensorSource,
  writeSafetensors,
} from "./safetensors.js";
export { isShardOf, type Shard, shardName } from "./shards.js";
export { type Checkpoint, CheckpointStore } from "./store.js";
