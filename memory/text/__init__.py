"""Pure functions over bytes and strings: the file format, diffs, merges, phrases, search terms, paths and times."""
