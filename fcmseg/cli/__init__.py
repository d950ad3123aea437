"""One module a command: each parses, calls and prints. They import the rest only when they run."""
