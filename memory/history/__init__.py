"""Questions about a store's past (log, timeline, blame, compare, reports), and the tags and holds that preserve it."""
