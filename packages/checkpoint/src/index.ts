export {
  openSafetensors,
  type SafetensorsFile,
  type StoredTensor,
  type TensorSource,
  writeSafetensors,
} from "./safetensors.js";
export { type Checkpoint, CheckpointStore } from "./store.js";
