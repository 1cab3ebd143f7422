// Hooks for drawing questions with components of your own. react.d.ts has their types.

import { useEffect, useMemo, useRef, useState, useSyncExternalStore } from "react";
import { Draft } from "./src/draft.js";
import { waiting } from "./src/fold.js";

export function useQuestions(source) {
  const stories = source?.stories;
  const [questions, setQuestions] = useState([]);
  useEffect(() => {
    function update() {
      const now = (stories?.entries() ?? []).flatMap(waiting).map(({ request }) => request);
      const isSame = (before) => before.length === now.length && before.every((it, index) => it === now[index]);
      setQuestions((before) => (isSame(before) ? before : now));
    }
    update();
    return stories?.watch(update);
  }, [stories]);
  return questions;
}

export function useQuestion(source, question) {
  // The source and the question may be new objects at every render. Only another question starts another draft.
  const latest = useRef(source);
  useEffect(() => void (latest.current = source));
  const draft = useMemo(
    () => new Draft(question, async (method, params) => latest.current.request(method, params)),
    [question.permissionId],
  );
  useEffect(() => void draft.load(), [draft]);
  const state = useSyncExternalStore(draft.subscribe, draft.getState, draft.getState);
  const { load, choose, toggle, fields, correct, setMessage, allow, deny, respond } = draft;
  return { ...state, load, choose, toggle, fields, correct, setMessage, allow, deny, respond };
}
