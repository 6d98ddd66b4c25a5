"""How the LangGraph store keeps an item as a memory: its path, its text, and the filters that it passes."""
