"""The engine in a process of its own, so that the UI never waits for it and outlasts a crash."""
