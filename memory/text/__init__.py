"""Pure functions over bytes and strings: the file format, patches, passages and paths."""
