// Generated from protocol/schema.json by `npm run generate`. Don't edit it.

/** The params of `conversation.open`. Opening again changes what is given and keeps the rest. */
export interface Open {
  /** How much runs without asking; `default` at first. */
  mode?: Mode | null;
  /** Whether a person can answer questions; true at first. */
  attended?: boolean | null;
  /** The backend's own tools, in place of those declared before. */
  tools?: Array<ToolSpec> | null;
  /** The folder that the file and shell tools are confined to. */
  workspace?: string | null;
  /** The built-in tools; `files` when there is a workspace. */
  builtins?: Array<Builtin> | null;
  /** What the conversation may do at all; everything at first. */
  capabilities?: Array<Capability> | null;
  /** A narrower set outside of which calls ask. `null` lifts it. */
  hold?: Hold | null;
  /** Answers given ahead. A grant that is given again unchanged keeps its count. */
  grants?: Array<Grant> | null;
  /** Destinations that taint doesn't ask about. */
  trustedDestinations?: Array<string> | null;
  /** The IANA zone of a script's local time; the host's at first. */
  timeZone?: string | null;
  /** Whether a job that the host's or the backend's going away interrupts goes on afterwards; true at first. */
  durable?: boolean | null;
  /** Whether the host looks ahead in a script, to ask once for the whole job; true at first. Turn it off only for a frontend that can show no more than one call. */
  plans?: boolean | null;
  /** Whether a run keeps the `mode` and `builtins` that it began with when these change; false at first. */
  keepSettings?: boolean | null;
  /** Whether a risky command asks in every mode but `bypassPermissions`; true at first. */
  risk?: boolean | null;
  /** A bundle of settings: `assistant`, `standard`, `unattended`, `background`, or one of the operator's. A setting beside it wins, except that capabilities can only be narrowed. */
  profile?: string | null;
  /** Whether this connection is shown every change with `tool.inspect` before it is judged; false at first. */
  inspect?: boolean | null;
  /** The backend's id for the person. It can't be changed once it is given. */
  userId?: string | null;
  /** With `false`, this connection isn't sent the conversation's `script.call` events. The journal still has them. */
  callEvents?: boolean | null;
  /** This connection is sent the events after this `seq`, before the result. Without it, only new ones. With it, the conversation has to exist. */
  after?: number | null;
  /** Whether every row that would ask is deferred, so that the rest of its run goes on; false at first. */
  defer?: boolean | null;
  /** The backend's id for the customer whose conversation it is. It can't be changed once it is given. */
  tenant?: string | null;
  /** With `true`, this connection answers `model.infer` for scripts. With `false`, they have no `infer`, even if the host has a `[model]`. */
  model?: boolean | null;
  /** The host's servers that it may use besides the shared ones, each with the values of its variables, in place of those given before. The values are never stored, so give them again after a restart. */
  servers?: Record<string, Record<string, string>> | null;
}

/** How much a conversation may do without asking. */
export type Mode = "plan" | "default" | "acceptEdits" | "auto" | "bypassPermissions";

/** A tool's declaration. The gate loosens nothing that is not declared here. */
export interface ToolSpec {
  /** What scripts and the model call it. */
  name: string;
  /** What it does, for the model. */
  description?: string | null;
  /** The JSON Schema that every input is checked against. */
  inputSchema?: unknown;
  /** The JSON Schema of its answer. */
  outputSchema?: unknown;
  /** With `text`, an answer stays text even when it reads as JSON. */
  output?: Output | null;
  /** With `false`, only direct calls reach it. */
  scriptable?: boolean | null;
  /** How long one call may take. */
  timeoutMs?: number | null;
  /** What it does. Absent: an irreversible, open-world write with untrusted output, which asks in `auto` too. */
  effect?: Effect | null;
  /** Whether its output, errors included, may hold a stranger's words, or which parts of its answer may. Absent: any free text that its input didn't hold may, and all that a read brings from outside. */
  untrusted?: Untrusted | null;
  /** A write that stays in the person's own space and can be taken back. */
  reversible?: boolean | null;
  /** The inputs that say where data goes: addresses, URLs, accounts. */
  destinations?: Pointers | null;
  /** Its input reaches outsiders even without a destination. */
  openWorld?: boolean | null;
  /** The list that it acts on. */
  items?: Pointers | null;
  /** The sum of money. */
  amount?: Pointers | null;
  /** The currency of that sum: a code such as `USD`, or a pointer to one in the input. */
  currency?: string | null;
  /** That sum is in the currency's smallest unit, such as cents. */
  minorUnits?: boolean | null;
  /** The shell text of an `exec` tool; `/command` by default. */
  command?: Pointers | null;
  /** The inputs that are file paths. */
  paths?: Pointers | null;
  /** What a conversation must hold to call it; by default it follows from the effect. */
  capability?: Capability | null;
  /** URLs in its output may be followed. */
  links?: boolean | null;
  /** A second call with the same `callId` has no further effect, so a durable run repeats one that was cut off. */
  idempotent?: boolean | null;
  /** A read that uses something up, such as a queue's next message. It is never made ahead of its turn, or twice. */
  consumes?: boolean | null;
  /** A read whose answer depends only on its input, and costs time or money. A run gets its look-ahead's answer. */
  pure?: boolean | null;
  /** The parts of its answer that are destinations which its owner stands behind, such as a directory's addresses. */
  vouches?: Pointers | null;
  /** Its answer holds secrets, such as a passport or card number. */
  sensitive?: boolean | null;
  /** With no destination in its input, a call stays in the person's own space and is judged as a reversible write. */
  privateWhenEmpty?: boolean | null;
  /** What the person is told that its calls did. */
  label?: Label | null;
  /** Each call is shown to the backend with `tool.inspect` before it is judged. */
  inspect?: boolean | null;
  /** Undo takes its calls back, with `tool.undo`. */
  undo?: boolean | null;
  /** Why findings of `conversation.check` are no mistakes. Each reason accepts one: that whose field it names, or else the first. */
  checked?: Array<string> | null;
  /** With `false`, a call that was undone can't be made again. */
  redo?: boolean | null;
  /** How many of its calls may run at once in a run, from 1 to 1,024, in the place of `parallel_calls`. */
  concurrency?: number | null;
}

/** How a script receives an answer that is text. */
export type Output = "text" | "json";

/** What a call does to the world. */
export type Effect = "read" | "write" | "delete" | "send" | "pay" | "exec";

/** What of a tool's output a stranger may have written. */
export type Untrusted = boolean | Pointers;

/** One JSON Pointer into a tool's input or answer, or several. A `*` segment stands for every element of a list. */
export type Pointers = string | Array<string>;

/** A kind of power that a conversation or a run may hold. */
export type Capability = "read" | "web" | "write" | "exec" | "message" | "pay" | "mcp";

/** A tool's calls in the person's words. */
export interface Label {
  /** For one call: "Read an email". */
  one: string;
  /** For several, with `{n}` for their number: "Read {n} emails". */
  many: string;
  /** For a plan, with `{n}` for the number of calls, or of `items` if the tool declares them: "Refund {n} orders". */
  do?: string | null;
}

/** A set of built-in tools. */
export type Builtin = "files" | "shell" | "web";

/** A named, narrower set of capabilities. A call outside it asks. */
export interface Hold {
  /** What the person knows it as. */
  name: string;
  /** What it lets through without a question. */
  capabilities: Array<Capability>;
}

/** A yes given ahead to one tool's mode and pattern questions. */
export interface Grant {
  /** The tool's name. */
  tool: string;
  /** How many recipients, items or else calls it covers. */
  limit: number;
  /** When its count starts again; never by default. */
  per?: Per | null;
  /** It also answers the taint question of a call that has no destination or link. */
  afterReading?: boolean;
}

/** When a grant's count starts again. */
export type Per = "turn";

/** The result of `conversation.open`. */
export interface Opened {
  /** The definitions to give the model, `run_script` first. */
  tools: Array<ToolDefinition>;
  /** The runs that aren't over, oldest first. */
  runs: Array<ScriptRun>;
  /** The questions that wait for an answer. */
  questions: Array<PermissionRequested>;
  /** Whether its runs outlast the host, so that a request can be sent again after a restart. */
  durable: boolean;
  /** The `seq` of its last event so far. */
  lastSeq: number;
  /** The largest message that the host reads. */
  maxMessageBytes: number;
  /** Over the network: the folders that a workspace may lie in. */
  workspaceRoots?: Array<string>;
}

/** A tool as the model is given it. */
export interface ToolDefinition {
  /** Its name. */
  name: string;
  /** When and how to use it. */
  description: string;
  /** The JSON Schema of its input. */
  inputSchema: unknown;
}

/** A run as it stands. */
export interface ScriptRun {
  /** The run. */
  runId: RunId;
  /** The model's id for its `run_script` call. */
  toolUseId?: string;
  /** Whether it is over, and how. */
  state: RunState;
  /** What it is for, in the model's words. */
  title: string;
  /** Its text, in the first and last event only. */
  script?: string;
  /** How many calls it has made. */
  calls: number;
  /** Its calls by tool: the 64 busiest, busiest first. */
  tally: Array<Tally>;
  /** How far the script says it is. */
  progress?: Progress;
  /** The script's latest word to the person. */
  note?: string;
  /** The text that went back to the model. */
  result?: string;
  /** Why it failed. */
  error?: string;
  /** The script's line that failed, from 1. */
  line?: number;
  /** Its first attempt, if that failed and the script was repaired. `script` is then the new text. */
  repair?: Repair;
  /** What ended it early. */
  stop?: Stop;
  /** When it began, in milliseconds since the epoch. */
  startedAt: number;
  /** Its work time, which leaves out waiting for the person. */
  durationMs?: number;
  /** What it waits for, while it is running. */
  waiting?: Waiting;
  /** The host is looking ahead in it, to show the person a plan. */
  lookingAhead?: boolean;
  /** Calls that were still queued when it ended. They are not among `calls`. */
  cancelled?: number;
  /** For a scheduled job's check: whether it wakes the model. It is true until the script returns otherwise. */
  wake?: boolean;
  /** With `keepSettings`: those that it began with. */
  settings?: RunSettings;
  /** The run whose deferred rows it makes. The host wrote its script. */
  deferredFrom?: RunId;
  /** In its last event: the run that has its deferred rows. */
  deferredTo?: RunId;
  /** A stranger's words are kept out of its `result`. */
  quarantined?: boolean;
  /** In its last event: what each handle in `result` stands for, shortened. It is a stranger's, and not for the model. */
  handles?: Record<string, string>;
  /** While it waits for a rate limit: until when, in milliseconds since the epoch. */
  retryAt?: number;
}

/** Names one run of one script. */
export type RunId = string;

/** Whether a run is over, and how. */
export type RunState = "running" | "done" | "failed" | "stopped";

/** One tool's calls in a run. Zeros are left out. */
export interface Tally {
  /** The tool. */
  tool: string;
  /** All its calls. */
  calls: number;
  /** Those still running. */
  running?: number;
  /** Those that failed. */
  failed?: number;
  /** Those that a person or a rule said no to. */
  declined?: number;
  /** The tool's words for its calls, if it declares any. */
  label?: Label;
}

/** How far a script says it is. */
export interface Progress {
  /** How much is done. */
  done: number;
  /** Out of how much. */
  total?: number;
  /** Of what. */
  label?: string;
}

/** A run's failed first attempt. */
export interface Repair {
  /** The script as it was first sent. Like the run's own, it is left out of interim events. */
  script?: string;
  /** Why it failed. */
  error: string;
  /** The line of it that failed. */
  line?: number;
  /** How many of the run's calls it made. */
  calls: number;
  /** Why the new text failed too. The run's `error` is then the first one. */
  secondError?: string;
}

/** What ended a run early. */
export type Stop = "time" | "calls" | "memory" | "output" | "you" | "crash" | "shutdown";

/** What a run that isn't over waits for. */
export type Waiting = "person" | "backend" | "host" | "rateLimit";

/** The settings that a run keeps, whatever its conversation is given later. */
export interface RunSettings {
  /** How much runs without asking. */
  mode: Mode;
  /** Its built-in tools. */
  builtins: Array<Builtin>;
  /** The folder of its file and shell tools, if it has any. */
  workspace?: string;
}

/** A question for the person. */
export interface PermissionRequested {
  /** What to answer. */
  permissionId: PermissionId;
  /** The call that waits. */
  callId: CallId;
  /** Its tool. */
  toolName: string;
  /** Its whole input. */
  input: unknown;
  /** The call in one line. */
  summary: string;
  /** Where it sends data. */
  destinations: Array<string>;
  /** What is queued behind it for the same tool. */
  upcoming: Upcoming;
  /** Every reason to ask, gravest first. */
  reasons: Array<Reason>;
  /** The decisions on offer. */
  choices: Array<Decision>;
  /** Where in a script it was made. */
  script?: ScriptStep;
  /** With `plans`: the calls that the run is about to make, this one first. */
  plan?: PlanOverview;
  /** How the call differs from the plan that was approved. */
  differs?: Difference;
  /** When it expires as a no, in milliseconds since the epoch. */
  expiresAt?: number;
  /** The role that a yes needs, for its call or else for a row of its plan. If there are several, this is the first. */
  role?: string;
  /** The input schemas of its tool and its plan's tools, for titles and forms. Large ones are left out. */
  inputSchemas?: Record<string, unknown>;
}

/** Names one question. */
export type PermissionId = string;

/** Names one tool call, and the change set that it made. */
export type CallId = string;

/** Calls of the same tool that are queued behind a question. */
export interface Upcoming {
  /** How many. */
  calls: number;
  /** Where they send data. A lasting yes covers these too. */
  destinations: Array<string>;
  /** How many more destinations there are, past what a question can list. No yes covers those. */
  unlisted?: number;
}

/** One reason for a question. */
export interface Reason {
  /** Which rule asks. */
  kind: ReasonKind;
  /** The reason in words for the person. */
  text: string;
  /** Only someone with this role can say yes to it. */
  role?: string;
  /** The key of its first sentence in the schema's `wording`. */
  code?: string;
  /** What fills that template. */
  values?: Record<string, unknown>;
  /** Its other sentences. `text` has them all. */
  details?: Array<Phrase>;
}

/** Why the gate asks. */
export type ReasonKind = "catastrophe" | "pattern" | "hold" | "taint" | "mode" | "uncertain" | "plan" | "risk" | "tool" | "rule";

/** Words for the person, and the data that they were made from. */
export interface Phrase {
  /** Its key in the schema's `wording`, which has the English template. */
  code: string;
  /** What fills the template's `{name}`s: texts, numbers, phrases, or lists of those. */
  values?: Record<string, unknown>;
  /** The phrase in English. */
  text: string;
}

/** An answer to a question. */
export type Decision = "allow" | "allow-run" | "allow-always" | "deny" | "expired" | "allow-plan";

/** A place in a run. */
export interface ScriptStep {
  /** The run. */
  runId: RunId;
  /** The call's place in it. */
  step: number;
  /** The run's title. */
  title: string;
  /** The run whose deferred rows this one makes. */
  deferredFrom?: RunId;
}

/** A question's plan in brief. `permission.plan` gives its rows. */
export interface PlanOverview {
  /** The plan in one sentence, made from its rows and not from the script's account of itself. A second names what is held back as unusual. */
  summary: string;
  /** How many rows it has. */
  rows: number;
  /** The number of the row that waits. It is 1 in a run's first plan. */
  asked?: number;
  /** Whether the look-ahead reached the script's end. If not, more calls and questions may follow. */
  complete: boolean;
  /** The numbers of the rows that stand apart from the rest. */
  unusual: Array<number>;
  /** What the rows come to, tool by tool. */
  totals: Array<PlanTotal>;
  /** Every role that any of its rows needs. */
  roles?: Array<string>;
  /** Why the plan as a whole asks, each reason once. */
  reasons?: Array<Reason>;
}

/** One tool's rows in one currency, added up. It holds only what is known. */
export interface PlanTotal {
  /** The tool. */
  tool: string;
  /** Its rows. */
  calls: number;
  /** The distinct destinations of those that change anything. */
  recipients: number;
  /** The things that they act on. */
  items: number;
  /** The money that they move, in whole units. */
  amount?: number;
  /** The code of its currency, if the tool declares one. */
  currency?: string;
  /** Its tool's `label.do`, such as "Refund {n} orders". */
  action?: string;
}

/** How a call differs from the row of the approved plan that was next. */
export interface Difference {
  /** The row. */
  row: number;
  /** The row's input, to set beside the question's. */
  planned: unknown;
  /** JSON Pointers to the first 20 places where the two differ. */
  fields: Array<string>;
}

/** The params of `conversation.taint`: something that the model read without this host. */
export interface ReportTaint {
  /** What it read. */
  source: NamedSource;
  /** URLs in it that may be followed. */
  links?: Array<string>;
}

/** A source, or just its label. */
export type NamedSource = string | Source;

/** Something that may hold a stranger's words. */
export interface Source {
  /** What sort of thing. */
  kind: SourceKind;
  /** Its name: a tool, a host or a file. */
  label: string;
}

/** What sort of thing was read. */
export type SourceKind = "web" | "download" | "app" | "person";

/** Params or a result with nothing in them. */
export type Empty = Record<string, never>;

/** What the gate makes of a conversation's tools, without calling any. */
export interface ToolCheck {
  /** The probable mistakes in their declarations. */
  findings: Array<Finding>;
  /** One for each tool. */
  exposure: Array<ToolExposure>;
}

/** A probable mistake in a declaration. */
export interface Finding {
  /** The tool's name. */
  tool: string;
  /** What looks wrong, and what to declare. */
  text: string;
}

/** What happens when a model that has read a stranger's words aims a tool at a stranger. */
export interface ToolExposure {
  /** The tool's name. */
  tool: string;
  /** The most that any of the calls which were tried got. */
  verdict: ExposureVerdict;
  /** Why. */
  text: string;
}

/** What the gate does with a call, from the loosest to the strictest. */
export type ExposureVerdict = "allow" | "ask" | "refuse";

/** The params of `conversation.events`. */
export interface ListEvents {
  /** Only events with a greater `seq`. */
  after?: number;
  /** At most this many. Without it, all of them. */
  limit?: number | null;
}

/** The result of `conversation.events`. */
export interface EventList {
  /** In order. */
  events: Array<Event>;
  /** Present when `limit` left events out. Ask again, with the last `seq` as `after`. */
  more?: boolean;
}

/** One committed entry of a conversation's journal. */
export type Event = {
  /** Where it happened. */
  conversationId: ConversationId;
  /** Its place in the conversation: from 1, with no gaps. */
  seq: number;
  /** When, in milliseconds since the epoch. */
  at: number;
} & (
  | ({ type: "script.run" } & ScriptRun)
  | ({ type: "script.call" } & ToolCall)
  | ({ type: "tool.call" } & ToolCall)
  | ({ type: "permission.requested" } & PermissionRequested)
  | ({ type: "permission.resolved" } & PermissionResolved)
  | ({ type: "taint" } & Taint)
  | ({ type: "files.changed" } & FilesChanged)
  | ({ type: "files.restored" } & FilesRestored)
  | ({ type: "plan.read" } & PlanRead)
  | ({ type: "call.restored" } & CallRestored)
);

/** Where a call stands. */
export type CallStatus = "running" | "success" | "error" | "declined";

/** The `code` of a `ToolError`. */
export type ErrorCode = "refused" | "unknown_tool" | "invalid_input" | "failed";

/** Why a call was declined without a question. */
export type UnaskedBecause = "excepted" | "passedOver" | "afterNo" | "deniedTooOften" | "unattended";

/** One call as it starts or ends. A call that never ran has only its ending. */
export interface ToolCall {
  /** Its run. A direct call has none. */
  runId?: RunId;
  /** The call. */
  callId: CallId;
  /** Its place in its run, from 1. */
  step?: number;
  /** The model's id for a direct call. */
  toolUseId?: string;
  /** The tool. */
  tool: string;
  /** Its input as valid JSON text, shortened to 2,000 characters. */
  input: string;
  /** Where it stands. */
  status: CallStatus;
  /** Its answer or error, shortened to 800 characters. */
  output?: string;
  /** How long it took, its question included. */
  durationMs?: number;
  /** It started, and whether it took effect is not known. */
  uncertain?: boolean;
  /** What the gate took it to do. */
  effect?: Effect;
  /** The capability that it needed. */
  capability?: Capability;
  /** Why it failed or was refused. */
  code?: ErrorCode;
  /** For a question that got a no: why the gate asked. */
  reasons?: Array<ReasonKind>;
  /** The size of the whole answer. */
  bytes?: number;
  /** It was declined without a question. */
  unasked?: boolean;
  /** With `unasked`: why. */
  unaskedBecause?: UnaskedBecause;
  /** The call in its backend's words, from its inspection. */
  summary?: string;
  /** Its backend can take it back, with `run.undo`. */
  undoable?: boolean;
  /** With `unasked`: it is put off, and not dropped. */
  deferred?: boolean;
  /** A person corrected it. `input` is what was really sent. */
  edited?: boolean;
  /** Who did, if they were named. */
  editedBy?: string;
}

/** A correction of one row. */
export interface Edit {
  /** The row. */
  row: number;
  /** Its whole input. A field that is left as it was shown keeps its unknown parts. */
  input: unknown;
}

/** How a question ended. */
export interface PermissionResolved {
  /** The question. */
  permissionId: PermissionId;
  /** The answer, or `expired`. */
  decision: Decision;
  /** The limit that was given with a lasting yes. */
  limit?: number;
  /** The person's reason for a no, or for leaving rows out. */
  message?: string;
  /** With `allow-plan`: the rows that were left out. */
  except?: Array<number>;
  /** With `allow-plan`: the unusual rows that were taken in. */
  include?: Array<number>;
  /** Nobody answered: its run or call ended first. `decision` is then `deny`. */
  stopped?: boolean;
  /** Who answered, if they were named. */
  by?: string;
  /** The roles of whoever answered. */
  roles?: Array<string>;
  /** The rows that were deferred: by choice, for want of a role, or because they go with such a row. */
  defer?: Array<number>;
  /** With `allow`: the input that was given in place of the question's. */
  input?: unknown;
  /** With `allow-plan`: the rows that were corrected. */
  edits?: Array<Edit>;
  /** The rows that may hold a value which was corrected. They ask again. */
  outdated?: Array<number>;
}

/** The conversation read from a new untrusted source. */
export interface Taint {
  /** What it read. */
  source: Source;
  /** The call that read it. */
  toolUseId?: CallId;
  /** It came in a file that was written under taint. */
  carried?: boolean;
  /** The run that read it. */
  runId?: RunId;
  /** The mark ends with its run. */
  quarantined?: boolean;
}

/** What a call did to one file. */
export interface FileChange {
  /** Its path in the workspace. */
  path: string;
  /** What happened to it. */
  kind: ChangeKind;
  /** Where it was moved from. That path is listed too, as deleted. */
  from?: string;
}

/** What happened to a file. */
export type ChangeKind = "created" | "changed" | "deleted";

/** The files that one call changed. */
export interface FilesChanged {
  /** The change set, which is named by its call. */
  changeSetId: CallId;
  /** The call. */
  toolUseId?: CallId;
  /** Its run. */
  runId?: RunId;
  /** The change in one line. */
  label: string;
  /** Each file. */
  files: Array<FileChange>;
}

/** Which way to go. */
export type Direction = "undo" | "redo";

/** A change set that was undone or redone, whole. */
export interface FilesRestored {
  /** The change set. */
  changeSetId: CallId;
  /** Which way. */
  direction: Direction;
  /** Its files, as in `files.changed`. */
  files: Array<FileChange>;
}

/** A read that the host really made while it looked ahead. The run makes it again, unless its tool is `pure`. */
export interface PlanRead {
  /** The run. */
  runId: RunId;
  /** The tool. */
  tool: string;
  /** Its input as valid JSON text, shortened to 2,000 characters. */
  input: string;
  /** How it ended. */
  status: CallStatus;
}

/** A call that its backend undid or redid, or failed to. */
export interface CallRestored {
  /** The call. */
  callId: CallId;
  /** Its run. */
  runId?: RunId;
  /** Its tool. */
  tool: string;
  /** Which way. */
  direction: Direction;
  /** Why it failed. It can be tried again. */
  error?: string;
  /** The backend never answered, so whether it did so is not known. */
  uncertain?: boolean;
  /** Its tool can't make it again. */
  noRedo?: boolean;
}

/** Names a conversation. The backend chooses it. */
export type ConversationId = string;

/** The params and the result of `conversation.reveal`, which fills in a text's handles for the person. */
export interface Reveal {
  /** With handles such as `⟦text 3⟧`, or with what they stand for. Never give the latter to the model. */
  text: string;
}

/** The params of `conversation.list`, which takes no `conversationId`. */
export interface ListConversations {
  /** Only this user's. */
  userId?: string | null;
  /** The last page's `next`. */
  after?: string | null;
  /** At most this many: 100 by default, and 1,000 at most. */
  limit?: number | null;
  /** Only this tenant's. */
  tenant?: string | null;
  /** Only those whose id, user or tenant holds this text, in either case. */
  search?: string | null;
}

/** The result of `conversation.list`. */
export interface ConversationList {
  /** In the order of their ids. */
  conversations: Array<ListedConversation>;
  /** Present when there are more. Pass it as `after`. */
  next?: string;
}

/** A conversation in the journal. */
export interface ListedConversation {
  /** Its id. */
  conversationId: ConversationId;
  /** Whose it is. */
  userId?: string;
  /** When it was last used, in milliseconds since the epoch. */
  usedAt: number;
  /** How many of its questions wait for an answer. */
  questions: number;
  /** Its tenant. */
  tenant?: string;
}

/** The result of `conversation.delete`. */
export interface Deleted {
  /** False when there was no such conversation. */
  deleted: boolean;
}

/** The params of `activity.list`, for which `conversationId` is optional. */
export interface ListActivity {
  /** Only this conversation's changes. */
  conversationId?: ConversationId | null;
  /** Only this user's. */
  userId?: string | null;
  /** Only this tool's. */
  tool?: string | null;
  /** Only those that started at or after this, in milliseconds since the epoch. */
  since?: number | null;
  /** Only those that started before this. */
  until?: number | null;
  /** The last page's `next`. */
  after?: string | null;
  /** At most this many: 100 by default, and 1,000 at most. */
  limit?: number | null;
  /** Only this tenant's. */
  tenant?: string | null;
}

/** The result of `activity.list`. */
export interface ActivityList {
  /** Newest first. */
  items: Array<Activity>;
  /** Present when there are more. Pass it as `after`. */
  next?: string;
}

/** A change that the gate let through. One that was made again has an item for each attempt. */
export interface Activity {
  /** Where it was made. */
  conversationId: ConversationId;
  /** Whose conversation that is. */
  userId?: string;
  /** The call, which `run.undo` takes. */
  callId: CallId;
  /** Absent for a direct call. */
  runId?: RunId;
  /** When it started, in milliseconds since the epoch. */
  at: number;
  /** The tool's name. */
  tool: string;
  /** What the tool was declared to do. */
  effect: Effect;
  /** The call in one line. */
  summary: string;
  /** Where it sent data. */
  destinations: Array<string>;
  /** What came of it. */
  outcome: ChangeOutcome;
  /** What let it through. Absent for a change that was recorded before this was. */
  allowed?: Allowed;
  /** Who gave that answer, if they were named. */
  by?: string;
  /** Whether `run.undo` has what it needs to take it back, and hasn't yet. */
  undoable: boolean;
  /** Whether it has been taken back. */
  undone: boolean;
  /** Its backend was last asked to undo or redo it and didn't answer, so how it stands isn't known. */
  undoUncertain?: boolean;
  /** A person corrected its input. `summary` and `destinations` are of what was really sent. */
  edited?: boolean;
  /** Who did, if they were named. */
  editedBy?: string;
}

/** What came of a change. */
export type ChangeOutcome = "running" | "done" | "failed" | "uncertain";

/** What let a change through. */
export type Allowed = "answer" | "plan" | "grant" | "settings";

/** The params of `turn.start`. */
export interface TurnStart {
  /** The person's own words, without pasted or attached text. */
  message: string;
}

/** The result of `turn.start`. */
export interface TurnStarted {
  /** For the model: how the detached jobs ended that it has yet to hear of. Each is told once. */
  updates?: string;
}

/** The params of `run_script`. */
export interface RunScript {
  /** What the script is for, in a few words for the person. */
  title: string;
  /** The body of an async function. */
  script: string;
  /** JavaScript and TypeScript are told apart without it. */
  language?: Language | null;
  /** Its work time. */
  seconds?: number | null;
  /** How many calls it may make. */
  calls?: number | null;
  /** Narrows what this run may do. */
  capabilities?: Array<Capability> | null;
  /** Tools that this run may not call, by their own names or their definitions'. */
  withheld?: Array<string>;
  /** If the script fails before it has changed anything, ask this connection once for a new text, with `script.repair`. */
  repair?: boolean;
  /** The same request with the same id joins this run, while it is unfinished or in the turn that it ended in. */
  toolUseId?: string | null;
  /** Only look ahead, and return the `plan`. Reads are made, and nothing changes. */
  dryRun?: boolean;
  /** It is a scheduled job's check, so the result says whether to `wake` the model. */
  wake?: boolean;
  /** The caller's span, as a W3C `traceparent`. A malformed one is ignored. */
  traceparent?: string | null;
  /** Once a question of its has waited this many seconds, return with `detached`, and let the run go on. */
  detachAfter?: number | null;
  /** Keep a stranger's words out of the result, as handles, so that reading them doesn't taint the conversation. */
  quarantine?: boolean | null;
}

/** A script's language. */
export type Language = "js" | "ts" | "py";

/** The result of `run_script`. A failed script is a result too. */
export interface RunResult {
  /** Whether the script returned. */
  ok: boolean;
  /** What to give the model. */
  text: string;
  /** What the script returned. */
  value?: unknown;
  /** The run's last `script.run`. */
  run: ScriptRun;
  /** For a dry run: the calls that it would make. */
  plan?: Plan;
  /** For a check: false only if the script returned `false` or `{wake: false}`. */
  wake?: boolean;
  /** The run isn't over: it waits for a person, and outlasts its turn. A later `turn.start` says how it ended. */
  detached?: boolean;
}

/** A whole plan, as a dry run gives it. */
export interface Plan {
  /** The plan in one sentence. A second names what is held back as unusual. */
  summary: string;
  /** The calls that were not run. */
  rows: Array<PlanRow>;
  /** Whether the look-ahead reached the script's end. */
  complete: boolean;
  /** The numbers of the rows that stand apart from the rest. */
  unusual: Array<number>;
  /** What the rows come to, tool by tool. */
  totals: Array<PlanTotal>;
}

/** One call that a run is about to make. */
export interface PlanRow {
  /** Its number, which it keeps in its run's later plans. So those may leave numbers out. */
  row: number;
  /** Rows about one thing, such as a refund and its confirmation, share this number. */
  group?: number;
  /** The rows whose answers it holds. It is left out with any of them. */
  uses?: Array<number>;
  /** Its tool. */
  tool: string;
  /** What the gate takes it to do. */
  effect?: Effect;
  /** The call in one line. */
  summary: string;
  /** Its whole input. What isn't known yet is between `⟦` and `⟧`: `⟦row 2: /id⟧` is that part of an earlier row's answer, and `⟦a number⟧` is something that the script will work out. */
  input: unknown;
  /** Where it sends data. */
  destinations: Array<PlanDestination>;
  /** Every reason that the gate would have to ask about it. */
  reasons: Array<Reason>;
  /** The money that it moves, in whole units. */
  amount?: number;
  /** The code of its currency, if the tool declares one. */
  currency?: string;
  /** Why it stands apart. A yes to the plan leaves such a row out with its group, unless it is in `include`. */
  unusual?: string;
  /** Why no answer to the plan covers it. It asks when its turn comes. */
  asksAgain?: string;
  /** For a change to files: a unified diff, unless they are binary or large. */
  diff?: string;
  /** The role that a yes to it needs. If its reasons have several, this is the first. */
  role?: string;
  /** Whom or what its group is about, if the record that it was made from has a name. A stranger may have written it. */
  about?: string;
  /** How many things it acts on, if more than one. */
  items?: number;
  /** It moves money, and how much isn't known yet or can't be read. */
  amountUnknown?: boolean;
  /** `unusual`, sentence by sentence. */
  unusualBecause?: Array<Phrase>;
  /** `asksAgain`, with its code. */
  asksAgainBecause?: Phrase;
}

/** Where a row sends data. */
export interface PlanDestination {
  /** The address, URL or account, as parsed. */
  text: string;
  /** For a developer: in which tool's answer and at which JSON Pointer it first appeared, or what else it came from. */
  source?: string;
  /** `source`, in words for the person. */
  origin?: Phrase;
}

/** The params of `call_tool`: one direct call, through the same gate. */
export interface CallTool {
  /** The tool's name. */
  tool: string;
  /** Its input; `{}` when absent. */
  input?: unknown;
  /** The same request with the same id joins this call, while it is unfinished or in the turn that it ended in. */
  toolUseId?: string | null;
  /** The caller's span, as a W3C `traceparent`. A malformed one is ignored. */
  traceparent?: string | null;
  /** Once its question has waited this many seconds, return with `detached`, and let the call go on. */
  detachAfter?: number | null;
}

/** The result of `call_tool`. */
export interface CallResult {
  /** Whether the tool answered. */
  ok: boolean;
  /** The call. */
  callId: CallId;
  /** Its answer. */
  value?: unknown;
  /** Why there is none. */
  error?: CallError;
  /** The call isn't over: it waits for a person, and outlasts its turn. `error` tells the model so. */
  detached?: boolean;
  /** What to give the model besides the answer or the error: that the person corrected its input. */
  text?: string;
}

/** Why a call gave no answer. */
export interface CallError {
  /** The class that a script would catch. */
  name: ErrorName;
  /** The sort of `ToolError`. */
  code?: ErrorCode;
  /** What happened, for the model. */
  message: string;
}

/** The classes of error that a call throws. */
export type ErrorName = "Declined" | "ToolError";

/** The params of `permission.respond`. */
export interface Respond {
  /** The question. */
  permissionId: PermissionId;
  /** One of its `choices`. */
  decision: Decision;
  /** For a lasting yes: how many recipients, items or else calls it covers, this call's included. */
  limit?: number | null;
  /** With `allow-run`: cover destinations that the question didn't show. */
  anyDestination?: boolean;
  /** The person's reason for a no, which the script and the model get. With `allow-plan`: for leaving rows out. */
  message?: string | null;
  /** With `allow-plan`: rows to leave out. The rows that use their answers are left out too. */
  except?: Array<number>;
  /** With `allow-plan`: unusual rows to cover too. One that the answer doesn't name is left out with its group. */
  include?: Array<number>;
  /** Who answered. With a person's token, it is that token's `by`. */
  by?: string | null;
  /** The roles of whoever answers. With a person's token, they are that token's. */
  roles?: Array<string>;
  /** With `allow-plan`: rows that are put off, to a run of their own that asks again. */
  defer?: Array<number>;
  /** With `allow`: the whole input to make the call with, in place of the one that was shown. */
  input?: unknown;
  /** With `allow-plan`: the same, for rows. */
  edits?: Array<Edit>;
}

/** The result of `permission.respond`. */
export interface Responded {
  /** False when the question was already over, so that this answer changed nothing. */
  applied: boolean;
  /** The rows that it deferred: by choice, for want of a role, or because they go with such a row. */
  defer?: Array<number>;
  /** The rows that ask again, because they may hold a value which it corrected. */
  outdated?: Array<number>;
}

/** The params of `permission.plan`. */
export interface ListRows {
  /** A question that has a plan. */
  permissionId: PermissionId;
  /** Only rows with a greater number. */
  after?: number;
  /** At most this many; 500 by default. Large rows come fewer at a time. */
  limit?: number | null;
}

/** The result of `permission.plan`. */
export interface RowList {
  /** In order. */
  rows: Array<PlanRow>;
  /** Whether there are rows after these. */
  more: boolean;
}

/** The params of `permission.list`, for which `conversationId` is optional. */
export interface ListQuestions {
  /** Only this conversation's questions. */
  conversationId?: ConversationId | null;
  /** Only this one. */
  permissionId?: PermissionId | null;
  /** Only this user's. */
  userId?: string | null;
  /** Only this tenant's. */
  tenant?: string | null;
  /** Only those whose call, or any of whose rows, needs this role. */
  role?: string | null;
  /** The last page's `next`. */
  after?: string | null;
  /** At most this many: 100 by default, and 1,000 at most. */
  limit?: number | null;
}

/** The result of `permission.list`. */
export interface QuestionList {
  /** Oldest first. */
  questions: Array<ListedQuestion>;
  /** Present when there are more. Pass it as `after`. */
  next?: string;
  /** With a person's token: whose it is. */
  viewer?: Viewer;
}

/** A question that waits for an answer. */
export interface ListedQuestion {
  /** What to answer. */
  permissionId: PermissionId;
  /** The call that waits. */
  callId: CallId;
  /** Its tool. */
  toolName: string;
  /** Its whole input. */
  input: unknown;
  /** The call in one line. */
  summary: string;
  /** Where it sends data. */
  destinations: Array<string>;
  /** What is queued behind it for the same tool. */
  upcoming: Upcoming;
  /** Every reason to ask, gravest first. */
  reasons: Array<Reason>;
  /** The decisions on offer. */
  choices: Array<Decision>;
  /** Where in a script it was made. */
  script?: ScriptStep;
  /** With `plans`: the calls that the run is about to make, this one first. */
  plan?: PlanOverview;
  /** How the call differs from the plan that was approved. */
  differs?: Difference;
  /** When it expires as a no, in milliseconds since the epoch. */
  expiresAt?: number;
  /** The role that a yes needs, for its call or else for a row of its plan. If there are several, this is the first. */
  role?: string;
  /** The input schemas of its tool and its plan's tools, for titles and forms. Large ones are left out. */
  inputSchemas?: Record<string, unknown>;
  /** Where it was asked. */
  conversationId: ConversationId;
  /** Whose conversation that is. */
  userId?: string;
  /** That conversation's tenant. */
  tenant?: string;
  /** When it was asked, in milliseconds since the epoch. */
  at: number;
}

/** The holder of a person's token. */
export interface Viewer {
  /** Their name, if the token has one. */
  by?: string;
  /** The roles that their answers have. */
  roles: Array<string>;
}

/** The params of `grant.list`. Without `conversationId`, it lists the person's "always" answers in every conversation. */
export interface ListGrants {
  /** Only this conversation's grants, of every kind. */
  conversationId?: ConversationId | null;
  /** Only this user's. */
  userId?: string | null;
  /** Only this tenant's. */
  tenant?: string | null;
  /** The last page's `next`. */
  after?: string | null;
}

/** The result of `grant.list`. */
export interface GrantList {
  /** By tool. */
  grants: Array<LastingGrant>;
  /** Present when there may be more. Pass it as `after`. */
  next?: string;
}

/** A yes that still stands. */
export interface LastingGrant {
  /** What `grant.withdraw` takes. */
  grantId: string;
  /** The tool that it covers. */
  tool: string;
  /** The kinds of question that it answers. */
  reasons: Array<ReasonKind>;
  /** The backend gave it ahead. Otherwise it is a person's answer. */
  ahead?: boolean;
  /** The run that it ends with, if any. */
  runId?: RunId;
  /** What is left of its limit, if it has one. */
  left?: number;
  /** When its count starts again. */
  per?: Per;
  /** It covers destinations that its question didn't show. */
  anyDestination?: boolean;
  /** In a list of several conversations: which it is in. */
  conversationId?: ConversationId;
  /** Whose conversation that is. */
  userId?: string;
  /** Who gave it, if they were named. */
  by?: string;
}

/** The params of `grant.withdraw`. */
export interface GrantRef {
  /** From `grant.list`. */
  grantId: string;
}

/** The params of `run.stop`: one of the two. */
export interface StopJob {
  /** A run. If it is over, this stops an Undo of it. */
  runId?: RunId | null;
  /** The unfinished run or direct call with this id, if there is one. */
  toolUseId?: string | null;
}

/** The params of `run.undo`. It has one of `runId`, `callId` and `callIds`. */
export interface Undo {
  /** Every change of this run. */
  runId?: RunId | null;
  /** The changes of this call. */
  callId?: CallId | null;
  /** Undo, the default, or redo. */
  direction?: Direction;
  /** Only say what would happen, with diffs. */
  preview?: boolean;
  /** Replace files and records that were changed since. A replaced file is kept, and the other direction brings it back. */
  force?: boolean;
  /** The changes of these calls, which belong to one run. */
  callIds?: Array<CallId>;
  /** That of a preview with the same params. If anything has changed since then, nothing is done. */
  previewId?: string | null;
}

/** The result of `run.undo`. */
export interface UndoResult {
  /** The files that were put back or, in a preview, would be. */
  restored: Array<Restored>;
  /** The files that were left alone. */
  skipped: Array<Skipped>;
  /** The calls that Undo can't take back. */
  irreversible: Array<Irreversible>;
  /** The calls that their backend was asked to undo or redo, in that order. In a preview, those that it would be. */
  calls?: Array<UndoneCall>;
  /** In a preview: stands for all that it looked at. */
  previewId?: string;
  /** `run.stop` ended it early. What it hadn't come to is not listed. */
  stopped?: boolean;
}

/** One file that Undo puts back. */
export interface Restored {
  /** Its path in the workspace. */
  path: string;
  /** What is done to it. */
  action: RestoreAction;
  /** For a move: where it comes from. */
  from?: string;
  /** In a preview: a unified diff, unless the file is binary or large. */
  diff?: string;
}

/** What Undo does to a file. */
export type RestoreAction = "restore" | "remove" | "recreate" | "move";

/** One file that Undo leaves alone. */
export interface Skipped {
  /** Its path in the workspace. */
  path: string;
  /** Why, in words for the person. */
  reason: string;
}

/** A call that Undo can't take back, such as a sent message. */
export interface Irreversible {
  /** The call. */
  callId: CallId;
  /** Its tool. */
  tool: string;
  /** Its place in its run. */
  step?: number;
  /** Whether it took effect is not known. */
  uncertain?: boolean;
}

/** A backend's call that Undo takes back, or makes again. */
export interface UndoneCall {
  /** The call. */
  callId: CallId;
  /** Its tool. */
  tool: string;
  /** Its place in its run. */
  step?: number;
  /** The call in one line. */
  summary: string;
  /** Why it failed, or would. It can be tried again. */
  error?: string;
  /** The backend never answered the last attempt, so its effect is not known. */
  uncertain?: boolean;
  /** A later call changed the same record, so only `force` takes this one back. */
  changedSince?: boolean;
}

/** The params of `run.outcome`: the backend's verdict on a run that is over. */
export interface RunOutcome {
  /** The run. */
  runId: RunId;
  /** Whether it did what the person wanted. */
  success: boolean;
}

/** The params of `run.explain`. */
export interface RunRef {
  /** The run. */
  runId: RunId;
}

/** What happened in a run, without its title, script, inputs or outputs. */
export interface Report {
  /** The run. */
  runId: RunId;
  /** How it ended. */
  outcome: RunState;
  /** What ended it early. */
  stop?: Stop;
  /** What sort of failure it was. */
  failureClass?: FailureClass;
  /** The script's line that failed. */
  line?: number;
  /** When it began, in milliseconds since the epoch. */
  startedAt: number;
  /** Its work time. */
  durationMs: number;
  /** Its calls by tool, capability and decision, busiest first. */
  calls: Array<CallGroup>;
  /** How many questions the person was asked. */
  questions: number;
  /** Calls that started and may or may not have taken effect. */
  uncertain: Array<UncertainCall>;
  /** Tokens kept out of the model's context, estimated at four bytes each. */
  tokensSaved: number;
  /** One sentence, chosen by fixed rules. */
  likelyCause: string;
  /** For a scheduled job's check: how all of its conversation's checks have gone. */
  checks?: Checks;
  /** How many of its calls were to `infer`. */
  inferences?: number;
}

/** What sort of failure ended a run. */
export type FailureClass = "syntax" | "exception" | "stalled" | "unknown_tool" | "invalid_input" | "tool_failed" | "refused" | "declined" | "time_limit" | "call_limit" | "memory_limit" | "output_limit" | "stopped" | "crash";

/** Calls that share a tool and a decision. */
export interface CallGroup {
  /** The tool, or `(unknown)` for a name that the script made up. */
  tool: string;
  /** The capability that they needed. */
  capability?: Capability;
  /** What the gate made of them. */
  decision: CallDecision;
  /** How many. */
  count: number;
  /** How many of them ran and failed. */
  failed: number;
}

/** What the gate made of a call. */
export type CallDecision = "allowed" | "approved" | "declined" | "refused" | "invalid";

/** A call that started and never answered. */
export interface UncertainCall {
  /** The call, which its tool was given as an idempotency key. */
  callId: CallId;
  /** Its place in the run. */
  step: number;
  /** Its tool. */
  tool: string;
}

/** A conversation's wake checks that are over. */
export interface Checks {
  /** How many. */
  total: number;
  /** Those that let the model sleep. */
  skipped: number;
  /** `skipped` as a share of `total`, from 0 to 1. */
  shareSkipped: number;
}

/** The params of `token.create`, which only the network server has. */
export interface CreateToken {
  /** How long it lasts: an hour by default, a day at most. With `permissionId`, as long as the question by default. */
  seconds?: number | null;
  /** Who holds it. Its answers are recorded under this name. */
  by?: string | null;
  /** The roles that its answers have. */
  roles?: Array<string>;
  /** Makes it good for this question alone, for as long as that waits. */
  permissionId?: PermissionId | null;
}

/** A token that lets a person read one conversation's events, answer, stop and undo; or see and answer one question. */
export interface PersonToken {
  /** The bearer token. */
  token: string;
  /** When it stops working, in milliseconds since the epoch. */
  expiresAt: number;
  /** A link to the console, with the token in its fragment. */
  url: string;
}

/** The params of `tool.invoke`, the host's request to a backend. */
export interface Invoke {
  /** Where the call was made. */
  conversationId: ConversationId;
  /** The call. It serves as an idempotency key. */
  callId: CallId;
  /** The tool's name. */
  tool: string;
  /** The input that the gate judged. */
  input: unknown;
  /** That of the run or the direct call that it belongs to. */
  toolUseId?: string;
  /** The parent for the tool's own spans, as a W3C `traceparent`. */
  traceparent?: string;
  /** Its run. A deferred run has no `toolUseId`, so this is what names it. */
  runId?: RunId;
}

/** The params of `tool.cancel`, the host's notification to a backend. */
export interface Cancel {
  /** The call to give up. */
  callId: CallId;
}

/** The result of `tool.inspect`, whose params are those of `tool.invoke`: a backend's word on a call that has yet to be judged. */
export interface Inspection {
  /** The call in one line for the person, such as "Refund $49.00 to Ada". */
  summary?: string | null;
  /** Where it sends data, if its input doesn't say. */
  destinations?: Array<string>;
  /** The sum of money that it moves, in whole units, in place of the declared one. */
  amount?: number | null;
  /** `read`, when this call of a tool that can also make changes only reads. For the backend's own tools. */
  effect?: Effect | null;
  /** What it is expected to answer. A look-ahead gives the script this in place of a stand-in. */
  answer?: unknown;
  /** A reason to ask the person. */
  ask?: string | null;
  /** A reason to refuse it, which the script and the model get. */
  refuse?: string | null;
  /** Only someone with this role can say yes to it. This asks even without `ask`. */
  role?: string | null;
}

/** The params of `tool.undo`, the host's request to a backend. */
export interface UndoCall {
  /** Where the call was made. */
  conversationId: ConversationId;
  /** The call. */
  callId: CallId;
  /** The tool's name. */
  tool: string;
  /** Its whole input. */
  input: unknown;
  /** Its whole answer. */
  output: unknown;
  /** Whether to take it back or to make it again. */
  direction: Direction;
  /** The person chose to replace later changes. Without it, refuse if the record has changed since. */
  force?: boolean;
}

/** The result of `tool.undo`. */
export interface CallUndone {
  /** What the next `tool.undo` of this call gets as `output`, such as the id of an event that was made again. */
  output?: unknown;
}

/** The params of `model.infer`, the host's request to a backend that passed `model`. Give the model no tools. */
export interface Infer {
  /** Where the script runs. */
  conversationId: ConversationId;
  /** The script's call. */
  callId: CallId;
  /** What to ask. It may hold a stranger's words. */
  prompt: string;
  /** The JSON Schema that the answer has to fit. Without one, it is text. */
  schema?: unknown;
  /** That of its run. */
  toolUseId?: string;
}

/** The result of `model.infer`. */
export interface Inferred {
  /** The model's answer. With a schema, it may be the value or its JSON as text. */
  value: unknown;
}

/** The params of `script.repair`, the host's request to a backend that passed `repair`. */
export interface RepairRequest {
  /** Where the script ran. */
  conversationId: ConversationId;
  /** Its run, which the new text continues. */
  runId: RunId;
  /** Its title. */
  title: string;
  /** The script that failed. */
  script: string;
  /** What the model would have been told. */
  error: string;
  /** That of its run. */
  toolUseId?: string;
}

/** The result of `script.repair`. */
export interface Repaired {
  /** The new text. Without one, the failure stands. */
  script?: string;
}

/** The body of a webhook. It holds no input, and no words but the host's own. */
export interface Webhook {
  /** What happened. */
  type: WebhookKind;
  /** When, in ISO 8601. */
  timestamp: string;
  /** What it happened to. */
  data: WebhookData;
}

/** What a webhook tells of. */
export type WebhookKind = "question.opened" | "question.closed" | "job.ended";

/** The question or the job that a webhook is about. */
export interface WebhookData {
  /** Its conversation. */
  conversationId: ConversationId;
  /** Whose conversation that is. */
  userId?: string;
  /** That conversation's tenant. */
  tenant?: string;
  /** The question. */
  permissionId?: PermissionId;
  /** The run that asked, or that ended. */
  runId?: RunId;
  /** The call that asked, or the direct call that ended. */
  callId?: CallId;
  /** The question's role. */
  role?: string;
  /** The question's tools, and how many calls of each. */
  summary?: string;
  /** How the question ended. */
  decision?: Decision;
  /** Whether the script returned, or the direct call's tool answered. */
  ok?: boolean;
}

/** The params of `backend.leave`, a backend's last message before it closes its connection. Calls that it has not begun then wait for the next backend, and are not uncertain. */
export interface Leave {
  /** The ids of the host's requests that it has begun and not answered. It will begin no other. */
  unanswered: Array<string>;
}

/** The params of `tool.ask`, a backend's request while it runs a call. */
export interface AskPerson {
  /** The call. */
  callId: CallId;
  /** The question, which has a yes or a no for an answer. */
  text: string;
  /** It needn't be given, since the call says where it was made. */
  conversationId?: ConversationId | null;
}

/** The result of `tool.ask`. */
export interface PersonSaid {
  /** Whether the person said yes. It is false when nobody answered. */
  allowed: boolean;
}

/** Every method's params also hold conversationId, except for ping, conversation.list, activity.list, permission.list and grant.list. */
export interface Methods {
  "conversation.open": { params: Open; result: Opened };
  "conversation.taint": { params: ReportTaint; result: Empty };
  "conversation.check": { params: Empty; result: ToolCheck };
  "conversation.events": { params: ListEvents; result: EventList };
  "conversation.reveal": { params: Reveal; result: Reveal };
  "conversation.list": { params: ListConversations; result: ConversationList };
  "conversation.release": { params: Empty; result: Empty };
  "conversation.delete": { params: Empty; result: Deleted };
  "activity.list": { params: ListActivity; result: ActivityList };
  "turn.start": { params: TurnStart; result: TurnStarted };
  "turn.end": { params: Empty; result: Empty };
  "run_script": { params: RunScript; result: RunResult };
  "call_tool": { params: CallTool; result: CallResult };
  "permission.respond": { params: Respond; result: Responded };
  "permission.plan": { params: ListRows; result: RowList };
  "permission.list": { params: ListQuestions; result: QuestionList };
  "grant.list": { params: ListGrants; result: GrantList };
  "grant.withdraw": { params: GrantRef; result: Empty };
  "run.stop": { params: StopJob; result: Empty };
  "run.undo": { params: Undo; result: UndoResult };
  "run.outcome": { params: RunOutcome; result: Empty };
  "run.explain": { params: RunRef; result: Report };
  "token.create": { params: CreateToken; result: PersonToken };
  "ping": { params: Empty; result: Empty };
}
