"""Tasks, each of which is one run of an agent: its fixed view, its recorded reads and writes, and its outcome."""
