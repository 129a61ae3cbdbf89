"""Running the diagnostics on a study: on its stored runs, or as a smoke test before it."""
