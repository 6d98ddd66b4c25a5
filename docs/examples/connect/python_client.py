"""Write a memory and read it back, in a task that records both. It needs no extra."""

from pastview_client import Client

# The client reads PASTVIEW_URL, PASTVIEW_STORE and PASTVIEW_TOKEN.
with Client() as client, client.task("Plan the trip") as task:
    task.write_memory("examples/seat.md", "Ada likes a window seat.\n", message="Learned a preference")
    print(task.read_memory("examples/seat.md").text)
    for match in task.grep("window", prefix="examples/"):
        print(f"{match.path}:{match.line}: {match.text}")
