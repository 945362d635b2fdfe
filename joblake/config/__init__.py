"""Settings: joblake.toml with a module for each section, and the site's files beside it."""
