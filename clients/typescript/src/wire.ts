// The protocol's types, by the names that pieces.js knows them by.
export type {
  ToolCall as Call,
  CallRestored,
  FilesChanged as Changed,
  Event as KnownEvent,
  PermissionRequested as Question,
  PermissionResolved as Resolved,
  ScriptRun as Run,
  Taint,
} from "./protocol.js";
