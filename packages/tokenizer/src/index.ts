export { changes, type DroppedPart, droppedParts, isWhole } from "./chat/dropped.js";
export type { ChatOptions } from "./chat/encoder.js";
export {
  CHAT_ROLES,
  type ChatMessage,
  chatMessagesOf,
  isRecord,
  type JsonRecord,
  type Message,
  roleOf,
} from "./chat/messages.js";
export { commonLength, encodeTurn, type Turn } from "./chat/turn.js";
export type { StreamDecoder } from "./decoder.js";
export { createDocumentEncoder, type DocumentEncoder } from "./document-encoder.js";
export { loadTokenizer } from "./load.js";
export { deserializeTokenizer, type Tokenizer } from "./tokenizer.js";
export { TOKENIZER_KINDS, type TokenizerKind, trainTokenizer } from "./training/train.js";
