"""Recording the sessions of agents, their timelines, and erasing their evidence."""
