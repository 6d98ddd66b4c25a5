"""Works out which lines were added, changed and removed over a period, and by each change in a list."""
