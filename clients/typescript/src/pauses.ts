// A job that pauses its agent's response at each question, and is rejoined by the request that brings the answer.
import { isDeepStrictEqual } from "node:util";
import { type Conversation, sessions } from "./conversation.js";
import { argumentsOf, type ModelCall, type ModelResult } from "./model.js";
import type { Event, PermissionRequested, Respond, ScriptRun } from "./protocol.js";
import { questionText } from "./question-text.js";
import { bodyOf, type QuestionPiece, Story } from "./story.js";

/** A question that a response ends with. */
export interface Pause {
  /** Names the question and the model's call, so an answer to it is good for no other question. */
  id: string;
  /** The question for the person, as plain text. */
  text: string;
  /** With all the `rows` of its plan. */
  question: QuestionPiece;
}

/** How far a job has come: to its end, or to a question. */
export type Progress = { result: ModelResult; pause?: undefined } | { pause: Pause; result?: undefined };

/** Who answers. The backend says so, never the browser. */
export type Answerer = Pick<Respond, "by" | "roles">;

export type Answer = { approved: boolean } & Answerer & Pick<Respond, "message" | "except" | "include">;

/** Sends the model's call with this input and `detachAfter: 0`. */
type Send = (input: unknown) => Promise<ModelResult>;

interface Job {
  /** Its `runId`, or a direct call's `callId`. */
  id: string;
  toolUseId: string;
  /** Absent if a request might begin new work instead of joining it. */
  join?: () => Promise<ModelResult>;
  /** A question that is over, though its event may have yet to come. */
  answered?: string;
  signal?: AbortSignal;
}

const PREFIX = "sluicegate:";

/** What a pause's id names. Gives nothing for someone else's id. */
export function parsePauseId(id: string): { permissionId: string; toolUseId: string } | undefined {
  if (!id.startsWith(PREFIX)) return undefined;
  const [permissionId = "", ...rest] = id.slice(PREFIX.length).split(":");
  return { permissionId, toolUseId: rest.join(":") };
}

/** Carries out a model's call until it ends or asks. */
export async function begin(chat: Conversation, call: ModelCall, send: Send, signal?: AbortSignal): Promise<Progress> {
  const join = () => send(call.input);
  const result = await join();
  if (!result.detached) return { result };
  return advance(chat, { id: result.run?.runId ?? result.callId!, toolUseId: call.id, join, signal });
}

/**
 * Answers a pause's question if that is still open, and follows its job to the end or the next question.
 * `call` comes from the browser's history, so it is only ever used to join that job.
 */
export async function resume(
  chat: Conversation,
  { permissionId, call, answer }: { permissionId: string; call: ModelCall; answer?: Answer },
  send: Send,
  signal?: AbortSignal,
): Promise<Progress> {
  const open = chat.questions.find((each) => each.permissionId === permissionId);
  const { question, run } = open
    ? { question: open, run: chat.runs.find(({ runId }) => runId === open.script?.runId) }
    : await pastQuestion(chat, permissionId);
  const isOwn = question?.script ? run?.toolUseId === call.id : question?.toolName === call.name;
  if (!question || !isOwn || Boolean(question.script) !== (call.name === "run_script")) {
    throw new TypeError(`The call ${call.id} has no question ${permissionId} in the conversation ${chat.id}.`);
  }

  const job: Job = { id: jobOf(question), toolUseId: call.id, signal };
  if (run) job.join = () => send({ title: run.title, script: run.script });
  else if (isDeepStrictEqual(argumentsOf(call), question.input)) job.join = () => send(call.input);
  if (!open || !answer) return advance(chat, job);

  job.answered = permissionId;
  // Joining first gives the job's next call this request's context.
  const joining = isUnfinished(chat, job) ? job.join?.() : undefined;
  const [result] = await Promise.all([joining, respond(chat, open, answer)]);
  return result && !result.detached ? { result } : advance(chat, job);
}

/** Answers with a plain yes or no. A yes is to the whole plan, if there is one. */
export async function respond(chat: Conversation, question: PermissionRequested, answer: Answer): Promise<void> {
  const { permissionId, choices } = question;
  const { approved, message, except, include, by, roles } = answer;
  if (!approved) {
    await chat.respond(permissionId, "deny", { message, by, roles });
  } else if (choices.includes("allow-plan")) {
    const leftOut = except?.length ? { except, message } : {};
    await chat.respond(permissionId, "allow-plan", { ...leftOut, include, by, roles });
  } else if (except?.length) {
    throw new TypeError("This question is about one call, so it has no rows to leave out. Answer yes or no.");
  } else {
    await chat.respond(permissionId, "allow", { by, roles });
  }
}

async function advance(chat: Conversation, job: Job): Promise<Progress> {
  for (;;) {
    const pause = await pauseOf(chat, job);
    if (pause) return { pause };
    // Once the job is over and its turn has passed, the same request would do the work again.
    if (!job.join || !isUnfinished(chat, job)) return followEvents(chat, job);
    const result = await job.join();
    if (!result.detached) return { result };
  }
}

/** Learns how a job goes on from its events alone. They have no images, and shorten a direct call's answer. */
async function followEvents(chat: Conversation, job: Job): Promise<Progress> {
  const story = new Story();
  for await (const event of chat.follow({ signal: job.signal })) {
    if (event.type === "script.run" && event.runId === job.id) {
      const run = story.apply(event)!.data as ScriptRun;
      if (run.state !== "running") return { result: { ok: run.state === "done", text: run.result ?? "", run } };
    } else if (event.type === "tool.call" && event.callId === job.id && event.status !== "running") {
      return { result: { ok: event.status === "success", text: event.output ?? event.status } };
    } else if (event.type === "permission.requested") {
      const pause = await pauseOf(chat, job);
      if (pause) return { pause };
    }
  }
  throw job.signal?.reason;
}

async function pauseOf(chat: Conversation, job: Job): Promise<Pause | undefined> {
  const question = chat.questions.find((each) => jobOf(each) === job.id && each.permissionId !== job.answered);
  if (!question) return undefined;
  const rows = question.plan && (await chat.planRows(question.permissionId));
  return {
    id: `${PREFIX}${question.permissionId}:${job.toolUseId}`,
    text: questionText(question, { rows }),
    question: { ...question, ...(rows && { rows }) },
  };
}

async function pastQuestion(chat: Conversation, permissionId: string) {
  const events = await chat.events();
  const isAsked = (event: Event) => event.type === "permission.requested" && event.permissionId === permissionId;
  const asked = events.find(isAsked) as PermissionRequested | undefined;
  const isOwn = ({ runId }: ScriptRun) => runId === asked?.script?.runId;
  const run = chat.runs.find(isOwn) ?? events.filter((event) => event.type === "script.run").find(isOwn);
  return { question: asked && bodyOf(asked), run };
}

const jobOf = (question: PermissionRequested) => question.script?.runId ?? question.callId;

const isUnfinished = (chat: Conversation, job: Job) => sessions.get(chat)!.feed.isUnfinished(job.id);
