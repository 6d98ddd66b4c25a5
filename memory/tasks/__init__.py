"""Tasks: what an agent could see while it worked, what it consumed and wrote, and how it went."""
