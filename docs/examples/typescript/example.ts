import { client } from "./pastview/client.gen";
import { getMemory, rollBackMemories, searchMemories, writeBatch } from "./pastview/sdk.gen";

client.setConfig({ baseUrl: process.env.PASTVIEW_URL ?? "http://127.0.0.1:8000", auth: process.env.PASTVIEW_TOKEN });
const request = { path: { store: process.env.PASTVIEW_STORE ?? "sample" }, throwOnError: true } as const;

async function write(text: string): Promise<number> {
  const { data } = await writeBatch({ ...request, body: { changes: [{ op: "put", path: "drink.md", text }] } });
  return data.data_version;
}

const good = await write("Ada drinks oolong.\n");
const bad = await write("Ada drinks vinegar.\n");

const { data: then } = await searchMemories({ ...request, query: { q: "oolong", data_version: good } });
console.log("Then:", then.items[0].text);

await rollBackMemories({ ...request, body: { reason: "Misheard", roots: [{ path: "drink.md", data_version: bad }] } });
const { data: now } = await getMemory({ ...request, query: { path: "drink.md" } });
console.log("Now:", now.text);
