"""What the agents learned and dropped: the net lines of a period, and of each change."""
