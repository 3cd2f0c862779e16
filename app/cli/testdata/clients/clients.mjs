// Drives a running Shale with the Vercel AI SDK and Ollama's JavaScript client. Arguments: its address and its key.
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { Ollama } from "ollama";
import { z } from "zod";

const [address, apiKey] = process.argv.slice(2);

function check(what, good, got) {
  console.log(good ? "ok  " : "FAIL", what + ":", JSON.stringify(got));
  if (!good) process.exit(1);
}

// The provider has its defaults: the Responses API, with stored items. This fetch only notes what it sends.
let sent = "";
const provider = createOpenAI({
  baseURL: address + "/v1",
  apiKey,
  fetch: (url, request) => {
    sent = request.body;
    return fetch(url, request);
  },
});
const fixed = { model: provider("chat"), temperature: 0, maxOutputTokens: 48, maxRetries: 0 };

for (const ask of [generateText, streamText]) {
  const messages = [{ role: "user", content: "What is the capital of France?" }];
  const first = await ask({ ...fixed, messages });
  messages.push(...(await first.response).messages, { role: "user", content: "Which river flows through that city?" });
  const text = await (await ask({ ...fixed, messages })).text;
  check(`ai ${ask.name}, second turn`, sent.includes('"item_reference"') && text.includes("Seine"), text);
}

const get_temperature = tool({
  description: "Get the current temperature in a city.",
  inputSchema: z.object({ city: z.string() }),
  execute: async ({ city }) => ({ city, celsius: 17 }),
});
const trip = await generateText({ ...fixed, prompt: "What is the temperature in Paris now?", tools: { get_temperature }, stopWhen: stepCountIs(2) });
check("ai tool round trip", trip.steps.length === 2 && trip.text.includes("17"), trip.text);

const ollama = new Ollama({ host: address, headers: { Authorization: "Bearer " + apiKey } });
const messages = [{ role: "user", content: "What is the capital of France?" }];
let said = "";
for await (const part of await ollama.chat({ model: "chat", messages, stream: true, options: { temperature: 0, num_predict: 48 } })) {
  said += part.message.content;
}
check("ollama for JavaScript, streamed", said.includes("Paris"), said);
