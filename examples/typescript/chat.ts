// One turn of a chat, with types generated from the server's OpenAPI document.
//
//   npm ci && npm run build
//   OPENAI_API_KEY=... npm start -- chat-1 "Where is order A-12345?"
//
// It reads MEMORY_URL, MEMORY_KEY, OPENAI_BASE_URL and OPENAI_MODEL too, where they are set.

import { randomUUID } from "node:crypto";
import { argv, env } from "node:process";
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

type Message = components["schemas"]["Message"];
type Failure = components["schemas"]["ErrorReply"];

const memory = createClient<paths>({
  baseUrl: env.MEMORY_URL ?? "http://127.0.0.1:8300",
  headers: env.MEMORY_KEY ? { Authorization: `Bearer ${env.MEMORY_KEY}` } : {},
  fetch: (request) => fetch(request, { signal: AbortSignal.timeout(30_000) }),
});

async function ok<T>(call: Promise<{ data?: T; error?: Failure }>): Promise<T> {
  const { data, error } = await call;
  if (data === undefined) throw new Error(`${error?.error?.code}: ${error?.error?.message}`);
  return data;
}

async function complete(messages: Message[]): Promise<Message> {
  const response = await fetch(`${env.OPENAI_BASE_URL ?? "https://api.openai.com/v1"}/chat/completions`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${env.OPENAI_API_KEY}` },
    body: JSON.stringify({ model: env.OPENAI_MODEL ?? "gpt-5.4-mini", messages }),
    signal: AbortSignal.timeout(120_000),
  });
  if (!response.ok) throw new Error(`the model answered with status ${response.status}`);
  return (await response.json()).choices[0].message;
}

/** `requestId` names the user's message, so that a repeated request doesn't store it twice. */
async function turn(session_id: string, text: string, requestId: string): Promise<Message> {
  await ok(
    memory.POST("/v1/append", {
      params: { header: { "Idempotency-Key": requestId } },
      body: { session_id, messages: [{ role: "user", content: text }], policy: { max_tokens: 4000 } },
    }),
  );
  const instructions = "You are the shop's support agent.";
  const context = await ok(memory.POST("/v1/context", { body: { session_id, instructions } }));
  const reply = await complete(context.messages);
  // With the version, the reply is refused if the session was erased while the model was writing.
  await ok(memory.POST("/v1/append", { body: { session_id, messages: [reply], if_version: context.version } }));
  return reply;
}

const [session, text] = argv.slice(2);
if (!session || !text) throw new Error("usage: npm start -- SESSION TEXT");
console.log((await turn(session, text, randomUUID())).content);
