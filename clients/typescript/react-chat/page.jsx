// A chat that knows nothing of Sluicegate: it draws the AI SDK's own approval part.
import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { createRoot } from "react-dom/client";

/** @import { UIMessage } from "ai" */

const headers = { authorization: `Bearer ${location.hash.slice(1)}` };

/** @param {{ stored: UIMessage[] }} props */
function Chat({ stored }) {
  const { messages, sendMessage, addToolApprovalResponse, status, error } = useChat({
    messages: stored,
    transport: new DefaultChatTransport({ api: "/chat", headers }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const isBusy = status === "submitted" || status === "streaming";

  /** @param {UIMessage["parts"][number]} part @param {number} key */
  function draw(part, key) {
    if (part.type === "text") return <p key={key}>{part.text}</p>;
    if (!isToolUIPart(part) || part.state !== "approval-requested") return null;
    const { id, descriptor } = part.approval;
    return (
      <fieldset key={key} aria-label="Approval" disabled={isBusy}>
        <p style={{ whiteSpace: "pre-line" }}>{/** @type {{ text: string }} */ (descriptor).text}</p>
        <button onClick={() => addToolApprovalResponse({ id, approved: true })}>Allow</button>
        <button onClick={() => addToolApprovalResponse({ id, approved: false })}>Deny</button>
      </fieldset>
    );
  }

  return (
    <main>
      {messages.map(({ id, role, parts }) => (
        <article key={id} aria-label={role}>
          {parts.map(draw)}
        </article>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <form action={(form) => void sendMessage({ text: String(form.get("text")) })}>
        <input name="text" aria-label="Message" required />
        <button disabled={isBusy}>Send</button>
      </form>
    </main>
  );
}

const stored = await (await fetch("/chat", { headers })).json();
createRoot(/** @type {HTMLElement} */ (document.getElementById("chat"))).render(<Chat stored={stored} />);
