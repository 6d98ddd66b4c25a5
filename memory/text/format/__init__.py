"""The file format: a memory's body, its fields, its links and its history block."""
