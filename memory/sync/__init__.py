"""The server's side of folder sync, which keeps a folder on another machine in step with a store."""
