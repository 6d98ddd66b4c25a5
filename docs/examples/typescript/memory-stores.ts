import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic({
  baseURL: process.env.PASTVIEW_URL ?? "http://127.0.0.1:8000",
  apiKey: process.env.PASTVIEW_TOKEN ?? "",
});
const { memoryStores } = client.beta;

const store = await memoryStores.create({ name: "Ada's preferences" });
const inStore = { memory_store_id: store.id };

const first = await memoryStores.memories.create(store.id, { path: "/drink", content: "Coffee. Door code 4711." });
await memoryStores.memories.update(first.id, {
  ...inStore,
  content: "Oolong.",
  precondition: { type: "content_sha256", content_sha256: first.content_sha256 },
});
await memoryStores.memoryVersions.redact(first.memory_version_id, inStore);

for await (const version of memoryStores.memoryVersions.list(store.id, { view: "full", limit: 1 })) {
  console.log(version.operation, version.redacted_at ? "(redacted)" : version.content);
}
