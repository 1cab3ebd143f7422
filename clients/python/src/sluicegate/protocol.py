"""The wire types. Generated from protocol/schema.json by `python generate.py`. Don't edit it."""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

Mode: TypeAlias = Literal["plan", "default", "acceptEdits", "auto", "bypassPermissions"]
"""How much a conversation may do without asking."""


Output: TypeAlias = Literal["text", "json"]
"""How a script receives an answer that is text."""


Effect: TypeAlias = Literal["read", "write", "delete", "send", "pay", "exec"]
"""What a call does to the world."""


Pointers: TypeAlias = str | list[str]
"""One JSON Pointer into a tool's input or answer, or several. A `*` segment stands for every element of a list."""


Untrusted: TypeAlias = bool | Pointers
"""What of a tool's output a stranger may have written."""


Capability: TypeAlias = Literal["read", "web", "write", "exec", "message", "pay", "mcp"]
"""A kind of power that a conversation or a run may hold."""


class Label(TypedDict):
    """A tool's calls in the person's words."""

    one: str
    """For one call: "Read an email"."""
    many: str
    """For several, with `{n}` for their number: "Read {n} emails"."""
    do: NotRequired[str | None]
    """For a plan, with `{n}` for the number of calls, or of `items` if the tool declares them: "Refund {n} orders"."""


class ToolSpec(TypedDict):
    """A tool's declaration. The gate loosens nothing that is not declared here."""

    name: str
    """What scripts and the model call it."""
    description: NotRequired[str | None]
    """What it does, for the model."""
    inputSchema: NotRequired[Any]
    """The JSON Schema that every input is checked against."""
    outputSchema: NotRequired[Any]
    """The JSON Schema of its answer."""
    output: NotRequired[Output | None]
    """With `text`, an answer stays text even when it reads as JSON."""
    scriptable: NotRequired[bool | None]
    """With `false`, only direct calls reach it."""
    timeoutMs: NotRequired[int | None]
    """How long one call may take."""
    effect: NotRequired[Effect | None]
    """What it does. Absent: an irreversible, open-world write with untrusted output, which asks in `auto` too."""
    untrusted: NotRequired[Untrusted | None]
    """Whether its output, errors included, may hold a stranger's words, or which parts of its answer may. Absent: any
    free text that its input didn't hold may, and all that a read brings from outside."""
    reversible: NotRequired[bool | None]
    """A write that stays in the person's own space and can be taken back."""
    destinations: NotRequired[Pointers | None]
    """The inputs that say where data goes: addresses, URLs, accounts."""
    openWorld: NotRequired[bool | None]
    """Its input reaches outsiders even without a destination."""
    items: NotRequired[Pointers | None]
    """The list that it acts on."""
    amount: NotRequired[Pointers | None]
    """The sum of money."""
    currency: NotRequired[str | None]
    """The currency of that sum: a code such as `USD`, or a pointer to one in the input."""
    minorUnits: NotRequired[bool | None]
    """That sum is in the currency's smallest unit, such as cents."""
    command: NotRequired[Pointers | None]
    """The shell text of an `exec` tool; `/command` by default."""
    paths: NotRequired[Pointers | None]
    """The inputs that are file paths."""
    capability: NotRequired[Capability | None]
    """What a conversation must hold to call it; by default it follows from the effect."""
    links: NotRequired[bool | None]
    """URLs in its output may be followed."""
    idempotent: NotRequired[bool | None]
    """A second call with the same `callId` has no further effect, so a durable run repeats one that was cut off."""
    consumes: NotRequired[bool | None]
    """A read that uses something up, such as a queue's next message. It is never made ahead of its turn, or twice."""
    pure: NotRequired[bool | None]
    """A read whose answer depends only on its input, and costs time or money. A run gets its look-ahead's answer."""
    vouches: NotRequired[Pointers | None]
    """The parts of its answer that are destinations which its owner stands behind, such as a directory's addresses."""
    sensitive: NotRequired[bool | None]
    """Its answer holds secrets, such as a passport or card number."""
    privateWhenEmpty: NotRequired[bool | None]
    """With no destination in its input, a call stays in the person's own space and is judged as a reversible write."""
    label: NotRequired[Label | None]
    """What the person is told that its calls did."""
    inspect: NotRequired[bool | None]
    """Each call is shown to the backend with `tool.inspect` before it is judged."""
    undo: NotRequired[bool | None]
    """Undo takes its calls back, with `tool.undo`."""
    checked: NotRequired[list[str] | None]
    """Why findings of `conversation.check` are no mistakes. Each reason accepts one: that whose field it names, or else
    the first."""
    redo: NotRequired[bool | None]
    """With `false`, a call that was undone can't be made again."""
    concurrency: NotRequired[int | None]
    """How many of its calls may run at once in a run, from 1 to 1,024, in the place of `parallel_calls`."""


Builtin: TypeAlias = Literal["files", "shell", "web"]
"""A set of built-in tools."""


class Hold(TypedDict):
    """A named, narrower set of capabilities. A call outside it asks."""

    name: str
    """What the person knows it as."""
    capabilities: list[Capability]
    """What it lets through without a question."""


Per: TypeAlias = Literal["turn"]
"""When a grant's count starts again."""


class Grant(TypedDict):
    """A yes given ahead to one tool's mode and pattern questions."""

    tool: str
    """The tool's name."""
    limit: int
    """How many recipients, items or else calls it covers."""
    per: NotRequired[Per | None]
    """When its count starts again; never by default."""
    afterReading: NotRequired[bool]
    """It also answers the taint question of a call that has no destination or link."""


class Open(TypedDict):
    """The params of `conversation.open`. Opening again changes what is given and keeps the rest."""

    mode: NotRequired[Mode | None]
    """How much runs without asking; `default` at first."""
    attended: NotRequired[bool | None]
    """Whether a person can answer questions; true at first."""
    tools: NotRequired[list[ToolSpec] | None]
    """The backend's own tools, in place of those declared before."""
    workspace: NotRequired[str | None]
    """The folder that the file and shell tools are confined to."""
    builtins: NotRequired[list[Builtin] | None]
    """The built-in tools; `files` when there is a workspace."""
    capabilities: NotRequired[list[Capability] | None]
    """What the conversation may do at all; everything at first."""
    hold: NotRequired[Hold | None]
    """A narrower set outside of which calls ask. `null` lifts it."""
    grants: NotRequired[list[Grant] | None]
    """Answers given ahead. A grant that is given again unchanged keeps its count."""
    trustedDestinations: NotRequired[list[str] | None]
    """Destinations that taint doesn't ask about."""
    timeZone: NotRequired[str | None]
    """The IANA zone of a script's local time; the host's at first."""
    durable: NotRequired[bool | None]
    """Whether a job that the host's or the backend's going away interrupts goes on afterwards; true at first."""
    plans: NotRequired[bool | None]
    """Whether the host looks ahead in a script, to ask once for the whole job; true at first. Turn it off only for a
    frontend that can show no more than one call."""
    keepSettings: NotRequired[bool | None]
    """Whether a run keeps the `mode` and `builtins` that it began with when these change; false at first."""
    risk: NotRequired[bool | None]
    """Whether a risky command asks in every mode but `bypassPermissions`; true at first."""
    profile: NotRequired[str | None]
    """A bundle of settings: `assistant`, `standard`, `unattended`, `background`, or one of the operator's. A setting
    beside it wins, except that capabilities can only be narrowed."""
    inspect: NotRequired[bool | None]
    """Whether this connection is shown every change with `tool.inspect` before it is judged; false at first."""
    userId: NotRequired[str | None]
    """The backend's id for the person. It can't be changed once it is given."""
    callEvents: NotRequired[bool | None]
    """With `false`, this connection isn't sent the conversation's `script.call` events. The journal still has them."""
    after: NotRequired[int | None]
    """This connection is sent the events after this `seq`, before the result. Without it, only new ones. With it, the
    conversation has to exist."""
    defer: NotRequired[bool | None]
    """Whether every row that would ask is deferred, so that the rest of its run goes on; false at first."""
    tenant: NotRequired[str | None]
    """The backend's id for the customer whose conversation it is. It can't be changed once it is given."""
    model: NotRequired[bool | None]
    """With `true`, this connection answers `model.infer` for scripts. With `false`, they have no `infer`, even if the
    host has a `[model]`."""
    servers: NotRequired[dict[str, dict[str, str]] | None]
    """The host's servers that it may use besides the shared ones, each with the values of its variables, in place of
    those given before. The values are never stored, so give them again after a restart."""


class ToolDefinition(TypedDict):
    """A tool as the model is given it."""

    name: str
    """Its name."""
    description: str
    """When and how to use it."""
    inputSchema: Any
    """The JSON Schema of its input."""


RunId: TypeAlias = str
"""Names one run of one script."""


RunState: TypeAlias = Literal["running", "done", "failed", "stopped"]
"""Whether a run is over, and how."""


class Tally(TypedDict):
    """One tool's calls in a run. Zeros are left out."""

    tool: str
    """The tool."""
    calls: int
    """All its calls."""
    running: NotRequired[int]
    """Those still running."""
    failed: NotRequired[int]
    """Those that failed."""
    declined: NotRequired[int]
    """Those that a person or a rule said no to."""
    label: NotRequired[Label]
    """The tool's words for its calls, if it declares any."""


class Progress(TypedDict):
    """How far a script says it is."""

    done: float
    """How much is done."""
    total: NotRequired[float]
    """Out of how much."""
    label: NotRequired[str]
    """Of what."""


class Repair(TypedDict):
    """A run's failed first attempt."""

    script: NotRequired[str]
    """The script as it was first sent. Like the run's own, it is left out of interim events."""
    error: str
    """Why it failed."""
    line: NotRequired[int]
    """The line of it that failed."""
    calls: int
    """How many of the run's calls it made."""
    secondError: NotRequired[str]
    """Why the new text failed too. The run's `error` is then the first one."""


Stop: TypeAlias = Literal["time", "calls", "memory", "output", "you", "crash", "shutdown"]
"""What ended a run early."""


Waiting: TypeAlias = Literal["person", "backend", "host", "rateLimit"]
"""What a run that isn't over waits for."""


class RunSettings(TypedDict):
    """The settings that a run keeps, whatever its conversation is given later."""

    mode: Mode
    """How much runs without asking."""
    builtins: list[Builtin]
    """Its built-in tools."""
    workspace: NotRequired[str]
    """The folder of its file and shell tools, if it has any."""


class ScriptRun(TypedDict):
    """A run as it stands."""

    runId: RunId
    """The run."""
    toolUseId: NotRequired[str]
    """The model's id for its `run_script` call."""
    state: RunState
    """Whether it is over, and how."""
    title: str
    """What it is for, in the model's words."""
    script: NotRequired[str]
    """Its text, in the first and last event only."""
    calls: int
    """How many calls it has made."""
    tally: list[Tally]
    """Its calls by tool: the 64 busiest, busiest first."""
    progress: NotRequired[Progress]
    """How far the script says it is."""
    note: NotRequired[str]
    """The script's latest word to the person."""
    result: NotRequired[str]
    """The text that went back to the model."""
    error: NotRequired[str]
    """Why it failed."""
    line: NotRequired[int]
    """The script's line that failed, from 1."""
    repair: NotRequired[Repair]
    """Its first attempt, if that failed and the script was repaired. `script` is then the new text."""
    stop: NotRequired[Stop]
    """What ended it early."""
    startedAt: int
    """When it began, in milliseconds since the epoch."""
    durationMs: NotRequired[int]
    """Its work time, which leaves out waiting for the person."""
    waiting: NotRequired[Waiting]
    """What it waits for, while it is running."""
    lookingAhead: NotRequired[bool]
    """The host is looking ahead in it, to show the person a plan."""
    cancelled: NotRequired[int]
    """Calls that were still queued when it ended. They are not among `calls`."""
    wake: NotRequired[bool]
    """For a scheduled job's check: whether it wakes the model. It is true until the script returns otherwise."""
    settings: NotRequired[RunSettings]
    """With `keepSettings`: those that it began with."""
    deferredFrom: NotRequired[RunId]
    """The run whose deferred rows it makes. The host wrote its script."""
    deferredTo: NotRequired[RunId]
    """In its last event: the run that has its deferred rows."""
    quarantined: NotRequired[bool]
    """A stranger's words are kept out of its `result`."""
    handles: NotRequired[dict[str, str]]
    """In its last event: what each handle in `result` stands for, shortened. It is a stranger's, and not for the
    model."""
    retryAt: NotRequired[int]
    """While it waits for a rate limit: until when, in milliseconds since the epoch."""


PermissionId: TypeAlias = str
"""Names one question."""


CallId: TypeAlias = str
"""Names one tool call, and the change set that it made."""


class Upcoming(TypedDict):
    """Calls of the same tool that are queued behind a question."""

    calls: int
    """How many."""
    destinations: list[str]
    """Where they send data. A lasting yes covers these too."""
    unlisted: NotRequired[int]
    """How many more destinations there are, past what a question can list. No yes covers those."""


ReasonKind: TypeAlias = (
    Literal["catastrophe", "pattern", "hold", "taint", "mode", "uncertain", "plan", "risk", "tool", "rule"]
)
"""Why the gate asks."""


class Phrase(TypedDict):
    """Words for the person, and the data that they were made from."""

    code: str
    """Its key in the schema's `wording`, which has the English template."""
    values: NotRequired[dict[str, Any]]
    """What fills the template's `{name}`s: texts, numbers, phrases, or lists of those."""
    text: str
    """The phrase in English."""


class Reason(TypedDict):
    """One reason for a question."""

    kind: ReasonKind
    """Which rule asks."""
    text: str
    """The reason in words for the person."""
    role: NotRequired[str]
    """Only someone with this role can say yes to it."""
    code: NotRequired[str]
    """The key of its first sentence in the schema's `wording`."""
    values: NotRequired[dict[str, Any]]
    """What fills that template."""
    details: NotRequired[list[Phrase]]
    """Its other sentences. `text` has them all."""


Decision: TypeAlias = Literal["allow", "allow-run", "allow-always", "deny", "expired", "allow-plan"]
"""An answer to a question."""


class ScriptStep(TypedDict):
    """A place in a run."""

    runId: RunId
    """The run."""
    step: int
    """The call's place in it."""
    title: str
    """The run's title."""
    deferredFrom: NotRequired[RunId]
    """The run whose deferred rows this one makes."""


class PlanTotal(TypedDict):
    """One tool's rows in one currency, added up. It holds only what is known."""

    tool: str
    """The tool."""
    calls: int
    """Its rows."""
    recipients: int
    """The distinct destinations of those that change anything."""
    items: int
    """The things that they act on."""
    amount: NotRequired[float]
    """The money that they move, in whole units."""
    currency: NotRequired[str]
    """The code of its currency, if the tool declares one."""
    action: NotRequired[str]
    """Its tool's `label.do`, such as "Refund {n} orders"."""


class PlanOverview(TypedDict):
    """A question's plan in brief. `permission.plan` gives its rows."""

    summary: str
    """The plan in one sentence, made from its rows and not from the script's account of itself. A second names what is
    held back as unusual."""
    rows: int
    """How many rows it has."""
    asked: NotRequired[int]
    """The number of the row that waits. It is 1 in a run's first plan."""
    complete: bool
    """Whether the look-ahead reached the script's end. If not, more calls and questions may follow."""
    unusual: list[int]
    """The numbers of the rows that stand apart from the rest."""
    totals: list[PlanTotal]
    """What the rows come to, tool by tool."""
    roles: NotRequired[list[str]]
    """Every role that any of its rows needs."""
    reasons: NotRequired[list[Reason]]
    """Why the plan as a whole asks, each reason once."""


class Difference(TypedDict):
    """How a call differs from the row of the approved plan that was next."""

    row: int
    """The row."""
    planned: Any
    """The row's input, to set beside the question's."""
    fields: list[str]
    """JSON Pointers to the first 20 places where the two differ."""


class PermissionRequested(TypedDict):
    """A question for the person."""

    permissionId: PermissionId
    """What to answer."""
    callId: CallId
    """The call that waits."""
    toolName: str
    """Its tool."""
    input: Any
    """Its whole input."""
    summary: str
    """The call in one line."""
    destinations: list[str]
    """Where it sends data."""
    upcoming: Upcoming
    """What is queued behind it for the same tool."""
    reasons: list[Reason]
    """Every reason to ask, gravest first."""
    choices: list[Decision]
    """The decisions on offer."""
    script: NotRequired[ScriptStep]
    """Where in a script it was made."""
    plan: NotRequired[PlanOverview]
    """With `plans`: the calls that the run is about to make, this one first."""
    differs: NotRequired[Difference]
    """How the call differs from the plan that was approved."""
    expiresAt: NotRequired[int]
    """When it expires as a no, in milliseconds since the epoch."""
    role: NotRequired[str]
    """The role that a yes needs, for its call or else for a row of its plan. If there are several, this is the
    first."""
    inputSchemas: NotRequired[dict[str, Any]]
    """The input schemas of its tool and its plan's tools, for titles and forms. Large ones are left out."""


class Opened(TypedDict):
    """The result of `conversation.open`."""

    tools: list[ToolDefinition]
    """The definitions to give the model, `run_script` first."""
    runs: list[ScriptRun]
    """The runs that aren't over, oldest first."""
    questions: list[PermissionRequested]
    """The questions that wait for an answer."""
    durable: bool
    """Whether its runs outlast the host, so that a request can be sent again after a restart."""
    lastSeq: int
    """The `seq` of its last event so far."""
    maxMessageBytes: int
    """The largest message that the host reads."""
    workspaceRoots: NotRequired[list[str]]
    """Over the network: the folders that a workspace may lie in."""


SourceKind: TypeAlias = Literal["web", "download", "app", "person"]
"""What sort of thing was read."""


class Source(TypedDict):
    """Something that may hold a stranger's words."""

    kind: SourceKind
    """What sort of thing."""
    label: str
    """Its name: a tool, a host or a file."""


NamedSource: TypeAlias = str | Source
"""A source, or just its label."""


class ReportTaint(TypedDict):
    """The params of `conversation.taint`: something that the model read without this host."""

    source: NamedSource
    """What it read."""
    links: NotRequired[list[str]]
    """URLs in it that may be followed."""


class Empty(TypedDict):
    """Params or a result with nothing in them."""


class Finding(TypedDict):
    """A probable mistake in a declaration."""

    tool: str
    """The tool's name."""
    text: str
    """What looks wrong, and what to declare."""


ExposureVerdict: TypeAlias = Literal["allow", "ask", "refuse"]
"""What the gate does with a call, from the loosest to the strictest."""


class ToolExposure(TypedDict):
    """What happens when a model that has read a stranger's words aims a tool at a stranger."""

    tool: str
    """The tool's name."""
    verdict: ExposureVerdict
    """The most that any of the calls which were tried got."""
    text: str
    """Why."""


class ToolCheck(TypedDict):
    """What the gate makes of a conversation's tools, without calling any."""

    findings: list[Finding]
    """The probable mistakes in their declarations."""
    exposure: list[ToolExposure]
    """One for each tool."""


class ListEvents(TypedDict):
    """The params of `conversation.events`."""

    after: NotRequired[int]
    """Only events with a greater `seq`."""
    limit: NotRequired[int | None]
    """At most this many. Without it, all of them."""


ConversationId: TypeAlias = str
"""Names a conversation. The backend chooses it."""


class ScriptRunEvent(ScriptRun):
    """A run as it stands. A later one replaces it."""

    type: Literal["script.run"]
    conversationId: ConversationId
    """Where it happened."""
    seq: int
    """Its place in the conversation: from 1, with no gaps."""
    at: int
    """When, in milliseconds since the epoch."""


CallStatus: TypeAlias = Literal["running", "success", "error", "declined"]
"""Where a call stands."""


ErrorCode: TypeAlias = Literal["refused", "unknown_tool", "invalid_input", "failed"]
"""The `code` of a `ToolError`."""


UnaskedBecause: TypeAlias = Literal["excepted", "passedOver", "afterNo", "deniedTooOften", "unattended"]
"""Why a call was declined without a question."""


class ToolCall(TypedDict):
    """One call as it starts or ends. A call that never ran has only its ending."""

    runId: NotRequired[RunId]
    """Its run. A direct call has none."""
    callId: CallId
    """The call."""
    step: NotRequired[int]
    """Its place in its run, from 1."""
    toolUseId: NotRequired[str]
    """The model's id for a direct call."""
    tool: str
    """The tool."""
    input: str
    """Its input as valid JSON text, shortened to 2,000 characters."""
    status: CallStatus
    """Where it stands."""
    output: NotRequired[str]
    """Its answer or error, shortened to 800 characters."""
    durationMs: NotRequired[int]
    """How long it took, its question included."""
    uncertain: NotRequired[bool]
    """It started, and whether it took effect is not known."""
    effect: NotRequired[Effect]
    """What the gate took it to do."""
    capability: NotRequired[Capability]
    """The capability that it needed."""
    code: NotRequired[ErrorCode]
    """Why it failed or was refused."""
    reasons: NotRequired[list[ReasonKind]]
    """For a question that got a no: why the gate asked."""
    bytes: NotRequired[int]
    """The size of the whole answer."""
    unasked: NotRequired[bool]
    """It was declined without a question."""
    unaskedBecause: NotRequired[UnaskedBecause]
    """With `unasked`: why."""
    summary: NotRequired[str]
    """The call in its backend's words, from its inspection."""
    undoable: NotRequired[bool]
    """Its backend can take it back, with `run.undo`."""
    deferred: NotRequired[bool]
    """With `unasked`: it is put off, and not dropped."""
    edited: NotRequired[bool]
    """A person corrected it. `input` is what was really sent."""
    editedBy: NotRequired[str]
    """Who did, if they were named."""


class ScriptCallEvent(ToolCall):
    """A script's call started or ended."""

    type: Literal["script.call"]
    conversationId: ConversationId
    """Where it happened."""
    seq: int
    """Its place in the conversation: from 1, with no gaps."""
    at: int
    """When, in milliseconds since the epoch."""


class ToolCallEvent(ToolCall):
    """A direct call started or ended."""

    type: Literal["tool.call"]
    conversationId: ConversationId
    """Where it happened."""
    seq: int
    """Its place in the conversation: from 1, with no gaps."""
    at: int
    """When, in milliseconds since the epoch."""


class PermissionRequestedEvent(PermissionRequested):
    """A question waits for the person."""

    type: Literal["permission.requested"]
    conversationId: ConversationId
    """Where it happened."""
    seq: int
    """Its place in the conversation: from 1, with no gaps."""
    at: int
    """When, in milliseconds since the epoch."""


class Edit(TypedDict):
    """A correction of one row."""

    row: int
    """The row."""
    input: Any
    """Its whole input. A field that is left as it was shown keeps its unknown parts."""


PermissionResolved = TypedDict(
    "PermissionResolved",
    {
        "permissionId": PermissionId,
        "decision": Decision,
        "limit": NotRequired[int],
        "message": NotRequired[str],
        "except": NotRequired[list[int]],
        "include": NotRequired[list[int]],
        "stopped": NotRequired[bool],
        "by": NotRequired[str],
        "roles": NotRequired[list[str]],
        "defer": NotRequired[list[int]],
        "input": NotRequired[Any],
        "edits": NotRequired[list[Edit]],
        "outdated": NotRequired[list[int]],
    },
)
"""How a question ended."""


class PermissionResolvedEvent(PermissionResolved):
    """A question is over."""

    type: Literal["permission.resolved"]
    conversationId: ConversationId
    """Where it happened."""
    seq: int
    """Its place in the conversation: from 1, with no gaps."""
    at: int
    """When, in milliseconds since the epoch."""


class Taint(TypedDict):
    """The conversation read from a new untrusted source."""

    source: Source
    """What it read."""
    toolUseId: NotRequired[CallId]
    """The call that read it."""
    carried: NotRequired[bool]
    """It came in a file that was written under taint."""
    runId: NotRequired[RunId]
    """The run that read it."""
    quarantined: NotRequired[bool]
    """The mark ends with its run."""


class TaintEvent(Taint):
    """The conversation read a stranger's words."""

    type: Literal["taint"]
    conversationId: ConversationId
    """Where it happened."""
    seq: int
    """Its place in the conversation: from 1, with no gaps."""
    at: int
    """When, in milliseconds since the epoch."""


ChangeKind: TypeAlias = Literal["created", "changed", "deleted"]
"""What happened to a file."""


FileChange = TypedDict(
    "FileChange",
    {
        "path": str,
        "kind": ChangeKind,
        "from": NotRequired[str],
    },
)
"""What a call did to one file."""


class FilesChanged(TypedDict):
    """The files that one call changed."""

    changeSetId: CallId
    """The change set, which is named by its call."""
    toolUseId: NotRequired[CallId]
    """The call."""
    runId: NotRequired[RunId]
    """Its run."""
    label: str
    """The change in one line."""
    files: list[FileChange]
    """Each file."""


class FilesChangedEvent(FilesChanged):
    """A call changed files."""

    type: Literal["files.changed"]
    conversationId: ConversationId
    """Where it happened."""
    seq: int
    """Its place in the conversation: from 1, with no gaps."""
    at: int
    """When, in milliseconds since the epoch."""


Direction: TypeAlias = Literal["undo", "redo"]
"""Which way to go."""


class FilesRestored(TypedDict):
    """A change set that was undone or redone, whole."""

    changeSetId: CallId
    """The change set."""
    direction: Direction
    """Which way."""
    files: list[FileChange]
    """Its files, as in `files.changed`."""


class FilesRestoredEvent(FilesRestored):
    """A call's changes were undone or redone."""

    type: Literal["files.restored"]
    conversationId: ConversationId
    """Where it happened."""
    seq: int
    """Its place in the conversation: from 1, with no gaps."""
    at: int
    """When, in milliseconds since the epoch."""


class PlanRead(TypedDict):
    """A read that the host really made while it looked ahead. The run makes it again, unless its tool is `pure`."""

    runId: RunId
    """The run."""
    tool: str
    """The tool."""
    input: str
    """Its input as valid JSON text, shortened to 2,000 characters."""
    status: CallStatus
    """How it ended."""


class PlanReadEvent(PlanRead):
    """The host made a read while it looked ahead."""

    type: Literal["plan.read"]
    conversationId: ConversationId
    """Where it happened."""
    seq: int
    """Its place in the conversation: from 1, with no gaps."""
    at: int
    """When, in milliseconds since the epoch."""


class CallRestored(TypedDict):
    """A call that its backend undid or redid, or failed to."""

    callId: CallId
    """The call."""
    runId: NotRequired[RunId]
    """Its run."""
    tool: str
    """Its tool."""
    direction: Direction
    """Which way."""
    error: NotRequired[str]
    """Why it failed. It can be tried again."""
    uncertain: NotRequired[bool]
    """The backend never answered, so whether it did so is not known."""
    noRedo: NotRequired[bool]
    """Its tool can't make it again."""


class CallRestoredEvent(CallRestored):
    """A backend was asked to take a call back, or to make it again."""

    type: Literal["call.restored"]
    conversationId: ConversationId
    """Where it happened."""
    seq: int
    """Its place in the conversation: from 1, with no gaps."""
    at: int
    """When, in milliseconds since the epoch."""


Event: TypeAlias = (
    ScriptRunEvent | ScriptCallEvent | ToolCallEvent | PermissionRequestedEvent | PermissionResolvedEvent | TaintEvent |
    FilesChangedEvent | FilesRestoredEvent | PlanReadEvent | CallRestoredEvent
)
"""One committed entry of a conversation's journal."""


class EventList(TypedDict):
    """The result of `conversation.events`."""

    events: list[Event]
    """In order."""
    more: NotRequired[bool]
    """Present when `limit` left events out. Ask again, with the last `seq` as `after`."""


class Reveal(TypedDict):
    """The params and the result of `conversation.reveal`, which fills in a text's handles for the person."""

    text: str
    """With handles such as `⟦text 3⟧`, or with what they stand for. Never give the latter to the model."""


class ListConversations(TypedDict):
    """The params of `conversation.list`, which takes no `conversationId`."""

    userId: NotRequired[str | None]
    """Only this user's."""
    after: NotRequired[str | None]
    """The last page's `next`."""
    limit: NotRequired[int | None]
    """At most this many: 100 by default, and 1,000 at most."""
    tenant: NotRequired[str | None]
    """Only this tenant's."""
    search: NotRequired[str | None]
    """Only those whose id, user or tenant holds this text, in either case."""


class ListedConversation(TypedDict):
    """A conversation in the journal."""

    conversationId: ConversationId
    """Its id."""
    userId: NotRequired[str]
    """Whose it is."""
    usedAt: int
    """When it was last used, in milliseconds since the epoch."""
    questions: int
    """How many of its questions wait for an answer."""
    tenant: NotRequired[str]
    """Its tenant."""


class ConversationList(TypedDict):
    """The result of `conversation.list`."""

    conversations: list[ListedConversation]
    """In the order of their ids."""
    next: NotRequired[str]
    """Present when there are more. Pass it as `after`."""


class Deleted(TypedDict):
    """The result of `conversation.delete`."""

    deleted: bool
    """False when there was no such conversation."""


class ListActivity(TypedDict):
    """The params of `activity.list`, for which `conversationId` is optional."""

    conversationId: NotRequired[ConversationId | None]
    """Only this conversation's changes."""
    userId: NotRequired[str | None]
    """Only this user's."""
    tool: NotRequired[str | None]
    """Only this tool's."""
    since: NotRequired[int | None]
    """Only those that started at or after this, in milliseconds since the epoch."""
    until: NotRequired[int | None]
    """Only those that started before this."""
    after: NotRequired[str | None]
    """The last page's `next`."""
    limit: NotRequired[int | None]
    """At most this many: 100 by default, and 1,000 at most."""
    tenant: NotRequired[str | None]
    """Only this tenant's."""


ChangeOutcome: TypeAlias = Literal["running", "done", "failed", "uncertain"]
"""What came of a change."""


Allowed: TypeAlias = Literal["answer", "plan", "grant", "settings"]
"""What let a change through."""


class Activity(TypedDict):
    """A change that the gate let through. One that was made again has an item for each attempt."""

    conversationId: ConversationId
    """Where it was made."""
    userId: NotRequired[str]
    """Whose conversation that is."""
    callId: CallId
    """The call, which `run.undo` takes."""
    runId: NotRequired[RunId]
    """Absent for a direct call."""
    at: int
    """When it started, in milliseconds since the epoch."""
    tool: str
    """The tool's name."""
    effect: Effect
    """What the tool was declared to do."""
    summary: str
    """The call in one line."""
    destinations: list[str]
    """Where it sent data."""
    outcome: ChangeOutcome
    """What came of it."""
    allowed: NotRequired[Allowed]
    """What let it through. Absent for a change that was recorded before this was."""
    by: NotRequired[str]
    """Who gave that answer, if they were named."""
    undoable: bool
    """Whether `run.undo` has what it needs to take it back, and hasn't yet."""
    undone: bool
    """Whether it has been taken back."""
    undoUncertain: NotRequired[bool]
    """Its backend was last asked to undo or redo it and didn't answer, so how it stands isn't known."""
    edited: NotRequired[bool]
    """A person corrected its input. `summary` and `destinations` are of what was really sent."""
    editedBy: NotRequired[str]
    """Who did, if they were named."""


class ActivityList(TypedDict):
    """The result of `activity.list`."""

    items: list[Activity]
    """Newest first."""
    next: NotRequired[str]
    """Present when there are more. Pass it as `after`."""


class TurnStart(TypedDict):
    """The params of `turn.start`."""

    message: str
    """The person's own words, without pasted or attached text."""


class TurnStarted(TypedDict):
    """The result of `turn.start`."""

    updates: NotRequired[str]
    """For the model: how the detached jobs ended that it has yet to hear of. Each is told once."""


Language: TypeAlias = Literal["js", "ts", "py"]
"""A script's language."""


class RunScript(TypedDict):
    """The params of `run_script`."""

    title: str
    """What the script is for, in a few words for the person."""
    script: str
    """The body of an async function."""
    language: NotRequired[Language | None]
    """JavaScript and TypeScript are told apart without it."""
    seconds: NotRequired[int | None]
    """Its work time."""
    calls: NotRequired[int | None]
    """How many calls it may make."""
    capabilities: NotRequired[list[Capability] | None]
    """Narrows what this run may do."""
    withheld: NotRequired[list[str]]
    """Tools that this run may not call, by their own names or their definitions'."""
    repair: NotRequired[bool]
    """If the script fails before it has changed anything, ask this connection once for a new text, with
    `script.repair`."""
    toolUseId: NotRequired[str | None]
    """The same request with the same id joins this run, while it is unfinished or in the turn that it ended in."""
    dryRun: NotRequired[bool]
    """Only look ahead, and return the `plan`. Reads are made, and nothing changes."""
    wake: NotRequired[bool]
    """It is a scheduled job's check, so the result says whether to `wake` the model."""
    traceparent: NotRequired[str | None]
    """The caller's span, as a W3C `traceparent`. A malformed one is ignored."""
    detachAfter: NotRequired[int | None]
    """Once a question of its has waited this many seconds, return with `detached`, and let the run go on."""
    quarantine: NotRequired[bool | None]
    """Keep a stranger's words out of the result, as handles, so that reading them doesn't taint the conversation."""


class PlanDestination(TypedDict):
    """Where a row sends data."""

    text: str
    """The address, URL or account, as parsed."""
    source: NotRequired[str]
    """For a developer: in which tool's answer and at which JSON Pointer it first appeared, or what else it came
    from."""
    origin: NotRequired[Phrase]
    """`source`, in words for the person."""


class PlanRow(TypedDict):
    """One call that a run is about to make."""

    row: int
    """Its number, which it keeps in its run's later plans. So those may leave numbers out."""
    group: NotRequired[int]
    """Rows about one thing, such as a refund and its confirmation, share this number."""
    uses: NotRequired[list[int]]
    """The rows whose answers it holds. It is left out with any of them."""
    tool: str
    """Its tool."""
    effect: NotRequired[Effect]
    """What the gate takes it to do."""
    summary: str
    """The call in one line."""
    input: Any
    """Its whole input. What isn't known yet is between `⟦` and `⟧`: `⟦row 2: /id⟧` is that part of an earlier row's
    answer, and `⟦a number⟧` is something that the script will work out."""
    destinations: list[PlanDestination]
    """Where it sends data."""
    reasons: list[Reason]
    """Every reason that the gate would have to ask about it."""
    amount: NotRequired[float]
    """The money that it moves, in whole units."""
    currency: NotRequired[str]
    """The code of its currency, if the tool declares one."""
    unusual: NotRequired[str]
    """Why it stands apart. A yes to the plan leaves such a row out with its group, unless it is in `include`."""
    asksAgain: NotRequired[str]
    """Why no answer to the plan covers it. It asks when its turn comes."""
    diff: NotRequired[str]
    """For a change to files: a unified diff, unless they are binary or large."""
    role: NotRequired[str]
    """The role that a yes to it needs. If its reasons have several, this is the first."""
    about: NotRequired[str]
    """Whom or what its group is about, if the record that it was made from has a name. A stranger may have written
    it."""
    items: NotRequired[int]
    """How many things it acts on, if more than one."""
    amountUnknown: NotRequired[bool]
    """It moves money, and how much isn't known yet or can't be read."""
    unusualBecause: NotRequired[list[Phrase]]
    """`unusual`, sentence by sentence."""
    asksAgainBecause: NotRequired[Phrase]
    """`asksAgain`, with its code."""


class Plan(TypedDict):
    """A whole plan, as a dry run gives it."""

    summary: str
    """The plan in one sentence. A second names what is held back as unusual."""
    rows: list[PlanRow]
    """The calls that were not run."""
    complete: bool
    """Whether the look-ahead reached the script's end."""
    unusual: list[int]
    """The numbers of the rows that stand apart from the rest."""
    totals: list[PlanTotal]
    """What the rows come to, tool by tool."""


class RunResult(TypedDict):
    """The result of `run_script`. A failed script is a result too."""

    ok: bool
    """Whether the script returned."""
    text: str
    """What to give the model."""
    value: NotRequired[Any]
    """What the script returned."""
    run: ScriptRun
    """The run's last `script.run`."""
    plan: NotRequired[Plan]
    """For a dry run: the calls that it would make."""
    wake: NotRequired[bool]
    """For a check: false only if the script returned `false` or `{wake: false}`."""
    detached: NotRequired[bool]
    """The run isn't over: it waits for a person, and outlasts its turn. A later `turn.start` says how it ended."""


class CallTool(TypedDict):
    """The params of `call_tool`: one direct call, through the same gate."""

    tool: str
    """The tool's name."""
    input: NotRequired[Any]
    """Its input; `{}` when absent."""
    toolUseId: NotRequired[str | None]
    """The same request with the same id joins this call, while it is unfinished or in the turn that it ended in."""
    traceparent: NotRequired[str | None]
    """The caller's span, as a W3C `traceparent`. A malformed one is ignored."""
    detachAfter: NotRequired[int | None]
    """Once its question has waited this many seconds, return with `detached`, and let the call go on."""


ErrorName: TypeAlias = Literal["Declined", "ToolError"]
"""The classes of error that a call throws."""


class CallError(TypedDict):
    """Why a call gave no answer."""

    name: ErrorName
    """The class that a script would catch."""
    code: NotRequired[ErrorCode]
    """The sort of `ToolError`."""
    message: str
    """What happened, for the model."""


class CallResult(TypedDict):
    """The result of `call_tool`."""

    ok: bool
    """Whether the tool answered."""
    callId: CallId
    """The call."""
    value: NotRequired[Any]
    """Its answer."""
    error: NotRequired[CallError]
    """Why there is none."""
    detached: NotRequired[bool]
    """The call isn't over: it waits for a person, and outlasts its turn. `error` tells the model so."""
    text: NotRequired[str]
    """What to give the model besides the answer or the error: that the person corrected its input."""


Respond = TypedDict(
    "Respond",
    {
        "permissionId": PermissionId,
        "decision": Decision,
        "limit": NotRequired[int | None],
        "anyDestination": NotRequired[bool],
        "message": NotRequired[str | None],
        "except": NotRequired[list[int]],
        "include": NotRequired[list[int]],
        "by": NotRequired[str | None],
        "roles": NotRequired[list[str]],
        "defer": NotRequired[list[int]],
        "input": NotRequired[Any],
        "edits": NotRequired[list[Edit]],
    },
)
"""The params of `permission.respond`."""


class Responded(TypedDict):
    """The result of `permission.respond`."""

    applied: bool
    """False when the question was already over, so that this answer changed nothing."""
    defer: NotRequired[list[int]]
    """The rows that it deferred: by choice, for want of a role, or because they go with such a row."""
    outdated: NotRequired[list[int]]
    """The rows that ask again, because they may hold a value which it corrected."""


class ListRows(TypedDict):
    """The params of `permission.plan`."""

    permissionId: PermissionId
    """A question that has a plan."""
    after: NotRequired[int]
    """Only rows with a greater number."""
    limit: NotRequired[int | None]
    """At most this many; 500 by default. Large rows come fewer at a time."""


class RowList(TypedDict):
    """The result of `permission.plan`."""

    rows: list[PlanRow]
    """In order."""
    more: bool
    """Whether there are rows after these."""


class ListQuestions(TypedDict):
    """The params of `permission.list`, for which `conversationId` is optional."""

    conversationId: NotRequired[ConversationId | None]
    """Only this conversation's questions."""
    permissionId: NotRequired[PermissionId | None]
    """Only this one."""
    userId: NotRequired[str | None]
    """Only this user's."""
    tenant: NotRequired[str | None]
    """Only this tenant's."""
    role: NotRequired[str | None]
    """Only those whose call, or any of whose rows, needs this role."""
    after: NotRequired[str | None]
    """The last page's `next`."""
    limit: NotRequired[int | None]
    """At most this many: 100 by default, and 1,000 at most."""


class ListedQuestion(TypedDict):
    """A question that waits for an answer."""

    permissionId: PermissionId
    """What to answer."""
    callId: CallId
    """The call that waits."""
    toolName: str
    """Its tool."""
    input: Any
    """Its whole input."""
    summary: str
    """The call in one line."""
    destinations: list[str]
    """Where it sends data."""
    upcoming: Upcoming
    """What is queued behind it for the same tool."""
    reasons: list[Reason]
    """Every reason to ask, gravest first."""
    choices: list[Decision]
    """The decisions on offer."""
    script: NotRequired[ScriptStep]
    """Where in a script it was made."""
    plan: NotRequired[PlanOverview]
    """With `plans`: the calls that the run is about to make, this one first."""
    differs: NotRequired[Difference]
    """How the call differs from the plan that was approved."""
    expiresAt: NotRequired[int]
    """When it expires as a no, in milliseconds since the epoch."""
    role: NotRequired[str]
    """The role that a yes needs, for its call or else for a row of its plan. If there are several, this is the
    first."""
    inputSchemas: NotRequired[dict[str, Any]]
    """The input schemas of its tool and its plan's tools, for titles and forms. Large ones are left out."""
    conversationId: ConversationId
    """Where it was asked."""
    userId: NotRequired[str]
    """Whose conversation that is."""
    tenant: NotRequired[str]
    """That conversation's tenant."""
    at: int
    """When it was asked, in milliseconds since the epoch."""


class Viewer(TypedDict):
    """The holder of a person's token."""

    by: NotRequired[str]
    """Their name, if the token has one."""
    roles: list[str]
    """The roles that their answers have."""


class QuestionList(TypedDict):
    """The result of `permission.list`."""

    questions: list[ListedQuestion]
    """Oldest first."""
    next: NotRequired[str]
    """Present when there are more. Pass it as `after`."""
    viewer: NotRequired[Viewer]
    """With a person's token: whose it is."""


class ListGrants(TypedDict):
    """The params of `grant.list`. Without `conversationId`, it lists the person's "always" answers in every
    conversation."""

    conversationId: NotRequired[ConversationId | None]
    """Only this conversation's grants, of every kind."""
    userId: NotRequired[str | None]
    """Only this user's."""
    tenant: NotRequired[str | None]
    """Only this tenant's."""
    after: NotRequired[str | None]
    """The last page's `next`."""


class LastingGrant(TypedDict):
    """A yes that still stands."""

    grantId: str
    """What `grant.withdraw` takes."""
    tool: str
    """The tool that it covers."""
    reasons: list[ReasonKind]
    """The kinds of question that it answers."""
    ahead: NotRequired[bool]
    """The backend gave it ahead. Otherwise it is a person's answer."""
    runId: NotRequired[RunId]
    """The run that it ends with, if any."""
    left: NotRequired[int]
    """What is left of its limit, if it has one."""
    per: NotRequired[Per]
    """When its count starts again."""
    anyDestination: NotRequired[bool]
    """It covers destinations that its question didn't show."""
    conversationId: NotRequired[ConversationId]
    """In a list of several conversations: which it is in."""
    userId: NotRequired[str]
    """Whose conversation that is."""
    by: NotRequired[str]
    """Who gave it, if they were named."""


class GrantList(TypedDict):
    """The result of `grant.list`."""

    grants: list[LastingGrant]
    """By tool."""
    next: NotRequired[str]
    """Present when there may be more. Pass it as `after`."""


class GrantRef(TypedDict):
    """The params of `grant.withdraw`."""

    grantId: str
    """From `grant.list`."""


class StopJob(TypedDict):
    """The params of `run.stop`: one of the two."""

    runId: NotRequired[RunId | None]
    """A run. If it is over, this stops an Undo of it."""
    toolUseId: NotRequired[str | None]
    """The unfinished run or direct call with this id, if there is one."""


class Undo(TypedDict):
    """The params of `run.undo`. It has one of `runId`, `callId` and `callIds`."""

    runId: NotRequired[RunId | None]
    """Every change of this run."""
    callId: NotRequired[CallId | None]
    """The changes of this call."""
    direction: NotRequired[Direction]
    """Undo, the default, or redo."""
    preview: NotRequired[bool]
    """Only say what would happen, with diffs."""
    force: NotRequired[bool]
    """Replace files and records that were changed since. A replaced file is kept, and the other direction brings it
    back."""
    callIds: NotRequired[list[CallId]]
    """The changes of these calls, which belong to one run."""
    previewId: NotRequired[str | None]
    """That of a preview with the same params. If anything has changed since then, nothing is done."""


RestoreAction: TypeAlias = Literal["restore", "remove", "recreate", "move"]
"""What Undo does to a file."""


Restored = TypedDict(
    "Restored",
    {
        "path": str,
        "action": RestoreAction,
        "from": NotRequired[str],
        "diff": NotRequired[str],
    },
)
"""One file that Undo puts back."""


class Skipped(TypedDict):
    """One file that Undo leaves alone."""

    path: str
    """Its path in the workspace."""
    reason: str
    """Why, in words for the person."""


class Irreversible(TypedDict):
    """A call that Undo can't take back, such as a sent message."""

    callId: CallId
    """The call."""
    tool: str
    """Its tool."""
    step: NotRequired[int]
    """Its place in its run."""
    uncertain: NotRequired[bool]
    """Whether it took effect is not known."""


class UndoneCall(TypedDict):
    """A backend's call that Undo takes back, or makes again."""

    callId: CallId
    """The call."""
    tool: str
    """Its tool."""
    step: NotRequired[int]
    """Its place in its run."""
    summary: str
    """The call in one line."""
    error: NotRequired[str]
    """Why it failed, or would. It can be tried again."""
    uncertain: NotRequired[bool]
    """The backend never answered the last attempt, so its effect is not known."""
    changedSince: NotRequired[bool]
    """A later call changed the same record, so only `force` takes this one back."""


class UndoResult(TypedDict):
    """The result of `run.undo`."""

    restored: list[Restored]
    """The files that were put back or, in a preview, would be."""
    skipped: list[Skipped]
    """The files that were left alone."""
    irreversible: list[Irreversible]
    """The calls that Undo can't take back."""
    calls: NotRequired[list[UndoneCall]]
    """The calls that their backend was asked to undo or redo, in that order. In a preview, those that it would be."""
    previewId: NotRequired[str]
    """In a preview: stands for all that it looked at."""
    stopped: NotRequired[bool]
    """`run.stop` ended it early. What it hadn't come to is not listed."""


class RunOutcome(TypedDict):
    """The params of `run.outcome`: the backend's verdict on a run that is over."""

    runId: RunId
    """The run."""
    success: bool
    """Whether it did what the person wanted."""


class RunRef(TypedDict):
    """The params of `run.explain`."""

    runId: RunId
    """The run."""


FailureClass: TypeAlias = (
    Literal["syntax", "exception", "stalled", "unknown_tool", "invalid_input", "tool_failed", "refused", "declined",
    "time_limit", "call_limit", "memory_limit", "output_limit", "stopped", "crash"]
)
"""What sort of failure ended a run."""


CallDecision: TypeAlias = Literal["allowed", "approved", "declined", "refused", "invalid"]
"""What the gate made of a call."""


class CallGroup(TypedDict):
    """Calls that share a tool and a decision."""

    tool: str
    """The tool, or `(unknown)` for a name that the script made up."""
    capability: NotRequired[Capability]
    """The capability that they needed."""
    decision: CallDecision
    """What the gate made of them."""
    count: int
    """How many."""
    failed: int
    """How many of them ran and failed."""


class UncertainCall(TypedDict):
    """A call that started and never answered."""

    callId: CallId
    """The call, which its tool was given as an idempotency key."""
    step: int
    """Its place in the run."""
    tool: str
    """Its tool."""


class Checks(TypedDict):
    """A conversation's wake checks that are over."""

    total: int
    """How many."""
    skipped: int
    """Those that let the model sleep."""
    shareSkipped: float
    """`skipped` as a share of `total`, from 0 to 1."""


class Report(TypedDict):
    """What happened in a run, without its title, script, inputs or outputs."""

    runId: RunId
    """The run."""
    outcome: RunState
    """How it ended."""
    stop: NotRequired[Stop]
    """What ended it early."""
    failureClass: NotRequired[FailureClass]
    """What sort of failure it was."""
    line: NotRequired[int]
    """The script's line that failed."""
    startedAt: int
    """When it began, in milliseconds since the epoch."""
    durationMs: int
    """Its work time."""
    calls: list[CallGroup]
    """Its calls by tool, capability and decision, busiest first."""
    questions: int
    """How many questions the person was asked."""
    uncertain: list[UncertainCall]
    """Calls that started and may or may not have taken effect."""
    tokensSaved: int
    """Tokens kept out of the model's context, estimated at four bytes each."""
    likelyCause: str
    """One sentence, chosen by fixed rules."""
    checks: NotRequired[Checks]
    """For a scheduled job's check: how all of its conversation's checks have gone."""
    inferences: NotRequired[int]
    """How many of its calls were to `infer`."""


class CreateToken(TypedDict):
    """The params of `token.create`, which only the network server has."""

    seconds: NotRequired[int | None]
    """How long it lasts: an hour by default, a day at most. With `permissionId`, as long as the question by default."""
    by: NotRequired[str | None]
    """Who holds it. Its answers are recorded under this name."""
    roles: NotRequired[list[str]]
    """The roles that its answers have."""
    permissionId: NotRequired[PermissionId | None]
    """Makes it good for this question alone, for as long as that waits."""


class PersonToken(TypedDict):
    """A token that lets a person read one conversation's events, answer, stop and undo; or see and answer one
    question."""

    token: str
    """The bearer token."""
    expiresAt: int
    """When it stops working, in milliseconds since the epoch."""
    url: str
    """A link to the console, with the token in its fragment."""


class Invoke(TypedDict):
    """The params of `tool.invoke`, the host's request to a backend."""

    conversationId: ConversationId
    """Where the call was made."""
    callId: CallId
    """The call. It serves as an idempotency key."""
    tool: str
    """The tool's name."""
    input: Any
    """The input that the gate judged."""
    toolUseId: NotRequired[str]
    """That of the run or the direct call that it belongs to."""
    traceparent: NotRequired[str]
    """The parent for the tool's own spans, as a W3C `traceparent`."""
    runId: NotRequired[RunId]
    """Its run. A deferred run has no `toolUseId`, so this is what names it."""


class Cancel(TypedDict):
    """The params of `tool.cancel`, the host's notification to a backend."""

    callId: CallId
    """The call to give up."""


class Inspection(TypedDict):
    """The result of `tool.inspect`, whose params are those of `tool.invoke`: a backend's word on a call that has yet to
    be judged."""

    summary: NotRequired[str | None]
    """The call in one line for the person, such as "Refund $49.00 to Ada"."""
    destinations: NotRequired[list[str]]
    """Where it sends data, if its input doesn't say."""
    amount: NotRequired[float | None]
    """The sum of money that it moves, in whole units, in place of the declared one."""
    effect: NotRequired[Effect | None]
    """`read`, when this call of a tool that can also make changes only reads. For the backend's own tools."""
    answer: NotRequired[Any]
    """What it is expected to answer. A look-ahead gives the script this in place of a stand-in."""
    ask: NotRequired[str | None]
    """A reason to ask the person."""
    refuse: NotRequired[str | None]
    """A reason to refuse it, which the script and the model get."""
    role: NotRequired[str | None]
    """Only someone with this role can say yes to it. This asks even without `ask`."""


class UndoCall(TypedDict):
    """The params of `tool.undo`, the host's request to a backend."""

    conversationId: ConversationId
    """Where the call was made."""
    callId: CallId
    """The call."""
    tool: str
    """The tool's name."""
    input: Any
    """Its whole input."""
    output: Any
    """Its whole answer."""
    direction: Direction
    """Whether to take it back or to make it again."""
    force: NotRequired[bool]
    """The person chose to replace later changes. Without it, refuse if the record has changed since."""


class CallUndone(TypedDict):
    """The result of `tool.undo`."""

    output: NotRequired[Any]
    """What the next `tool.undo` of this call gets as `output`, such as the id of an event that was made again."""


class Infer(TypedDict):
    """The params of `model.infer`, the host's request to a backend that passed `model`. Give the model no tools."""

    conversationId: ConversationId
    """Where the script runs."""
    callId: CallId
    """The script's call."""
    prompt: str
    """What to ask. It may hold a stranger's words."""
    schema: NotRequired[Any]
    """The JSON Schema that the answer has to fit. Without one, it is text."""
    toolUseId: NotRequired[str]
    """That of its run."""


class Inferred(TypedDict):
    """The result of `model.infer`."""

    value: Any
    """The model's answer. With a schema, it may be the value or its JSON as text."""


class RepairRequest(TypedDict):
    """The params of `script.repair`, the host's request to a backend that passed `repair`."""

    conversationId: ConversationId
    """Where the script ran."""
    runId: RunId
    """Its run, which the new text continues."""
    title: str
    """Its title."""
    script: str
    """The script that failed."""
    error: str
    """What the model would have been told."""
    toolUseId: NotRequired[str]
    """That of its run."""


class Repaired(TypedDict):
    """The result of `script.repair`."""

    script: NotRequired[str]
    """The new text. Without one, the failure stands."""


WebhookKind: TypeAlias = Literal["question.opened", "question.closed", "job.ended"]
"""What a webhook tells of."""


class WebhookData(TypedDict):
    """The question or the job that a webhook is about."""

    conversationId: ConversationId
    """Its conversation."""
    userId: NotRequired[str]
    """Whose conversation that is."""
    tenant: NotRequired[str]
    """That conversation's tenant."""
    permissionId: NotRequired[PermissionId]
    """The question."""
    runId: NotRequired[RunId]
    """The run that asked, or that ended."""
    callId: NotRequired[CallId]
    """The call that asked, or the direct call that ended."""
    role: NotRequired[str]
    """The question's role."""
    summary: NotRequired[str]
    """The question's tools, and how many calls of each."""
    decision: NotRequired[Decision]
    """How the question ended."""
    ok: NotRequired[bool]
    """Whether the script returned, or the direct call's tool answered."""


class Webhook(TypedDict):
    """The body of a webhook. It holds no input, and no words but the host's own."""

    type: WebhookKind
    """What happened."""
    timestamp: str
    """When, in ISO 8601."""
    data: WebhookData
    """What it happened to."""


class Leave(TypedDict):
    """The params of `backend.leave`, a backend's last message before it closes its connection. Calls that it has not
    begun then wait for the next backend, and are not uncertain."""

    unanswered: list[str]
    """The ids of the host's requests that it has begun and not answered. It will begin no other."""


class AskPerson(TypedDict):
    """The params of `tool.ask`, a backend's request while it runs a call."""

    callId: CallId
    """The call."""
    text: str
    """The question, which has a yes or a no for an answer."""
    conversationId: NotRequired[ConversationId | None]
    """It needn't be given, since the call says where it was made."""


class PersonSaid(TypedDict):
    """The result of `tool.ask`."""

    allowed: bool
    """Whether the person said yes. It is false when nobody answered."""


class OpenOptions(TypedDict):
    """`Open`'s options, as keyword arguments."""

    mode: NotRequired[Mode | None]
    """How much runs without asking; `default` at first."""
    attended: NotRequired[bool | None]
    """Whether a person can answer questions; true at first."""
    workspace: NotRequired[str | None]
    """The folder that the file and shell tools are confined to."""
    builtins: NotRequired[list[Builtin] | None]
    """The built-in tools; `files` when there is a workspace."""
    capabilities: NotRequired[list[Capability] | None]
    """What the conversation may do at all; everything at first."""
    hold: NotRequired[Hold | None]
    """A narrower set outside of which calls ask. `null` lifts it."""
    grants: NotRequired[list[Grant] | None]
    """Answers given ahead. A grant that is given again unchanged keeps its count."""
    trusted_destinations: NotRequired[list[str] | None]
    """Destinations that taint doesn't ask about."""
    time_zone: NotRequired[str | None]
    """The IANA zone of a script's local time; the host's at first."""
    durable: NotRequired[bool | None]
    """Whether a job that the host's or the backend's going away interrupts goes on afterwards; true at first."""
    plans: NotRequired[bool | None]
    """Whether the host looks ahead in a script, to ask once for the whole job; true at first. Turn it off only for a
    frontend that can show no more than one call."""
    keep_settings: NotRequired[bool | None]
    """Whether a run keeps the `mode` and `builtins` that it began with when these change; false at first."""
    risk: NotRequired[bool | None]
    """Whether a risky command asks in every mode but `bypassPermissions`; true at first."""
    profile: NotRequired[str | None]
    """A bundle of settings: `assistant`, `standard`, `unattended`, `background`, or one of the operator's. A setting
    beside it wins, except that capabilities can only be narrowed."""
    user_id: NotRequired[str | None]
    """The backend's id for the person. It can't be changed once it is given."""
    call_events: NotRequired[bool | None]
    """With `false`, this connection isn't sent the conversation's `script.call` events. The journal still has them."""
    defer: NotRequired[bool | None]
    """Whether every row that would ask is deferred, so that the rest of its run goes on; false at first."""
    tenant: NotRequired[str | None]
    """The backend's id for the customer whose conversation it is. It can't be changed once it is given."""
    servers: NotRequired[dict[str, dict[str, str]] | None]
    """The host's servers that it may use besides the shared ones, each with the values of its variables, in place of
    those given before. The values are never stored, so give them again after a restart."""


class ToolSpecOptions(TypedDict):
    """`ToolSpec`'s options, as keyword arguments."""

    description: NotRequired[str | None]
    """What it does, for the model."""
    input_schema: NotRequired[Any]
    """The JSON Schema that every input is checked against."""
    output_schema: NotRequired[Any]
    """The JSON Schema of its answer."""
    output: NotRequired[Output | None]
    """With `text`, an answer stays text even when it reads as JSON."""
    scriptable: NotRequired[bool | None]
    """With `false`, only direct calls reach it."""
    timeout_ms: NotRequired[int | None]
    """How long one call may take."""
    effect: NotRequired[Effect | None]
    """What it does. Absent: an irreversible, open-world write with untrusted output, which asks in `auto` too."""
    untrusted: NotRequired[Untrusted | None]
    """Whether its output, errors included, may hold a stranger's words, or which parts of its answer may. Absent: any
    free text that its input didn't hold may, and all that a read brings from outside."""
    reversible: NotRequired[bool | None]
    """A write that stays in the person's own space and can be taken back."""
    destinations: NotRequired[Pointers | None]
    """The inputs that say where data goes: addresses, URLs, accounts."""
    open_world: NotRequired[bool | None]
    """Its input reaches outsiders even without a destination."""
    items: NotRequired[Pointers | None]
    """The list that it acts on."""
    amount: NotRequired[Pointers | None]
    """The sum of money."""
    currency: NotRequired[str | None]
    """The currency of that sum: a code such as `USD`, or a pointer to one in the input."""
    minor_units: NotRequired[bool | None]
    """That sum is in the currency's smallest unit, such as cents."""
    command: NotRequired[Pointers | None]
    """The shell text of an `exec` tool; `/command` by default."""
    paths: NotRequired[Pointers | None]
    """The inputs that are file paths."""
    capability: NotRequired[Capability | None]
    """What a conversation must hold to call it; by default it follows from the effect."""
    links: NotRequired[bool | None]
    """URLs in its output may be followed."""
    idempotent: NotRequired[bool | None]
    """A second call with the same `callId` has no further effect, so a durable run repeats one that was cut off."""
    consumes: NotRequired[bool | None]
    """A read that uses something up, such as a queue's next message. It is never made ahead of its turn, or twice."""
    pure: NotRequired[bool | None]
    """A read whose answer depends only on its input, and costs time or money. A run gets its look-ahead's answer."""
    vouches: NotRequired[Pointers | None]
    """The parts of its answer that are destinations which its owner stands behind, such as a directory's addresses."""
    sensitive: NotRequired[bool | None]
    """Its answer holds secrets, such as a passport or card number."""
    private_when_empty: NotRequired[bool | None]
    """With no destination in its input, a call stays in the person's own space and is judged as a reversible write."""
    label: NotRequired[Label | None]
    """What the person is told that its calls did."""
    checked: NotRequired[list[str] | None]
    """Why findings of `conversation.check` are no mistakes. Each reason accepts one: that whose field it names, or else
    the first."""
    concurrency: NotRequired[int | None]
    """How many of its calls may run at once in a run, from 1 to 1,024, in the place of `parallel_calls`."""


class ReportTaintOptions(TypedDict):
    """`ReportTaint`'s options, as keyword arguments."""

    links: NotRequired[list[str]]
    """URLs in it that may be followed."""


class RunScriptOptions(TypedDict):
    """`RunScript`'s options, as keyword arguments."""

    language: NotRequired[Language | None]
    """JavaScript and TypeScript are told apart without it."""
    seconds: NotRequired[int | None]
    """Its work time."""
    calls: NotRequired[int | None]
    """How many calls it may make."""
    capabilities: NotRequired[list[Capability] | None]
    """Narrows what this run may do."""
    withheld: NotRequired[list[str]]
    """Tools that this run may not call, by their own names or their definitions'."""
    repair: NotRequired[bool]
    """If the script fails before it has changed anything, ask this connection once for a new text, with
    `script.repair`."""
    tool_use_id: NotRequired[str | None]
    """The same request with the same id joins this run, while it is unfinished or in the turn that it ended in."""
    dry_run: NotRequired[bool]
    """Only look ahead, and return the `plan`. Reads are made, and nothing changes."""
    wake: NotRequired[bool]
    """It is a scheduled job's check, so the result says whether to `wake` the model."""
    traceparent: NotRequired[str | None]
    """The caller's span, as a W3C `traceparent`. A malformed one is ignored."""
    detach_after: NotRequired[int | None]
    """Once a question of its has waited this many seconds, return with `detached`, and let the run go on."""
    quarantine: NotRequired[bool | None]
    """Keep a stranger's words out of the result, as handles, so that reading them doesn't taint the conversation."""


class RespondOptions(TypedDict):
    """`Respond`'s options, as keyword arguments."""

    limit: NotRequired[int | None]
    """For a lasting yes: how many recipients, items or else calls it covers, this call's included."""
    any_destination: NotRequired[bool]
    """With `allow-run`: cover destinations that the question didn't show."""
    message: NotRequired[str | None]
    """The person's reason for a no, which the script and the model get. With `allow-plan`: for leaving rows out."""
    except_: NotRequired[list[int]]
    """With `allow-plan`: rows to leave out. The rows that use their answers are left out too."""
    include: NotRequired[list[int]]
    """With `allow-plan`: unusual rows to cover too. One that the answer doesn't name is left out with its group."""
    by: NotRequired[str | None]
    """Who answered. With a person's token, it is that token's `by`."""
    roles: NotRequired[list[str]]
    """The roles of whoever answers. With a person's token, they are that token's."""
    defer: NotRequired[list[int]]
    """With `allow-plan`: rows that are put off, to a run of their own that asks again."""
    input: NotRequired[Any]
    """With `allow`: the whole input to make the call with, in place of the one that was shown."""
    edits: NotRequired[list[Edit]]
    """With `allow-plan`: the same, for rows."""


class UndoOptions(TypedDict):
    """`Undo`'s options, as keyword arguments."""

    run_id: NotRequired[RunId | None]
    """Every change of this run."""
    call_id: NotRequired[CallId | None]
    """The changes of this call."""
    direction: NotRequired[Direction]
    """Undo, the default, or redo."""
    preview: NotRequired[bool]
    """Only say what would happen, with diffs."""
    force: NotRequired[bool]
    """Replace files and records that were changed since. A replaced file is kept, and the other direction brings it
    back."""
    call_ids: NotRequired[list[CallId]]
    """The changes of these calls, which belong to one run."""
    preview_id: NotRequired[str | None]
    """That of a preview with the same params. If anything has changed since then, nothing is done."""


class CreateTokenOptions(TypedDict):
    """`CreateToken`'s options, as keyword arguments."""

    seconds: NotRequired[int | None]
    """How long it lasts: an hour by default, a day at most. With `permissionId`, as long as the question by default."""
    by: NotRequired[str | None]
    """Who holds it. Its answers are recorded under this name."""
    roles: NotRequired[list[str]]
    """The roles that its answers have."""
    permission_id: NotRequired[PermissionId | None]
    """Makes it good for this question alone, for as long as that waits."""


class ListConversationsOptions(TypedDict):
    """`ListConversations`'s options, as keyword arguments."""

    user_id: NotRequired[str | None]
    """Only this user's."""
    after: NotRequired[str | None]
    """The last page's `next`."""
    limit: NotRequired[int | None]
    """At most this many: 100 by default, and 1,000 at most."""
    tenant: NotRequired[str | None]
    """Only this tenant's."""
    search: NotRequired[str | None]
    """Only those whose id, user or tenant holds this text, in either case."""


class ListActivityOptions(TypedDict):
    """`ListActivity`'s options, as keyword arguments."""

    conversation_id: NotRequired[ConversationId | None]
    """Only this conversation's changes."""
    user_id: NotRequired[str | None]
    """Only this user's."""
    tool: NotRequired[str | None]
    """Only this tool's."""
    since: NotRequired[int | None]
    """Only those that started at or after this, in milliseconds since the epoch."""
    until: NotRequired[int | None]
    """Only those that started before this."""
    after: NotRequired[str | None]
    """The last page's `next`."""
    limit: NotRequired[int | None]
    """At most this many: 100 by default, and 1,000 at most."""
    tenant: NotRequired[str | None]
    """Only this tenant's."""


class ListQuestionsOptions(TypedDict):
    """`ListQuestions`'s options, as keyword arguments."""

    conversation_id: NotRequired[ConversationId | None]
    """Only this conversation's questions."""
    permission_id: NotRequired[PermissionId | None]
    """Only this one."""
    user_id: NotRequired[str | None]
    """Only this user's."""
    tenant: NotRequired[str | None]
    """Only this tenant's."""
    role: NotRequired[str | None]
    """Only those whose call, or any of whose rows, needs this role."""
    after: NotRequired[str | None]
    """The last page's `next`."""
    limit: NotRequired[int | None]
    """At most this many: 100 by default, and 1,000 at most."""


class ListGrantsOptions(TypedDict):
    """`ListGrants`'s options, as keyword arguments."""

    conversation_id: NotRequired[ConversationId | None]
    """Only this conversation's grants, of every kind."""
    user_id: NotRequired[str | None]
    """Only this user's."""
    tenant: NotRequired[str | None]
    """Only this tenant's."""
    after: NotRequired[str | None]
    """The last page's `next`."""
