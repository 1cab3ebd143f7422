// The protocol's types, by the names that pieces.js knows them by.
export type {
  ToolCall as Call,
  FilesChanged as Changed,
  Decision,
  Event as KnownEvent,
  PermissionRequested as Question,
  ScriptRun as Run,
  Taint,
} from "./protocol.js";
