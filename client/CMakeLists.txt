# The library, the CLI and the examples.
