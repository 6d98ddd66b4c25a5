"""File system access, without Django: locks, safe reads, safe replacement of files, directory listings and git."""
