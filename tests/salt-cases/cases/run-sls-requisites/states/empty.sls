# No states.
