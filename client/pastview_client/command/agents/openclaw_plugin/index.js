// Turns OpenClaw's hooks into the events of `pastview-client hook`. No handler throws or returns a value.

import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import path from "node:path";
// `pastview-client connect` writes this file.
import command from "./command.js";

// This is longer than the command's own wait for the server.
const COMMAND_MS = 30_000;
// OpenClaw blocks a tool call whose hook takes 15 seconds.
const WAIT_MS = 5_000;
const MOST_SESSIONS = 1_000;

// OpenClaw loads this module several times in one process, and may call the handlers of any copy.
const sessions = (globalThis[Symbol.for("pastview.sessions")] ??= new Map());

/** Run the command with an event, and resolve to its output. */
function run(payload) {
  return new Promise((resolve) => {
    const options = { stdio: ["pipe", "pipe", "ignore"], timeout: COMMAND_MS, killSignal: "SIGKILL", windowsHide: true };
    const child = spawn(command[0], command.slice(1), options);
    let output = "";
    child.on("error", (error) => resolve(JSON.stringify({ systemMessage: `Pastview's hook failed: ${error.message}` })));
    child.on("close", () => resolve(output));
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.stdin.on("error", () => {}).end(JSON.stringify(payload));
  });
}

/** Queue an event after the session's earlier ones, since OpenClaw does not wait for `after_tool_call`. */
function send(session, name, fields = {}) {
  const queuedAt = Date.now();
  const deliver = () => {
    const payload = { hook_event_name: name, session_id: session.id, cwd: session.workspace, ...fields };
    // The command counts back from its own start to find when the call began.
    if (payload.duration_ms !== undefined) payload.duration_ms += Date.now() - queuedAt;
    return run(payload);
  };
  session.queue = session.queue.then(deliver).catch(() => "");
  return session.queue;
}

function briefly(promise) {
  let timer;
  const timeout = new Promise((resolve) => (timer = setTimeout(resolve, WAIT_MS)));
  return Promise.race([promise, timeout]).finally(() => clearTimeout(timer));
}

/** Return the session of a turn that begins. Only the most recently active sessions are remembered. */
function openSession({ sessionId, workspaceDir }) {
  const session = sessions.get(sessionId) ?? { id: sessionId, queue: Promise.resolve() };
  sessions.delete(sessionId);
  sessions.set(sessionId, Object.assign(session, { workspace: workspaceDir }));
  if (sessions.size > MOST_SESSIONS) sessions.delete(sessions.keys().next().value);
  return session;
}

function noteLoadedFiles(session, files) {
  const loaded = files.filter((file) => !file.missing);
  session.loaded = loaded
    .map((file) => path.relative(session.workspace, file.path).split(path.sep))
    .filter((parts) => parts[0] !== ".." && !parts[0].includes(":"))
    .map((parts) => parts.join("/"));
  const texts = JSON.stringify(loaded.map((file) => [file.path, file.content]));
  session.loadedHash = createHash("sha256").update(texts).digest("hex");
}

function startTurn(session, { prompt, messages }) {
  // OpenClaw loads its files again for each turn. A later turn counts as a resumption if they have changed.
  if (!session.started || session.startedHash !== session.loadedHash) {
    const source = session.started || messages?.length ? "resume" : "startup";
    Object.assign(session, { started: true, startedHash: session.loadedHash });
    send(session, "SessionStart", { source, loaded: session.loaded, pulled: true });
  }
  return send(session, "UserPromptSubmit", { prompt });
}

function describeCall({ toolName, toolCallId, params }) {
  // As with the other file tools, the written text is left out.
  const files = toolName === "apply_patch" && String(params?.input).match(/^\*\*\* (\w+ File|Move to): .*/gm);
  const input = toolName === "apply_patch" ? { command: (files || []).join("\n") } : params;
  return { tool_name: toolName, tool_use_id: toolCallId, tool_input: input };
}

function endCall(session, event) {
  const blocks = event.result?.content;
  const result = Array.isArray(blocks) ? blocks.filter((block) => block.type === "text") : event.result;
  const name = event.error || event.result?.details?.exitCode ? "PostToolUseFailure" : "PostToolUse";
  const outcome = { tool_response: result, error: event.error, duration_ms: event.durationMs };
  return send(session, name, { ...describeCall(event), ...outcome });
}

function endSession(session, reason) {
  sessions.delete(session.id);
  return send(session, "SessionEnd", { reason });
}

export default {
  id: "pastview",
  name: "Pastview",
  register(api) {
    const guarded = (handler) => async (event, context) => {
      try {
        await handler(event, context);
      } catch (error) {
        api.logger?.warn(`Pastview's hook failed: ${error}`);
      }
    };
    const inSession = (handler) =>
      guarded((event, context) => {
        const session = sessions.get((context ?? event.context)?.sessionId);
        return session && handler(session, event, context);
      });
    const on = (name, handler) => api.on(name, inSession(handler));

    // This is the last awaited hook before OpenClaw reads its files.
    api.on(
      "before_model_resolve",
      guarded(async (event, context) => {
        if (!context.sessionId || !context.workspaceDir) return;
        const output = await send(openSession(context), "Pull");
        if (output) api.logger?.warn(JSON.parse(output).systemMessage);
      }),
    );
    api.registerHook(
      "agent:bootstrap",
      inSession((session, event) => noteLoadedFiles(session, event.context.bootstrapFiles)),
      { name: "pastview-loaded-files" },
    );
    on("before_prompt_build", (session, event, { runId }) => {
      // A turn that is retried builds its prompt again.
      if (runId && runId === session.runId) return;
      session.runId = runId;
      return briefly(startTurn(session, event));
    });
    on("before_tool_call", (session, event) => briefly(send(session, "PreToolUse", describeCall(event))));
    on("after_tool_call", endCall);
    // With --local the process exits after one turn, and `session_end` does not fire.
    on("agent_end", (session) => (process.argv.includes("--local") ? endSession(session, "exit") : send(session, "Stop")));
    on("session_end", (session, event) => endSession(session, event.reason ?? ""));
  },
};
