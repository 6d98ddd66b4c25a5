"""The file system, without Django: locks, safe reads, safe replacement and walking."""
