"""Records the edits that other programs make to a store's files, prompted by file system events."""
