"""The sample store, which gives a new installation something to explore."""
