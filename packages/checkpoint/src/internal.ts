// For Offramp's other packages, which pin this one's version. It may change in any release.

export { move, removeLeftovers, writeFileAtomically, writeFolderAtomically } from "./atomic.js";
export { InputError } from "./errors.js";
export { fileError } from "./file-errors.js";
export { narrowToBf16, widenBf16 } from "./half-floats.js";
export * from "./index.js";
export { checkFormatVersion, readJsonFile } from "./json.js";
export { type FolderLock, lockFolder } from "./lock/folder-lock.js";
export { makeFolder } from "./make-folder.js";
export { isShardOf, type Shard, shardName } from "./shards.js";
