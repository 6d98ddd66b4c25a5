"""The checks of `pastview doctor`. Nothing here migrates the database or changes a store."""
