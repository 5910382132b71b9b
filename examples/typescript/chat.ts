// A chat with the Vercel AI SDK, through the gateway. Each argument is one of the user's messages.
//
//   MEMORY_UPSTREAM_URL=https://api.openai.com/v1 MEMORY_UPSTREAM_API_KEY=... memory-store dev
//   npm ci && npm run build
//   npm start -- chat-1 "Where is order A-12345?" "When will it arrive?"
//
// It reads MEMORY_URL, MEMORY_KEY and MODEL too, where they are set.

import { argv, env, stdout } from "node:process";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { type ModelMessage, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [session, ...questions] = argv.slice(2);
if (!session || !questions.length) throw new Error("usage: npm start -- SESSION TEXT...");

// This is all that memory takes: the base URL, and who is talking.
const gateway = createOpenAICompatible({
  name: "memory-store",
  baseURL: `${env.MEMORY_URL ?? "http://127.0.0.1:8300"}/v1`,
  apiKey: env.MEMORY_KEY,
  headers: { "X-Session-Id": session, "X-User-Id": "u-7" },
});

const tools = {
  findOrder: tool({
    description: "The state of an order.",
    inputSchema: z.object({ order: z.string() }),
    execute: async ({ order }) => ({ order, state: "shipped" }),
  }),
};

const messages: ModelMessage[] = [];
for (const question of questions) {
  messages.push({ role: "user", content: question });
  const result = streamText({
    model: gateway(env.MODEL ?? "gpt-5.4-mini"),
    system: "You are the shop's support agent.",
    messages,
    tools,
    stopWhen: stepCountIs(5),
  });
  for await (const text of result.textStream) stdout.write(text);
  stdout.write("\n");
  messages.push(...(await result.response).messages);
}
