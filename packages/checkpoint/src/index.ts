export { narrowToBf16, widenBf16, widenF16 } from "./half-floats.js";
export { type FolderLock, lockFolder } from "./lock/folder-lock.js";
export {
  type ByteTensor,
  type Origin,
  openSafetensors,
  type SafetensorsFile,
  type StoredTensor,
  type TensorSource,
  writeSafetensors,
} from "./safetensors.js";
export { isShardOf, type Shard, shardName } from "./shards.js";
export { type Checkpoint, CheckpointStore } from "./store.js";
