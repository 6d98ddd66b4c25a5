"""Write and read a memory with Anthropic's SDK. It needs only `pip install anthropic`."""

import os

from anthropic import Anthropic, ConflictError

stores = Anthropic(base_url=os.environ["PASTVIEW_URL"], api_key=os.environ["PASTVIEW_TOKEN"]).beta.memory_stores
store = next(each for each in stores.list() if each.name == os.environ["PASTVIEW_STORE"])

try:
    memory = stores.memories.create(store.id, path="/memory-stores/drink.md", content="Ada drinks coffee.\n")
except ConflictError:
    memory = next(each for each in stores.memories.list(store.id, path_prefix="/memory-stores/"))

unchanged = {"type": "content_sha256", "content_sha256": memory.content_sha256}
stores.memories.update(memory.id, memory_store_id=store.id, content="Ada drinks oolong.\n", precondition=unchanged)

print(stores.memories.retrieve(memory.id, memory_store_id=store.id).content, end="")
for version in stores.memory_versions.list(store.id, memory_id=memory.id, view="full"):
    print(version.operation, repr(version.content))
