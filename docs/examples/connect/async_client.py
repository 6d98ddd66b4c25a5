"""Write a memory and read it back from async code. It needs no extra."""

import asyncio

from pastview_client import AsyncClient


async def main() -> None:
    # The client reads PASTVIEW_URL, PASTVIEW_STORE and PASTVIEW_TOKEN.
    async with AsyncClient() as client, client.task("Order lunch") as task:
        await task.write_memory("examples/meal.md", "Ada is vegetarian.\n", message="Learned a preference")
        async for memory in task.read_all("examples/"):
            print(f"{memory.path}: {memory.text}")


asyncio.run(main())
