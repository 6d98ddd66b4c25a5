"""Background jobs: declaring them, running them, and reporting how they last ran."""
